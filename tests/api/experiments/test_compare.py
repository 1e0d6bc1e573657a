import json

import pytest

import ctgen
from ctgen.trainer.experiments.ct import baselines


def test_dga_baselines_use_the_same_folds(cli, gases, tmp_path, pictures):
    options = "--recipe", "paper", "--folds", 2, "--jobs", 1, "--json", "--report", tmp_path / "r.html"
    result = json.loads(cli("compare", "dga", "--data", gases, *options).out)
    by_name = {item["name"]: item for item in result["classifiers"]}
    assert {
        "fine tree",
        "cubic SVM",
        "weighted k-NN",
        "kernel naive Bayes",
        "100-50 tanh, SGDM",
    } < by_name.keys()
    assert len({item["metrics"]["samples"] for item in by_name.values()}) == 1
    assert result["classifiers"][0]["name"] == "Duval triangle 1" == result["margins"][0]["best"]
    assert by_name["Duval triangle 1"]["fold_accuracies"] == [1, 1]
    assert by_name["fine k-NN"]["training_accuracy"] == 1 > max(by_name["fine k-NN"]["fold_accuracies"])
    for name in ("kernel naive Bayes", "random forest", "medium Gaussian SVM"):
        assert by_name[name]["metrics"]["accuracy"]["value"] > 0.7 and by_name[name]["size_bytes"] > 1000
    assert pictures(tmp_path / "r.html") == 2


def test_workers_give_the_same_scores(gases):
    one, two = (ctgen.compare("dga", data=gases, only=["forest"], folds=2, jobs=jobs) for jobs in (1, 2))
    assert one.classifiers[0].metrics == two.classifiers[0].metrics


def test_ct_baselines_and_ablations(events, monkeypatch):
    monkeypatch.setattr(baselines, "MAX_EPOCHS", 3)
    only = ["shipped", "no fine", "network", "SVM", "forest", "third"]
    result = ctgen.compare("ct", data=events, only=only, steps=2, windows=2000, folds=2, jobs=1)
    by_name = {item.name: item for item in result.classifiers}
    assert len(by_name) == 9
    assert len({tuple(map(sum, item.metrics.confusion)) for item in by_name.values()}) == 1
    assert result.classifiers[0].name == "ct, as shipped" and result.classifiers[0].training_seconds is None
    assert all("gamma" in hyperparameters for hyperparameters in by_name["RBF SVM"].hyperparameters)
    best = min(item.error for item in by_name.values() if item.family == "baseline")
    assert result.margins[0].error_ratio == pytest.approx(by_name["ct, as shipped"].error / best)
