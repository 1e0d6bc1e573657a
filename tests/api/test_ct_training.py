"""`simulate`, reading studies, and `train ct`, as a user runs them."""

import json
from pathlib import Path

import numpy as np
import pytest

from ctgen.api.load import load
from ctgen.api.simulate import simulate
from ctgen.api.train_ct import train_ct
from ctgen.common.errors import InputError
from ctgen.formats.ct_events import ChannelPairing, read_events
from ctgen.formats.records import read_record

SCENARIO = Path(__file__).parents[2] / "examples" / "scenario.toml"


@pytest.fixture(scope="module")
def training_set(tmp_path_factory):
    path = tmp_path_factory.mktemp("ct") / "events.npz"
    return simulate(path, events=60, scenario=SCENARIO, cores=["psrc"], samples_per_cycle=80).output


def write_study(path, header="time,I primary (kA),I secondary (A)", sign=1, cycles=15):
    """A 1200:5 CT that loses the last third of each positive half cycle."""
    times = np.arange(200 * cycles) / 12_000
    true = 50 * np.sqrt(2) * np.sin(120 * np.pi * times)
    secondary = sign * true * ~((times * 60 % 1 > 1 / 3) & (true > 0))
    np.savetxt(
        path, np.column_stack([times, true * 0.24, secondary]), "%.7f", ",", header=header, comments=""
    )
    return path


def test_one_event_is_a_record_that_reads_back_as_a_study(cli, tmp_path):
    outcome = cli("simulate", "-o", tmp_path / "event.cfg", "--mix", "paper", "--json")
    record = read_record(tmp_path / "event.cfg")
    assert [(channel.name, channel.primary) for channel in record.channels] == [
        ("CT secondary", 1200),
        ("True current", 1200),
    ]
    heavy = (read_events(tmp_path, 64).labels == 2).sum()
    assert heavy == pytest.approx(json.loads(outcome.out)["samples"]["heavy"], abs=2)


def test_a_record_keeps_the_letter_case_of_its_name(tmp_path):
    for _ in range(2):
        assert simulate(tmp_path / "fault.CFG", mix="paper").output.name == "fault.CFG"
    assert {path.name for path in tmp_path.iterdir()} == {"fault.CFG", "fault.DAT"}
    assert len(read_record(tmp_path / "fault.CFG").channels) == 2


def test_a_study_in_primary_kiloamperes_is_referred_to_the_secondary(tmp_path):
    events = read_events(write_study(tmp_path / "case.csv"), 64, ChannelPairing(ratio="1200:5"))
    assert np.abs(events.true).max() == pytest.approx(10 * 200 * np.sqrt(2), rel=0.01)
    assert (events.labels[events.scored] > 0).mean() == pytest.approx(0.16, abs=0.03)


@pytest.mark.parametrize(
    ("changes", "pairing", "message"),
    [
        ({}, ChannelPairing(), "no CT ratio"),
        ({}, ChannelPairing(ratio="600:5"), "do not match"),
        ({"sign": -1}, ChannelPairing(ratio="1200:5"), "polarity"),
        ({"header": "time,x (kA),y (A)"}, ChannelPairing(ratio="1200:5"), "--true"),
        ({}, ChannelPairing([1], [1], "1200:5"), "--true"),
    ],
)
def test_an_inconsistent_study_is_refused(tmp_path, changes, pairing, message):
    with pytest.raises(InputError, match=message):
        read_events(write_study(tmp_path / "case.csv", **changes), 64, pairing)


def test_training_on_a_set_and_studies_at_80_samples_a_cycle(cli, training_set, tmp_path):
    for name, cycles in (("a.csv", 15), ("b.csv", 16)):
        write_study(tmp_path / name, cycles=cycles)
    options = ["--recipe", "small", "--steps", "4", "--hidden", "8,6", "--ratio", "1200:5"]
    outcome = cli(
        "train", "ct", "--data", training_set, "--data", tmp_path, *options, "-o", tmp_path / "own.ctgen"
    )
    assert outcome.status == 0
    assert "recorded" in outcome.out
    model = load(tmp_path / "own.ctgen")
    assert (model.name, model.task.samples_per_cycle, model.layers[0].output_count) == ("own", 80, 8)
    assert model.training["data"][0] == "events.npz"


def test_an_interrupt_leaves_the_old_model(training_set, tmp_path):
    def raise_interrupt(stage, done, total):
        if stage == "fine-tuning":
            raise KeyboardInterrupt

    (old := tmp_path / "ct.ctgen").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        train_ct(old, data=training_set, recipe="small", steps=4, progress=raise_interrupt)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("simulate -o events.csv", ".npz"),
        ("simulate -o one.cfg --events 5", "one event"),
        ("simulate -o other.cfg", "other.dat exists"),
        ("simulate --core wood", "lucas, psrc"),
        ("train ct --recipe best", "default, small, paper"),
        ("train ct --steps 0", "steps"),
        ("train ct --events 0", "1 or more"),
        ("train ct --data absent.npz", "no such file"),
        ("train ct --data other.npz -o other.npz", "also an input"),
    ],
)
def test_bad_usage_is_refused_before_any_work(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name in ("other.dat", "other.npz"):
        Path(name).write_text("theirs")
    outcome = cli(*arguments.split())
    assert outcome.status == 2
    assert message in outcome.err
    assert {path.read_text() for path in tmp_path.iterdir()} == {"theirs"}
