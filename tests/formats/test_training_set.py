from pathlib import Path

import numpy as np
import pytest

from ctgen.common.errors import InputError
from ctgen.formats.training_set import read_training_set, write_training_set
from ctgen.tasks.ct.events import Events

EVENTS = Events.from_currents(*np.random.default_rng(0).normal(0, 5, (2, 3, 40)), 16, "noise")


def test_a_set_round_trips(tmp_path):
    write_training_set(EVENTS, tmp_path / "set.npz")
    events = read_training_set(tmp_path / "set.npz")
    assert all(np.array_equal(value, getattr(events, name)) for name, value in vars(EVENTS).items())


def test_a_set_saved_by_version_0_1_opens():
    events = read_training_set(Path(__file__).parent / "format1_events.npz")
    assert (events.samples.shape, events.samples_per_cycle) == ((3, 11 * 16), 16)
    assert sorted(events.group) == [0, 1, 2]


@pytest.mark.parametrize(
    "change",
    [
        {"format": 2},
        {"kind": np.array([{}] * 3)},
        {"samples": EVENTS.samples[0]},
        {"error": EVENTS.error[:, :20]},
        {"true": EVENTS.true * np.nan},
        {"samples_per_cycle": 64},
    ],
)
def test_a_wrong_array_is_refused(tmp_path, change):
    np.savez(tmp_path / "set.npz", **{"format": 1} | vars(EVENTS) | change)
    with pytest.raises(InputError, match="not a training set"):
        read_training_set(tmp_path / "set.npz")


def test_a_truncated_file_is_refused(tmp_path):
    write_training_set(EVENTS, path := tmp_path / "set.npz")
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="damaged"):
        read_training_set(path)
