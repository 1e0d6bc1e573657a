import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ctgen import InputError
from ctgen.api.diagnose import diagnose
from ctgen.api.load import load
from ctgen.ir.operators.dense import Dense

EXPORTS = Path(__file__).parents[1] / "formats/gas_table/lab_exports"
GASES = "h2,ch4,c2h6,c2h4,c2h2"


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_table(directory, *lines):
    (directory / "in.csv").write_text("\n".join(lines), "utf-8")
    return directory / "in.csv"


@pytest.fixture(scope="module")
def close_runner_up_model():
    """Always T3, with T2 close behind."""
    layer = Dense(np.full((7, 30), 1e-4), np.array([0, 0, 0, 0, 0, 4.8, 5]), "linear")
    model = load("dga")
    return replace(model, graph=model.task.build_graph([layer]))


@pytest.mark.parametrize("name", ["chinese_gbk", "german_excel", "named_gases", "one_gas_a_row"])
def test_every_export_gives_the_clean_results(name):
    actual, clean = (diagnose(EXPORTS / f"{stem}.csv").samples for stem in (name, "clean"))
    assert [replace(sample, line=0) for sample in actual] == [replace(sample, line=0) for sample in clean]
    assert [sample.diagnosis for sample in clean][1:] == ["T3", "N", "D2"]


def test_output_keeps_the_input_and_isolates_invalid_rows(tmp_path):
    result = diagnose(EXPORTS / "bad_rows.csv", tmp_path / "out.csv")
    written = read_rows(tmp_path / "out.csv")
    for input_row, row in zip(read_rows(EXPORTS / "bad_rows.csv"), written, strict=True):
        assert list(row.items())[:6] == list(input_row.items())
    assert [row["unit"] for row in written if row["diagnosis"]] == ["007", "014"]
    assert (written[4]["diagnosis"], result.undiagnosed) == ("N", 4)
    assert [*written[3].values()][6:] == [""] * 9 + ["C2H6 is missing"]


def test_notes_report_flags_and_equipment(tmp_path, close_runner_up_model):
    rows = [
        "10,5,5,40,0,,,",
        "60,5,5,40,0,,,",
        "60,5,5,40,0,1,10,",
        "60,5,5,40,0,5,10,",
        "762,93,38,54,126,,,OLTC",
    ]
    samples = diagnose(
        write_table(tmp_path, f"{GASES},o2,n2,type", *rows), model=close_runner_up_model
    ).samples
    assert [sample.diagnosis for sample in samples] == ["N", "T3", "N", "T3", "T3"]
    assert (samples[0].duval_triangle, samples[0].runner_up, samples[1].runner_up) == ("low gas", "", "T2")
    assert samples[1].note == "low gas: confirm with a new sample; possible mixed fault: T2 is close"
    assert samples[3].note == "possible mixed fault: T2 is close"
    assert samples[4].note.startswith("a tap changer") and samples[4].note.endswith("disagrees: it gives D1")
    assert samples[1].confidence == pytest.approx(np.exp(5) / (np.exp(5) + np.exp(4.8) + 5), abs=0.003)


def test_gate_can_be_disabled(close_runner_up_model):
    (sample,) = diagnose(
        dict(zip(GASES.split(","), [10, 5, 5, 40, 0], strict=True)), model=close_runner_up_model, gate=False
    ).samples
    assert (sample.diagnosis, sample.duval_triangle) == ("T3", "T3")
    assert "low gas" in sample.note


def test_gated_sample_has_no_confidence(tmp_path, cli):
    table = write_table(tmp_path, GASES, "5,15,5,49,0")
    assert diagnose(table, tmp_path / "out.csv").samples[0].confidence is None
    assert [(row["diagnosis"], row["confidence"]) for row in read_rows(tmp_path / "out.csv")] == [("N", "")]
    assert cli("diagnose", table).out.startswith("N (normal), by the low-gas gate")


def test_carbon_oxides_over_their_limits_are_reported(tmp_path):
    rows = ["10,5,3,2,0,2500,5000,0.1", "10,5,3,2,0,900,9000,0.1", "10,5,3,2,0,100,5001,"]
    notes = [
        sample.note for sample in diagnose(write_table(tmp_path, f"{GASES},CO,CO2,O2/N2", *rows)).samples
    ]
    assert notes[0].startswith("review: CO (2500 ppm) is over its limit (900 ppm); low gas")
    assert notes[1] == "low gas: H2 and the hydrocarbons are within their limits"
    assert notes[2].startswith("review: CO2 (5001 ppm) is over its limit (5000 ppm)")


def test_impossible_total_gives_no_diagnosis(tmp_path):
    rows = ["900000,900000,1,1,1,0", "999999,5,5,5,5,-999", "600000,1,1,1,1,600000", "999996,1,1,1,1,"]
    samples = diagnose(write_table(tmp_path, f"{GASES},CO", *rows)).samples
    assert [bool(sample.diagnosis) for sample in samples] == [False, False, False, True]
    assert samples[0].note == "impossible total: the gases add up to 1800003 ppm, which is over 1,000,000"
    with pytest.raises(InputError, match="impossible total"):
        diagnose(dict.fromkeys(GASES.split(","), 900_000))


def test_gate_uses_the_unrounded_gases(tmp_path, close_runner_up_model):
    samples = diagnose(
        write_table(tmp_path, GASES, "5,5,5,5,1.04", "5,5,5,5,1"), model=close_runner_up_model
    ).samples
    assert [sample.diagnosis for sample in samples] == ["T3", "N"]


def test_output_keeps_the_unit_of_a_title(tmp_path):
    table = write_table(tmp_path, "All values in vol %", GASES, "0.0762,0.0093,0.0038,0.0054,0.0126")
    assert diagnose(table, tmp_path / "out.csv").counts == diagnose(tmp_path / "out.csv").counts == {"D2": 1}


def test_confidence_matches_a_float_network_on_the_original_gases():
    """The reference uses neither the integer front end nor gases rounded to tenths."""
    table = Path(__file__).parents[2] / "examples/table11.csv"
    gases = np.array([list(row.values())[1:6] for row in read_rows(table)], float).T * 10 + 1
    model = load("dga")
    front_end = model.task.front_end
    totals = {terms: gases[list(terms)].sum(axis=0) for terms in front_end.totals}
    features = [np.log(totals[terms]) for terms in front_end.levels]
    features += [16 * totals[part] / totals[total] for part, total in front_end.fractions]
    features += [np.clip(256 * np.log(gases[a] / gases[b] / limit), -8, 8) for a, b, limit in front_end.steps]
    activations = np.array(features).T
    for layer in model.layers:
        logits = activations @ layer.weights.T + layer.bias
        activations = np.maximum(logits, 0)
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    confidences = [sample.confidence for sample in diagnose(table, gate=False).samples]
    np.testing.assert_allclose(confidences, probabilities.max(axis=1), atol=0.05)


def test_user_text_is_escaped(tmp_path, cli):
    table = write_table(
        tmp_path, f"=id,note,{GASES}", "=1+1,kept,762,93,38,54,126", "$\\x$\u202e,@a,1,1,1,1,=B1"
    )
    process = cli("diagnose", table, "-o", tmp_path / "out.csv", "--plot", tmp_path / "out.svg")
    first, second = read_rows(tmp_path / "out.csv")
    assert (first["'=id"], first["note (input)"], second["c2h2"]) == ("'=1+1", "kept", "'=B1")
    assert process.status == 0 and "\u202e" not in process.out
    assert "Duval pentagon" in (tmp_path / "out.svg").read_text("utf-8")


def test_options_give_one_sample(cli):
    options = ["--h2", 179, "--ch4", 306, "--c2h6", 73, "--c2h4", 579, "--c2h2", "<1"]
    assert cli("diagnose", *options).out.startswith("T3 (thermal fault over 700 C), confidence 0.")
    assert json.loads(cli("diagnose", *options, "--json").out)["samples"][0]["duval_triangle"] == "T3"
    for arguments, cause in [(options[2:], "missing --h2"), (["--h2=-1", *options[2:]], "H2 is negative")]:
        process = cli("diagnose", *arguments)
        assert process.status == 2 and cause in process.err


@pytest.mark.parametrize("options", [{"output": "clean.csv"}, {"output": "o.xlsx"}, {"plot": "o.txt"}])
def test_invalid_output_paths_are_rejected_first(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXPORTS / "clean.csv", tmp_path)
    with pytest.raises(InputError, match=next(iter(options.values()))):
        diagnose("clean.csv", **options)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [(EXPORTS / "clean.csv").read_bytes()]
