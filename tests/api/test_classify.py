import csv
import json
import re

import numpy as np
import polars as pl
import pytest

from ctgen.api.classify import classify
from ctgen.common.errors import InputError
from ctgen.formats.records import Channel, write_comtrade
from ctgen.tasks.ct.records.results import Status

RATE, INCEPTION = 3840, 0.1
TIMES = np.arange(round(0.3 * RATE)) / RATE


def simulate_psrc_fault(knee_volts):
    """The true and secondary amperes of the IEEE PSRC example, 12 kA through 1200:5, after some load."""
    oversampling, omega, slope = 20, 2 * np.pi * 60, 22
    elapsed = np.arange(len(TIMES) * oversampling) / (RATE * oversampling) - INCEPTION
    fault = np.sqrt(2) * 50 * (np.exp(-np.abs(elapsed) * omega / 12) - np.cos(omega * elapsed))
    true = np.where(elapsed < 0, 0, fault) + 3 * np.sin(omega * elapsed)
    knee = np.sqrt(2) * knee_volts / omega
    scale = 10 / np.sqrt(np.mean(np.sin(np.linspace(0, np.pi, 999)) ** (2 * slope)))
    secondary, flux = [], -3 * 4 / omega
    for current in true.tolist():
        secondary.append(current - scale * np.sign(flux) * abs(flux / knee) ** slope)
        flux += 4 * secondary[-1] / (RATE * oversampling)
    return true[::oversampling], np.array(secondary[::oversampling])


TRUE, SATURATED = simulate_psrc_fault(400)
NOISE = np.random.default_rng(0).normal(size=len(TIMES))


def write_record(directory, *currents, name="x", unit="A", ratio=(1200, 5, False)):
    channels = [
        Channel(1, f"I{letter}", unit, values, *ratio)
        for letter, values in zip("abc", currents, strict=False)
    ]
    write_comtrade(directory / name, [*channels, Channel(1, "Va", "kV", TRUE)], RATE, 60, "test")
    return directory / f"{name}.cfg"


def classify_channels(path, **options):
    return classify(path, **options).records[0].channels


def test_saturation_is_detected_and_compensated(tmp_path):
    saturated, healthy = classify_channels(write_record(tmp_path, SATURATED, TRUE))
    assert (healthy.verdict, saturated.verdict) == ("none", "heavy")
    assert (saturated.rated, saturated.rated_from) == (5, "the record's ratio")
    onset = TIMES[np.argmax(np.abs(TRUE - SATURATED) > 0.1 * np.abs(TRUE).max())]
    assert saturated.spans[0].start_s == pytest.approx(onset, abs=0.001)
    samples = saturated.samples
    assert np.std(samples.compensated - TRUE) < np.std(SATURATED - TRUE) / 2
    assert (samples.compensated == samples.current)[samples.saturation <= 0].all()


def test_sample_csv_columns(cli, tmp_path):
    outcome = cli(
        "classify", write_record(tmp_path, TRUE, SATURATED), "-o", tmp_path / "out.csv", "--channel", "IB"
    )
    rows = pl.read_csv(tmp_path / "out.csv", infer_schema_length=None)
    assert (outcome.status, outcome.err) == (0, "")
    assert "ms heavy" in outcome.out
    assert rows.columns == ["time_s", "channel", "name", "current", "compensated", "saturation", "status"]
    assert rows["time_s"].to_numpy() == pytest.approx(TIMES, abs=1e-8)
    assert rows["current"].to_numpy() == pytest.approx(SATURATED, abs=0.002)
    assert set(rows.select("channel", "name").rows()) == {(2, "Ib")}
    assert set(rows[:63].select("saturation", "status").rows()) == {(None, "window filling")}
    assert set(rows[63:].select("saturation", "status").rows()) == {
        ("none", None),
        ("light", None),
        ("heavy", None),
    }


@pytest.mark.parametrize(
    ("scale", "unit", "ratio", "rated_option", "rated", "source"),
    [
        (240, "A", (1200, 5, True), None, 1200, "the record's ratio"),
        (0.24, "kA", (1200, 5, True), None, 1.2, "the record's ratio"),
        (0.24, "kA", (1.2, 0.005, True), None, 1.2, "the record's ratio"),
        (1, "A", (240, 1, False), None, 5, "the record's ratio, with a 5 A secondary"),
        (0.24, "kA", (1, 1, True), 1200, 1.2, "--rated"),
        (240, "A", (1, 1, True), None, None, "assumed"),
        (240, "A", (1200, 5, False), None, None, "assumed"),
        (240, "A", (1, 1, True), 5, None, "assumed"),
    ],
)
def test_ratings(tmp_path, scale, unit, ratio, rated_option, rated, source):
    path = write_record(tmp_path, scale * SATURATED, scale * TRUE, scale * NOISE / 20, unit=unit, ratio=ratio)
    record = classify(path, rated=rated_option).records[0]
    assert [channel.verdict for channel in record.channels] == ["heavy", "none", "none"]
    assert record.channels[0].rated_from == source
    assert record.channels[0].rated == rated if rated else "--rated" in record.notes[-1]


def test_a_fault_beyond_the_models_range_is_not_clipped(tmp_path):
    (channel,) = classify_channels(write_record(tmp_path, 30 * TRUE))
    assert (channel.verdict, list(channel.statuses)) == ("none", ["window filling"])


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_noise_and_magnitudes_raise_no_flag(tmp_path, scale):
    magnitude = np.sqrt(np.convolve(SATURATED**2, np.ones(64) / 64)[: len(TIMES)])
    stepped = np.repeat(magnitude[::16], 16)
    noise, *magnitudes = classify_channels(
        write_record(tmp_path, scale * NOISE, scale * magnitude, scale * stepped, ratio=())
    )
    assert noise.verdict == "none"
    assert not any(channel.spans for channel in magnitudes)
    assert scale < 1 or {channel.unclassified_cause for channel in magnitudes} == {"not a waveform"}


def test_missing_data_are_neither_zeros_nor_flags(tmp_path):
    (channel,) = classify_channels(
        write_record(tmp_path, np.where((TIMES > 0.15) & (TIMES < 0.155), np.nan, TRUE))
    )
    missing = np.flatnonzero(channel.samples.status == Status.DATA_MISSING)
    assert TIMES[missing[[0, -1]]] == pytest.approx([0.15, 0.155], abs=0.0006)
    assert np.isnan(channel.samples.current[missing]).all()
    assert (channel.samples.status[missing[-1] + 1 :][:63] == Status.WINDOW_FILLING).all()
    assert channel.verdict == "none"


def test_a_clipped_recorder_is_not_a_saturated_ct(tmp_path):
    (channel,) = classify_channels(write_record(tmp_path, np.clip(TRUE, -85, 85)))
    assert (channel.samples.status[TRUE > 85] == Status.CLIPPED).all()
    assert channel.verdict == "none"


@pytest.mark.parametrize("hertz", [50, 60])
def test_a_table_of_time_and_currents(tmp_path, hertz):
    table = {"time": TIMES * 60 / hertz, "Va": TRUE, "=Ia": SATURATED}
    pl.DataFrame(table)[::2].write_csv(
        tmp_path / "x.csv", separator=";", decimal_comma=True, float_precision=5
    )
    record = classify(tmp_path / "x.csv", tmp_path / "out.csv").records[0]
    assert (record.frequency_hz, [(it.number, it.verdict) for it in record.channels]) == (
        hertz,
        [(2, "heavy")],
    )
    assert set(pl.read_csv(tmp_path / "out.csv")["name"]) == {"'=Ia"}


def test_batch_continues_after_invalid_record(cli, tmp_path):
    for name, current in (("a", SATURATED), ("b", TRUE), ("c", TRUE)):
        write_record(tmp_path, current, name=name)
    (tmp_path / "b.dat").unlink()
    outputs = "-o", tmp_path / "out.csv", "--summary", tmp_path / "summary.csv"
    for _ in range(2):
        outcome = cli("classify", tmp_path, *outputs, "--json")
        first, second, third = json.loads(outcome.out)["records"]
        assert outcome.status == 1
        assert first["channels"][0]["spans"] and "no b.dat" in second["error"] and not third["error"]
    assert pl.read_csv(tmp_path / "summary.csv")["saturation"].to_list() == ["heavy", None, "none"]
    assert pl.read_csv(tmp_path / "out.csv")["record"].unique_counts().to_list() == [len(TIMES)] * 2


def test_a_bare_plot_option_replaces_no_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.png").write_text("mine")
    assert "Wrote x-2.png" in cli("classify", write_record(tmp_path, SATURATED), "--plot").out
    assert (tmp_path / "x.png").read_text() == "mine"
    assert (tmp_path / "x-2.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "x.dat"}, "x.dat"),
        ({"channels": ["Iz"]}, "no analog channel 'Iz'; it has 1 Ia"),
        ({"model": "dga"}, "not a CT model"),
        ({"rated": 0}, "--rated"),
        ({"plot": "x.txt"}, "must end in"),
    ],
)
def test_invalid_options(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        classify(write_record(tmp_path, TRUE), **options)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"time": TIMES, "Length": 120, "value": "1,0,0"}, "Length: not a waveform.*value is '1,0,0'"),
        ({"time": TIMES[::8], "Ia": TRUE[::8]}, "sampled too slowly"),
        ({"time": TIMES, "Ia": np.where(np.arange(len(TIMES)) % 50, TRUE, np.nan)}, "longer than a cycle"),
    ],
)
@pytest.mark.parametrize("options", [(), ("--rated", 1200)])
def test_nothing_classified_is_an_error(cli, tmp_path, columns, cause, options):
    pl.DataFrame(columns).write_csv(tmp_path / "x.csv")
    for path in (tmp_path / "x.csv", tmp_path):
        outcome = cli("classify", path, "-o", tmp_path / "out.csv", *options)
        assert outcome.status == 2
        assert re.search(f"nothing was classified.*{cause}", outcome.err)
        assert not (tmp_path / "out.csv").exists()


def test_clipped_count_is_in_the_records_samples(cli, tmp_path):
    current = np.clip(TRUE, -85, 85)[::2]
    write_comtrade(tmp_path / "x", [Channel(1, "Ia", "A", current)], RATE / 2, 60, "test")
    assert f" {np.count_nonzero(current == 85)} samples clipped" in cli("classify", tmp_path / "x.cfg").out


@pytest.mark.parametrize(
    ("name", "rated", "verdicts"),
    [
        ("fault_57hz.csv", 1, ["none"]),
        ("residual_healthy.cfg", None, ["none"] * 4),
        ("inrush_not_a_waveform.cfg", None, ["none"]),
        ("ascii1991_peak99999.cfg", None, ["none"]),
        ("binary1991_clipped.cfg", None, ["none"]),
        ("minus_sign.cfg", None, ["heavy", "none"]),
        ("atp_voltage_names.csv", None, ["heavy"]),
        ("format_reference.csv", 1200, ["heavy"]),
    ],
)
def test_regression_records(shared, name, rated, verdicts):
    channels = classify_channels(
        shared / "failing" / "records" / name, rated=rated, frequency=50 if rated else None
    )
    assert [channel.verdict for channel in channels] == verdicts


@pytest.fixture(scope="module")
def field_records(shared):
    return {record.path.stem: record for record in classify(shared / "records").records}


def read_index(shared, name):
    with (shared / "records" / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def get_flagged_ms(record, number):
    (samples,) = (channel.samples for channel in record.channels if channel.number == int(number))
    return 1e3 * samples.time_s[samples.saturation > 0]


def test_every_field_record_classifies_or_gives_its_cause(shared, field_records):
    causes = {"ru_varrate": "no current channel", "cn_cff": "shorter than a cycle"}
    for name in (row["file"].split(".")[0] for row in read_index(shared, "index.csv")):
        assert causes[name] in field_records[name].error if name in causes else field_records[name].channels
    assert {channel.unclassified_cause for channel in field_records["rev1997"].channels} == {
        "sampled too slowly"
    }
    assert field_records["cn_1991"].duration_s == pytest.approx(17.3358, abs=1e-3)


def test_no_flag_on_healthy_field_channels(shared, field_records):
    verdicts = {
        (row["file"], channel.number): channel.verdict
        for row in read_index(shared, "index.csv")
        for channel in field_records[row["file"].split(".")[0]].channels
        if str(channel.number) in row["healthy_channels"].split()
    }
    assert len(verdicts) == 30
    assert {channel: verdict for channel, verdict in verdicts.items() if verdict != "none"} == {}


def test_high_confidence_field_spans_are_detected(shared, field_records):
    missed = []
    for row in read_index(shared, "saturation_model_labelled.csv"):
        flagged = get_flagged_ms(field_records[row["record"]], row["channel"])
        for span in row["spans_ms"].split() if row["confidence"] == "high" else ():
            start, end = map(float, span.split("-"))
            if not ((flagged >= start) & (flagged <= end)).any():
                missed.append((row["record"], row["channel"], span))
    assert missed == []


def test_unsaturated_field_fault_is_not_flagged(field_records):
    flagged = get_flagged_ms(field_records["two_phase_fault"], 5)
    assert np.count_nonzero((flagged >= 175) & (flagged <= 325)) <= 3
