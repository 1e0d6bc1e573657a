import numpy as np
import pytest

from ctgen.api.load import load
from ctgen.codegen.execution.host import load_host_runner
from ctgen.ir.operators.dense import Dense
from ctgen.model.model import Model, quantize_model
from ctgen.tasks.dga.front_end import FRONT_ENDS, MAX_TENTHS, UNKNOWN, compute_log, convert_to_tenths
from ctgen.tasks.dga.postprocessing import NO_CONFIDENCE, NONE, ZONE_NUMBERS, Flag, Status
from ctgen.tasks.dga.task import DgaTask
from ctgen.trainer.dga.synthetic import sample_gases
from ctgen.trainer.optimization.initializers import initialize_layers
from tests.tasks.scripted_network import build_scripted_graph

ARCING = [762, 93, 38, 54, 126]


def run_task(ppm, result_version=2, **logits):
    task = DgaTask(result_version=result_version)
    outputs = np.array([[round(256 * logits.get(name, 0)) for name in task.class_names]], np.int16)
    return task.run(convert_to_tenths(np.array([ppm], float)), build_scripted_graph(task, outputs))[0]


def test_logarithm_is_within_one_lsb():
    values = np.unique(np.geomspace(1, 5 * (MAX_TENTHS + 1), 100_000).astype(np.int32))
    assert np.abs(compute_log(values) - 256 * np.log(values)).max() < 0.8


def test_features_match_their_float_definitions():
    tenths = sample_gases(2000, np.random.default_rng(0))
    h2, ch4, c2h6, c2h4, c2h2 = gases = tenths.T + 1.0
    ratios = np.log([ch4 / h2, c2h6 / ch4, c2h4 / c2h6, c2h2 / c2h4])
    np.testing.assert_allclose(FRONT_ENDS["rogers"](tenths).T / 256, ratios, atol=0.007)
    features = FRONT_ENDS["shares"](tenths).T
    np.testing.assert_allclose(features[:6] / 256, np.log([*gases, gases.sum(axis=0)]), atol=0.004)
    np.testing.assert_allclose(features[6:11] / 4096, gases / gases.sum(axis=0), atol=0.007)
    np.testing.assert_allclose(features[23] / 4096, c2h4 / (c2h4 + c2h2), atol=0.007)
    relative_ratios = (
        np.array([c2h2 / c2h4, ch4 / h2, c2h4 / c2h6]).repeat(2, axis=0) / np.c_[[0.1, 3, 0.1, 1, 1, 3]]
    )
    np.testing.assert_allclose(features[24:] / 2048, np.clip(32 * np.log(relative_ratios), -1, 1), atol=0.25)


@pytest.mark.parametrize(
    ("ppm", "logits", "diagnosis", "flags"),
    [
        (ARCING, {"D1": 4}, 2, 0),
        (ARCING, {"T3": 4}, 6, Flag.DISAGREES),
        (ARCING, {"D1": 4, "D2": 3.4}, 2, Flag.CLOSE),
        (ARCING, {"D1": 4, "D2": 3.2}, 2, 0),
        (ARCING, {"D1": 4, "D2": 4}, 2, Flag.CLOSE),
        (ARCING, {"N": 4}, 0, Flag.REVIEW),
        ([40, 20, 15, 50, 1], {"PD": 4}, 0, Flag.GATED),
        ([40.1, 20, 15, 50, 1], {"T3": 4}, 6, Flag.CONFIRM),
        ([40.1, 20, 15, 50, 1], {"N": 4}, 0, 0),
        ([900, 0, 0, 0, 0], {"PD": 4}, 1, 0),
        ([100, 600, 10, 300, 100], {"T2": 4}, 5, 0),
        ([100, 600, 10, 300, 100], {"PD": 4}, 1, Flag.DISAGREES),
    ],
)
def test_postprocessing_sets_diagnosis_and_flags(ppm, logits, diagnosis, flags):
    result = run_task(ppm, **logits)
    assert (result["diagnosis"], result["flags"]) == (diagnosis, flags)
    assert result["confidence"] == (
        NO_CONFIDENCE if flags == Flag.GATED else result["probability"][diagnosis]
    )


@pytest.mark.parametrize(
    ("value", "status"),
    [
        (np.nan, Status.UNKNOWN_GAS),
        (1_000_000.1, Status.OVER_RANGE),
        (-1, Status.OVER_RANGE),
        (999_689.1, Status.IMPOSSIBLE_TOTAL),
    ],
)
def test_invalid_gas_gives_no_diagnosis(value, status):
    result = run_task([value, *ARCING[1:]], D1=4)
    assert (result["diagnosis"], result["status"], result["confidence"]) == (NONE, status, 0)


def test_total_at_the_limit_is_diagnosed():
    assert run_task([999_689, *ARCING[1:]], D1=4)["diagnosis"] == 2


def test_all_zero_gases_give_no_diagnosis():
    result = run_task([0] * 5, D1=4)
    assert [result[name] for name in ("diagnosis", "status", "flags")] == [NONE, Status.ALL_ZERO, 0]
    assert run_task([0.1, 0, 0, 0, 0], D1=4)["status"] == Status.OK


@pytest.mark.parametrize(("ppm", "diagnosis"), [([0] * 5, 0), ([1] * 5, 0), ([900_000] * 5, 2)])
def test_result_version_1_has_no_total_check_and_always_has_a_confidence(ppm, diagnosis):
    result = run_task(ppm, result_version=1, D1=4)
    assert (result["diagnosis"], result["status"]) == (diagnosis, Status.OK)
    assert result["confidence"] == result["probability"][diagnosis] > 0


def test_zone_number_equals_class_index():
    assert [ZONE_NUMBERS[name] for name in DgaTask().class_names[1:]] == [1, 2, 3, 4, 5, 6]


def build_paper_model():
    rng, task = np.random.default_rng(0), DgaTask("rogers", "paper")
    samples = sample_gases(200, rng)
    layers = initialize_layers([4, 100, 50, 5], "tanh", rng)
    return Model.from_layers("dga", task, layers, calibration=samples, vectors=samples)


def build_tied_logit_model():
    samples = sample_gases(200, np.random.default_rng(0))
    layer = Dense(np.full((7, 30), 1e-3), np.full(7, -200.0), "linear")
    return Model.from_layers("dga", DgaTask(), [layer], calibration=samples, vectors=samples)


@pytest.mark.parametrize("build_model", [lambda: load("dga"), build_paper_model, build_tied_logit_model])
def test_c_equals_the_reference(build_model):
    model, rng = build_model(), np.random.default_rng(1)
    powers = np.maximum((1 << rng.integers(24, size=(2000, 5))) + rng.integers(-2, 1, (2000, 5)), 0)
    extremes = rng.choice([0, 1, MAX_TENTHS, MAX_TENTHS + 1, UNKNOWN], (200, 5))
    parts = [
        model.task.generate_stress_inputs(rng),
        sample_gases(20_000, rng),
        rng.integers(0, 60, (20_000, 5)),
        powers,
        extremes,
    ]
    inputs = np.vstack(parts).astype(np.uint32)
    np.testing.assert_array_equal(load_host_runner(model).run(inputs), quantize_model(model).run(inputs))


def test_builtin_never_predicts_normal_at_high_concentrations():
    inputs = sample_gases(50_000, np.random.default_rng(3))
    concentrated = inputs[(inputs > [50_000, 10_000, 10_000, 10_000, 1_000]).any(axis=1)]
    assert len(concentrated) > 10_000
    assert (quantize_model(load("dga")).run(concentrated)["diagnosis"] != 0).all()


def test_builtin_matches_float_and_includes_data_terms():
    model = load("dga")
    inputs = sample_gases(20_000, np.random.default_rng(2))
    assert (
        np.mean(quantize_model(model).run(inputs)["network"] == model.run_float(inputs)["network"]) >= 0.995
    )
    assert len(model.credits) == 5
    assert "CC BY-NC 4.0" in [credit.terms for credit in model.credits]
    assert "retrain" in model.notice
