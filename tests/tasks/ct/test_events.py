import numpy as np
import pytest

from ctgen.common.errors import InputError
from ctgen.tasks.ct.events import UNSCORED, Events


def build_record(phases, length, rate=16):
    true = np.tile(np.arange(length) / 10 + 2, (phases, 1))
    return Events.from_currents(true, 0.7 * true, rate, "recorded")


def test_padding_and_the_first_window_are_not_scored():
    labels = Events.concatenate([build_record(1, 40), build_record(1, 20)]).labels
    assert labels[1].tolist() == [UNSCORED] * 15 + [1] * 5 + [UNSCORED] * 20
    assert (labels[0, 15:] == 1).all()


def test_a_split_keeps_each_group_whole():
    events = Events.concatenate([build_record(3, 20) for _ in range(10)])
    training_set, test_set = events.split_groups(0.2, np.random.default_rng(0))
    assert (len(training_set), len(test_set)) == (24, 6)
    assert not set(training_set.group) & set(test_set.group)


def test_one_group_cannot_be_split():
    with pytest.raises(InputError, match="too few"):
        build_record(3, 20).split_groups(0.2, np.random.default_rng(0))


def test_windows_cover_long_events_and_keep_their_groups():
    events = Events.concatenate([build_record(1, 100), build_record(1, 30)])
    windows = events.split_windows(40, 25)
    assert windows.group.tolist() == [0, 0, 0, 0, 1]
    assert [row[0] for row in windows.samples[:4]] == events.samples[0, [0, 25, 50, 60]].tolist()


def test_rates_must_agree():
    with pytest.raises(InputError, match="16 and 20"):
        Events.concatenate([build_record(1, 40), build_record(1, 40, rate=20)])
