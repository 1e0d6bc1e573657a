import json

import numpy as np
import pytest

from ctgen import InputError
from ctgen.api.gas_samples import gas_samples
from ctgen.api.load import load
from ctgen.api.train_dga import train_dga
from ctgen.tasks.dga import duval
from ctgen.tasks.dga.front_end import convert_to_tenths
from ctgen.tasks.dga.samples import GasSamples
from ctgen.trainer.dga import scoring
from ctgen.trainer.dga.calibration import compute_calibration_error, fit_logit_gain
from ctgen.trainer.dga.config import RECIPES, DgaTrainingConfig
from ctgen.trainer.dga.folds import assign_folds, group_near_duplicates
from ctgen.trainer.dga.synthetic import sample_gases
from ctgen.trainer.dga.training import train_classifier
from ctgen.trainer.metadata import read_training_metadata

QUICK = RECIPES["default"].apply_overrides(synthetic=4000, epochs=8, batch_size=64)


def generate_samples(sample_count, seed):
    """Labelled by Duval's triangle."""
    tenths = sample_gases(sample_count, np.random.default_rng(seed))
    zones = duval.classify_triangle(tenths.astype(np.int64))
    is_labelled = ~np.isin(zones, ["", "DT"])
    return tenths[is_labelled] / 10, zones[is_labelled]


def write_table(path, ppm, labels):
    rows = [",".join([*map(str, row), label]) for row, label in zip(ppm, labels, strict=True)]
    path.write_text("\n".join(["h2,ch4,c2h6,c2h4,c2h2,fault", *rows]))
    return path


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("gases") / "cases.csv", *generate_samples(300, 0))


def build_unlabelled_samples(ppm, groups):
    sample_count = len(ppm)
    return GasSamples(
        np.array(ppm),
        np.ones((sample_count, 7), bool),
        np.array(groups),
        np.full(sample_count, ""),
        np.ones(sample_count),
    )


def test_near_copies_join_each_other_and_the_users_groups():
    ppm = [
        [100, 50, 9, 0, 0],
        [110, 46, 9, 0.1, 0],
        [5, 5, 5, 5, 5],
        [100, 50, 9, 30, 0],
        *[[100, 50, 9, 0, 0]] * 40,
    ]
    groups = group_near_duplicates(build_unlabelled_samples(ppm, [1, 2, 2, 3, *range(4, 44)])).groups
    assert groups.tolist() == [0, 0, 0, 1] + [0] * 40


def test_folds_keep_groups_whole_and_classes_even(table, tmp_path):
    ppm, labels = generate_samples(300, 0)
    samples = gas_samples(
        write_table(tmp_path / "twice.csv", [*ppm, *ppm * 0.95], [*labels, *labels])
    ).samples
    folds = assign_folds(samples, 5, 0)
    assert (folds[: len(ppm)] == folds[len(ppm) :]).all()
    assert np.ptp([samples.labels[folds == fold].sum(axis=0) for fold in range(5)], axis=0).max() <= 4
    assert (folds != assign_folds(samples, 5, 1)).any()


def test_the_public_cases_get_their_own_groups_without_the_column(shared):
    samples = gas_samples(shared / "dga/cases.csv").samples
    regrouped = group_near_duplicates(build_unlabelled_samples(samples.ppm, range(len(samples))))
    assert (regrouped.groups == samples.groups).all()


def test_cross_validation_never_trains_on_what_it_scores(table, monkeypatch):
    samples, training_groups = gas_samples(table).samples, []
    monkeypatch.setattr(
        scoring,
        "train_classifier",
        lambda part, *rest: training_groups.append(set(part.groups)) or train_classifier(part, *rest),
    )
    validation = scoring.cross_validate(samples, QUICK, 3)
    assert all(sum(group in part for part in training_groups) == 2 for group in samples.groups)
    assert validation.overall.network > 0.75
    assert validation.overall.classical["duval_triangle"] == 1


def test_random_labels_give_low_scores_and_low_confidence(table, tmp_path):
    ppm, _ = generate_samples(300, 0)
    labels = np.random.default_rng(0).choice(["N", "D1", "T3"], len(ppm))
    validation = scoring.cross_validate(
        gas_samples(write_table(tmp_path / "noise.csv", ppm, labels)).samples, QUICK, 3
    )
    assert validation.overall.network < 0.45
    assert validation.calibration_error < 0.12


@pytest.mark.parametrize("synthetic", [0, 4000])
def test_coarse_labels_alone_are_learned(tmp_path, synthetic):
    ppm, zones = generate_samples(300, 0)
    samples = gas_samples(
        write_table(tmp_path / "coarse.csv", ppm, np.where(zones < "P", "D1/D2", "T1/T2"))
    ).samples
    model = train_classifier(samples, QUICK.apply_overrides(synthetic=synthetic, epochs=20)).model
    ppm, zones = generate_samples(300, 1)
    predictions = np.array(model.task.class_names)[model.run_float(convert_to_tenths(ppm))["network"]]
    assert (
        np.where(zones < "P", np.isin(predictions, ["D1", "D2"]), np.isin(predictions, ["T1", "T2"])).mean()
        > 0.9
    )


def test_a_model_holds_its_recipe_and_no_row_of_its_data(table, tmp_path):
    other = write_table(tmp_path / "other.csv", *generate_samples(100, 7))
    models = [
        load(train_dga(data, tmp_path / "m.ctgen", recipe=QUICK, folds=0).output)
        for data in (table, table, other)
    ]
    assert read_training_metadata(models[0], "recipe", DgaTrainingConfig) == QUICK
    assert (models[0].layers[0].weights == models[1].layers[0].weights).all()
    assert (models[0].calibration == models[2].calibration).all()
    assert (models[0].vectors == models[2].vectors).all()
    assert (models[0].labels, models[0].credits, models[0].notice) == (None, (), "")


def test_the_papers_recipe_from_the_command_line(cli, table, tmp_path):
    outcome = cli("train", "dga", "--data", table, "-o", tmp_path / "p.ctgen", "--recipe", "paper", "--json")
    result = json.loads(outcome.out)
    assert (result["widths"], result["absent_classes"]) == ([4, 100, 50, 5], ["F1"])
    assert result["cross_validation"]["overall"]["network"] > 0.6
    assert load(tmp_path / "p.ctgen").task.class_names == ("F1", "F2", "F3", "F4", "F5")


def test_options_reach_the_recipe(cli, table, tmp_path):
    options = "--hidden 9,8 --activation none --initialiser he --synthetic 0 --optimiser rmsprop --l1 0.001 "
    options += "--dropout 0.1 --patience 2 --clip 1 --schedule step --step-epochs 3 --folds 2"
    outcome = cli("train", "dga", "--data", table, "-o", tmp_path / "m.ctgen", *options.split())
    assert "30-9-8-7" in outcome.out and "duval_triangle" in outcome.out
    recipe = read_training_metadata(load(tmp_path / "m.ctgen"), "recipe", DgaTrainingConfig)
    assert (recipe.activation, recipe.settings.optimiser, recipe.settings.step_epochs) == (
        "linear",
        "rmsprop",
        3,
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"recipe": "best"}, "choose from default, paper"),
        ({"optimiser": "newton"}, "choose from adam"),
        ({"hidden": (5000,)}, "5,000 wide"),
        ({"width": 3}, "no setting named 'width'"),
        ({"folds": 1}, "into 1 folds"),
        ({"seed": -1}, "seed"),
        ({"label": "kind"}, "no column 'kind'"),
    ],
)
def test_bad_options_are_named(table, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        train_dga(table, tmp_path / "m.ctgen", **options)


def test_insufficient_data_is_refused(tmp_path):
    ppm, zones = generate_samples(40, 0)
    with pytest.raises(InputError, match="at least 10 groups"):
        train_dga(write_table(tmp_path / "few.csv", ppm[:5], zones[:5]), tmp_path / "m.ctgen")
    with pytest.raises(InputError, match="at least 2 classes"):
        train_dga(write_table(tmp_path / "same.csv", ppm, ["N"] * len(ppm)), tmp_path / "m.ctgen")


def test_too_few_groups_are_attributed_to_the_group_column(table, tmp_path):
    header, *rows = table.read_text().splitlines()
    grouped = tmp_path / "grouped.csv"
    grouped.write_text(
        "\n".join([f"{header},group", *(f"{row},{index % 9}" for index, row in enumerate(rows))])
    )
    with pytest.raises(InputError, match=r"`group` column .* 9 group"):
        train_dga(grouped, tmp_path / "m.ctgen")


def test_the_gain_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(5000, 3))
    labels = np.eye(3, dtype=bool)[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    assert fit_logit_gain(4 * logits, labels) == pytest.approx(0.25, rel=0.1)


def test_calibration_error():
    assert compute_calibration_error(
        np.array([1, 0.9, 0.6, 0.6]), np.array([1, 1, 0, 1], bool)
    ) == pytest.approx(0.075)
