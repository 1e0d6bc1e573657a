import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ctgen
from ctgen.api.data_source import FileSource
from ctgen.api.gas_samples import gas_samples
from ctgen.common.progress import ignore_progress
from ctgen.formats.training_set import read_training_set
from ctgen.model.model import quantize_model
from ctgen.trainer.ct.config import SMALL
from ctgen.trainer.ct.pipeline import split_events
from ctgen.trainer.dga.scoring import find_gated
from ctgen.trainer.experiments.ct import experiment
from ctgen.trainer.experiments.ct.dataset import CtDataset
from ctgen.trainer.experiments.dga.dataset import DgaDataset

TABLE_11 = Path(__file__).resolve().parents[3] / "examples" / "table11.csv"


def test_ct_scores_are_the_integer_models(cli, events, tmp_path, pictures):
    outcome = cli("evaluate", "ct", "--data", events, "--json", "--report", tmp_path / "r.html")
    result, test_set = json.loads(outcome.out), read_training_set(events)
    predictions = quantize_model(ctgen.load("ct")).run(test_set.samples)["saturation"]
    expected = [
        [int(((test_set.labels == a) & (predictions == b)).sum()) for b in range(3)] for a in range(3)
    ]
    accuracy = result["integer"]["accuracy"]
    assert result["integer"]["confusion"] == expected
    assert accuracy["low"] < accuracy["value"] == result["ct"]["integer"]["accuracy"] < accuracy["high"]
    assert result["ct"]["false_alarm_rate"]["high"] > 0.05, "48 events cannot bound the rate tightly"
    assert all(item["roc"]["auc"] > 0.95 for item in result["floating"]["classes"].values())
    worst = result["ct"]["worst"][-1]
    assert worst["wrong_samples"] == ((predictions != test_set.labels) & test_set.scored)[worst["row"]].sum()
    assert pictures(tmp_path / "r.html") == 2


def test_a_model_at_another_adc_scale_scores_the_same(events):
    model = ctgen.load("ct")
    scaled = model.with_rated_counts(50)
    assert ctgen.evaluate(scaled, data=events).integer.accuracy.value > 0.95


def test_simulated_events_are_not_those_that_training_simulates(events, monkeypatch):
    seeds = []
    monkeypatch.setattr(
        experiment, "simulate_events", lambda _, seed, *rest: seeds.append(seed) or read_training_set(events)
    )
    ctgen.evaluate("ct", seed=7)
    experiment.CtExperiment(FileSource([], {}), 7).load_search_data(SMALL, ignore_progress)
    assert len({7, *seeds}) == 3


def test_ct_folds_keep_a_records_phases_together(events):
    phases = replace(read_training_set(events), group=np.arange(48) // 3)
    folds = CtDataset(phases).split_folds(4, 0)
    assert sorted(np.concatenate([test_rows for _, test_rows in folds])) == list(range(48))
    assert not any(
        set(phases.group[training_rows]) & set(phases.group[test_rows]) for training_rows, test_rows in folds
    )


def test_ct_training_report_and_folds(cli, events, tmp_path, pictures):
    model, report = tmp_path / "m.ctgen", tmp_path / "r.html"
    outcome = cli(
        "train", "ct", "--recipe", "small", "--data", events, "--steps", 3, "-o", model, "--report", report
    )
    assert outcome.status == 0 and pictures(report) == 4
    result = ctgen.evaluate(model, data=events, folds=2, jobs=1)
    assert result.integer.groups == 48
    assert np.mean(result.fold_accuracies) == pytest.approx(result.integer.accuracy.value)

    renamed = shutil.copy(events, tmp_path / "renamed.npz")
    assert "its own training data" in ctgen.evaluate(model, data=renamed).data
    assert "its own training data" not in ctgen.evaluate("ct", data=renamed).data
    compared = ctgen.compare("ct", data=renamed, model=model, only=["m, ", "third"], folds=2, jobs=1)
    assert "m, on its own training data" in [item.name for item in compared.classifiers]
    assert not compared.margins


def test_copies_of_an_event_are_one_group(events, tmp_path):
    copy = shutil.copy(events, tmp_path / "copy.npz")
    assert ctgen.evaluate("ct-small", data=[events, copy]).integer.groups == 48
    training_set, test_set = split_events([read_training_set(events), read_training_set(copy)], None, 0)
    assert not set(map(bytes, training_set.samples)) & set(map(bytes, test_set.samples))


def test_five_class_labels_score_a_seven_class_model(cli):
    result = ctgen.evaluate("dga", data=TABLE_11)
    table = np.loadtxt(TABLE_11, str, delimiter=",", skiprows=1)
    predictions = quantize_model(ctgen.load("dga")).run(
        np.rint(10 * table[:, 1:6].astype(float)).astype(np.uint32)
    )["network"]
    mapped = np.array(["F1", "F2", "F2", "F3", "F4", "F4", "F5"])[predictions]
    assert list(result.integer.classes) == ["F1", "F2", "F3", "F4", "F5"]
    assert result.integer.accuracy.value == np.mean(mapped == table[:, 6])
    assert result.dga.classical["Rogers, four ratios"].value == 38 / 60
    assert "F2 = PD + D1" in cli("evaluate", "dga", "--data", TABLE_11).out


def test_dga_folds_never_train_on_what_they_score(gases, tmp_path, monkeypatch, pictures):
    model, report = tmp_path / "m.ctgen", tmp_path / "r.html"
    trained = ctgen.train_dga(gases, model, recipe="paper", folds=3, report=report)
    assert pictures(report) == 1
    assert (
        "its own training data"
        in ctgen.evaluate(model, data=shutil.copy(gases, tmp_path / "renamed.csv")).data
    )
    sizes, train_model = [], DgaDataset.train_model
    monkeypatch.setattr(
        DgaDataset, "train_model", lambda self, *rest: sizes.append(len(self)) or train_model(self, *rest)
    )
    result = ctgen.evaluate(model, data=gases, folds=3, jobs=1)
    assert sum(sizes) == 2 * result.integer.samples and not result.notes
    assert result.integer.accuracy.value == trained.cross_validation.overall.network


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("evaluate dga", "--data"),
        ("evaluate net.onnx", "not a CT or a DGA model"),
        ("evaluate ct --folds 1", "2 or more"),
        ("evaluate ct --steps 5", "--folds"),
        ("evaluate ct --label x", "DGA"),
        ("evaluate ct --events 0", "1 or more"),
        ("evaluate ct --ratio 600:5", "--data"),
        ("evaluate ct --report out.png", ".html"),
        ("evaluate dga --data GASES --events 5", "CT"),
        ("evaluate dga --data GASES --classes 6", "5 or 7"),
        ("evaluate dga --data GASES --folds 999", "999 folds"),
        ("compare both", "ct, dga"),
        ("compare dga --data GASES --only xgboost", "fine tree"),
        ("compare dga --data GASES --steps 5", "compare ct"),
        ("compare ct --model dga", "not a CT model"),
        ("compare ct --jobs 0", "--jobs"),
        ("tune ct --method manual", "grid"),
        ("tune ct --steps 9 --final-steps 5", "at least"),
        ("tune ct --trials 0", "--trials"),
        ("tune ct --vary width", "--vary"),
        ("tune ct --max-flash big", "--max-flash"),
        ("tune ct --target z80", "cortex-m4"),
        ("tune dga --data GASES -o GASES", "also an input"),
    ],
)
def test_bad_usage_is_refused_before_any_work(cli, gases, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*(gases if word == "GASES" else word for word in arguments.split()))
    assert outcome.status == 2 and cause in outcome.err and outcome.err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_one_group_can_be_scored_but_not_cross_validated(gases, tmp_path):
    header, *rows = gases.read_text().splitlines()
    table = tmp_path / "one_transformer.csv"
    table.write_text("\n".join([f"{header},group", *(f"{row},T1" for row in rows)]))
    metrics = ctgen.evaluate("dga", data=table).integer
    assert (metrics.samples, metrics.groups, metrics.accuracy.low) == (len(rows), 1, None)
    with pytest.raises(ctgen.InputError, match="`group` column"):
        ctgen.evaluate("dga", data=table, folds=2)


def test_the_gate_compares_unrounded_gases(tmp_path):
    """C2H2's limit is 1 ppm, to which 1.04 rounds in the model's tenths."""
    table = tmp_path / "low.csv"
    table.write_text("h2,ch4,c2h6,c2h4,c2h2,fault\n5,5,5,5,1,N\n5,5,5,5,1.04,N")
    assert find_gated(gas_samples(table).samples).tolist() == [True, False]
