import gzip
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import ctgen
from ctgen.api.build_costs import parse_byte_size
from ctgen.trainer.experiments import tuning
from ctgen.trainer.experiments.dga.dataset import DgaDataset

FORMAT_1 = Path(__file__).parent / "format1"
ONE_POINT = {"depth": 1, "width": 8, "taper": 1, "activation": "relu"}
ONE_POINT |= {"learning_rate": 0.02, "l2": 0, "momentum": 0.9, "batch_size": 32}


def test_the_winner_fits_exports_and_is_scored_on_unseen_samples(gases, tmp_path, monkeypatch, pictures):
    used_rows, train_model, compute_accuracy = set(), DgaDataset.train_model, DgaDataset.compute_accuracy

    def record_rows(method):
        return lambda self, *rest: used_rows.update(map(bytes, self.raw)) or method(self, *rest)

    monkeypatch.setattr(DgaDataset, "train_model", record_rows(train_model))
    monkeypatch.setattr(DgaDataset, "compute_accuracy", record_rows(compute_accuracy))
    budget = {"target": "cortex-m0plus", "clock": "1MHz", "rate": 100, "max_load": "50%"}
    vary = ONE_POINT | {"width": [8, 16, 400]}
    files = {"output": tmp_path / "m.ctgen", "report": tmp_path / "r.html"}
    result = ctgen.tune("dga", data=gases, recipe="paper", method="grid", vary=vary, **files, **budget)
    assert (len(result.trials), result.rejected, result.max_cycles) == (2, 1, 5000)
    assert result.winner.error == min(trial.error for trial in result.trials)
    assert len(used_rows) + result.evaluation.integer.samples == len(gases.read_text().splitlines()) - 1
    exported = ctgen.export(result.output, tmp_path / "c", **budget).profile
    assert exported.budgeted_cycles == result.profile.budgeted_cycles
    assert exported.budgeted_cycles == pytest.approx(result.winner.cost.cycles, rel=0.03)
    assert pictures(files["report"]) == 3
    assert (
        "`tune` selected this recipe" in ctgen.evaluate(result.output, data=gases, folds=2, jobs=1).notes[0]
    )


def test_a_search_saved_by_version_0_1_resumes(cli, tmp_path):
    (tmp_path / "tuned.search.db").write_bytes(
        gzip.decompress((FORMAT_1 / "tuned.search.db.gz").read_bytes())
    )
    options = "--recipe paper --trials 3 --vary depth=1 --vary width=8,12 --vary activation=relu --json"
    table = Path(__file__).parents[3] / "examples" / "table11.csv"
    result = json.loads(
        cli("tune", "dga", "--data", table, "-o", tmp_path / "tuned.ctgen", *options.split()).out
    )
    assert (result["study"], result["resumed"], len(result["trials"])) == (
        "ctgen-dga-bayesian-4bb5d08be684",
        2,
        3,
    )


def test_a_ct_search_has_the_name_that_version_0_1_gave_it(tmp_path, monkeypatch):
    def raise_study_name(url, name):
        raise LookupError(name)

    monkeypatch.setattr(tuning, "open_study", raise_study_name)
    with pytest.raises(LookupError, match="ctgen-ct-bayesian-05287e529bb3"):
        ctgen.tune("ct", tmp_path / "m.ctgen", events=8, recipe="small", weights=8, vary={"width": 12})


def test_a_limit_that_nothing_meets_fails_and_writes_nothing(cli, gases, tmp_path):
    outcome = cli(
        "tune", "dga", "--data", gases, "--max-flash", 500, "--vary", "width=8", "-o", tmp_path / "m.ctgen"
    )
    assert outcome.status == 1 and "not even the smallest" in outcome.err
    assert not list(tmp_path.iterdir())


def test_two_processes_share_a_search(gases, tmp_path):
    shape = [f"--vary={item}" for item in ("depth=1", "width=8", "activation=relu")]
    command = [sys.executable, "-m", "ctgen", "tune", "dga", "--data", gases, "--recipe", "paper", *shape]
    command += ["--trials", "24", "--storage", f"sqlite:///{tmp_path / 'shared.db'}", "--json"]
    workers = [
        subprocess.Popen([*command, "-o", tmp_path / f"{name}.ctgen"], stdout=subprocess.PIPE)
        for name in "ab"
    ]
    first, second = (json.loads(worker.communicate()[0]) for worker in workers)
    assert first["study"] == second["study"]
    trials = [
        {trial["number"]: trial["settings"] for trial in result["trials"]} for result in (first, second)
    ]
    common = trials[0].keys() & trials[1].keys()
    assert len(common) >= 24 and all(trials[0][number] == trials[1][number] for number in common)
    assert len(trials[0].keys() | trials[1].keys()) <= 25
    assert "shared.db" not in repr([first, second, ctgen.load(tmp_path / "a.ctgen").training])


def test_ct_search_saves_the_winners_recipe(events, tmp_path):
    vary = {"depth": 1, "width": 12, "activation": "relu"}
    options = {"data": events, "recipe": "small", "vary": vary, "steps": 150, "final_steps": 200, "trials": 1}
    result = ctgen.tune("ct", tmp_path / "relay.ctgen", **options)
    model = ctgen.load(result.output)
    assert (model.name, model.training["recipe"]["hidden"], model.training["recipe"]["steps"]) == (
        "relay",
        [12],
        200,
    )
    assert result.profile.fits and result.evaluation.ct.integer.events == 10


def test_weights_that_cannot_be_scaled_fail_a_trial_not_the_search(gases, tmp_path, monkeypatch):
    train_model = DgaDataset.train_model

    def train_with_huge_weights(self, recipe, *rest):
        model = train_model(self, recipe, *rest)
        huge = [replace(layer, weights=1e18 * layer.weights.astype(float)) for layer in model.layers]
        return replace(model, graph=model.task.build_graph(huge)) if recipe.settings.l2 == 0 else model

    monkeypatch.setattr(DgaDataset, "train_model", train_with_huge_weights)
    result = ctgen.tune(
        "dga",
        tmp_path / "m.ctgen",
        data=gases,
        recipe="paper",
        method="grid",
        vary=ONE_POINT | {"l2": [0, 1e-4]},
    )
    assert ["cannot be scaled" in trial.failure for trial in result.trials].count(True) == 1
    assert result.winner.settings["l2"] == 1e-4


def test_a_winner_that_degrades_in_full_training_is_retrained_at_a_lower_rate(gases, tmp_path, monkeypatch):
    train_model, rows = DgaDataset.train_model, []

    def train_with_failing_final_run(self, recipe, *rest):
        rows.append(len(self))
        is_final = len(self) > 1.2 * rows[0]
        unlearned = recipe.apply_overrides(learning_rate=1e-9)
        return train_model(
            self, unlearned if is_final and recipe.settings.learning_rate > 0.01 else recipe, *rest
        )

    monkeypatch.setattr(DgaDataset, "train_model", train_with_failing_final_run)
    result = ctgen.tune("dga", tmp_path / "m.ctgen", data=gases, recipe="paper", trials=1, vary=ONE_POINT)
    assert ctgen.load(result.output).training["recipe"]["settings"]["learning_rate"] == pytest.approx(
        0.02 / 3
    )
    assert result.evaluation.integer.accuracy.value > 0.6


def test_flash_sizes():
    assert [parse_byte_size(size) for size in ("8KB", "1.5 k", "6000", 64, "1MiB")] == [
        8192,
        1536,
        6000,
        64,
        1 << 20,
    ]
