from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctgen.common.errors import InputError
from ctgen.ir.activations import ACTIVATIONS
from ctgen.ir.operators.dense import Dense, IntegerDense
from ctgen.ir.operators.rescale import Rescale
from ctgen.ir.operators.softmax import Softmax
from ctgen.model.imported import build_imported_model
from ctgen.model.model import quantize_model
from ctgen.quantization.proof import prove_ranges
from ctgen.tasks.generic.header import get_accepted_inputs
from tests.support import generate_layers, generate_model, measure_errors

ARITHMETICS = ("w16a16", "w8a16", "w8a8")
shapes = st.lists(st.integers(1, 40), min_size=2, max_size=4)


@given(shapes, st.sampled_from(list(ACTIVATIONS)), st.sampled_from(ARITHMETICS), st.integers(0, 99))
def test_proved_accumulator_ranges_are_reached_and_never_exceeded(sizes, activation, arithmetic, seed):
    graph = quantize_model(generate_model(sizes, activation, seed), arithmetic).graph
    for layer, proof in zip(graph.get_operators(IntegerDense), prove_ranges(graph), strict=True):
        lower, upper = min(proof.input_range[0], 0), max(proof.input_range[1], 0)
        corners = np.concatenate(
            [np.where(layer.weights > 0, *ends) for ends in ((lower, upper), (upper, lower))]
        )
        accumulators = corners.astype(object) @ layer.weights.T.astype(object) + layer.bias
        assert -(1 << proof.accumulator_bits - 1) <= proof.accumulator_range[0] <= accumulators.min()
        assert accumulators.max() <= proof.accumulator_range[1] < 1 << proof.accumulator_bits - 1
        assert max(accumulators.max(), (accumulators - layer.bias).max()) == proof.accumulator_range[1]


@given(shapes, st.sampled_from(["relu", "linear"]), st.booleans(), st.integers(0, 99))
def test_any_accepted_input_is_right_or_reported(sizes, activation, softmax, seed):
    quantized = quantize_model(generate_model(sizes, activation, seed, softmax=softmax))
    graph, rng = quantized.graph, np.random.default_rng(seed)
    corners = np.where(rng.random((200, sizes[0])) < 0.5, *get_accepted_inputs(graph))
    rows = graph.tensors["input"].decode(corners)
    expected = quantized.source.run_float(rows)["output"]
    results = quantized.run(corners)
    proved = prove_ranges(graph)[-1].output_range
    errors = np.abs(quantized.task.decode_results(results, graph) - expected)
    assert np.nan_to_num(errors).max() <= 0.01 * max(np.abs(expected).max(), 0.1)
    assert softmax or proved[0] <= results["output"].min() <= results["output"].max() <= proved[1]


@pytest.mark.parametrize("seed", range(12))
def test_inputs_and_outputs_of_any_magnitude_and_offset_meet_the_target(seed):
    rng = np.random.default_rng(seed)
    first, middle, last = generate_layers(
        (12, 30, 20, 4), [rng.choice(["relu", "tanh"]), "relu", "linear"], rng
    )
    spans, gains = 10 ** rng.uniform(-4, 5, 12), 10 ** rng.uniform(-4, 5, 4)
    centers = spans * rng.choice([0, 3, 200], 12)
    layers = [
        Dense(first.weights / spans, first.bias - first.weights @ (centers / spans), first.activation),
        middle,
        Dense(last.weights * gains[:, None], (last.bias + rng.choice([0, 300], 4)) * gains, "linear"),
    ]
    rows = centers + spans * rng.uniform(-1, 1, (600, 12))
    assert (
        measure_errors(quantize_model(build_imported_model("net", layers, rows[:300])), rows[300:]).max()
        < 0.005
    )


def test_logits_beyond_the_usual_range_do_not_saturate():
    rng = np.random.default_rng(0)
    rows, layers = rng.uniform(-1, 1, (400, 5)), generate_layers((5, 6), "linear", rng, gain=250)
    quantized = quantize_model(build_imported_model("net", [*layers, Softmax()], rows))
    assert not quantized.run(quantized.task.encode_inputs(rows, quantized.graph))["status"].any()
    assert measure_errors(quantized, rows).max() < 0.01


def test_a_layer_covers_its_interval_bounds_where_that_costs_no_accuracy():
    """With 8-bit weights, rounding them dominates the error of a 16-bit output."""
    graph = quantize_model(generate_model((16, 12), "linear"), "w8a16").graph
    assert [layer.monitor for layer in graph.get_operators(IntegerDense)] == ["none"]


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("arithmetic", "limit"), [("w16a16", 0.001), ("w8a16", 0.025), ("w8a8", 0.05)])
def test_error_on_inputs_that_calibration_never_saw(activation, arithmetic, limit):
    quantized = quantize_model(generate_model((30, 40, 20, 6), activation), arithmetic)
    rows = np.random.default_rng(5).uniform(-1, 1, (300, 30))
    assert measure_errors(quantized, rows, axis=None).max() < limit
    assert not quantized.graph.get_quantization("input").is_per_element


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
def test_inputs_of_moderately_unequal_ranges_keep_one_scale(arithmetic):
    quantized = quantize_model(generate_model((8, 30, 20, 2), "tanh", uneven=True), arithmetic)
    rows = (np.random.default_rng(5).uniform(-0.9, 0.9, (300, 8)) + 2) * np.geomspace(1, 50, 8)
    assert (
        quantized.graph.get_operators(Rescale)
        and not quantized.graph.get_quantization("input").is_per_element
    )
    assert measure_errors(quantized, rows, axis=None).max() < 0.04


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinite")])
def test_a_non_finite_weight_is_refused_by_index(value, word):
    model = generate_model()
    model.layers[1].weights[2, 4] = value
    with pytest.raises(InputError, match=rf"layer 2, weight \[2, 4\] is {word}"):
        replace(model)


@pytest.mark.parametrize("magnitude", [1e9, 1e30, 1e200])
@pytest.mark.parametrize("arithmetic", ARITHMETICS)
def test_a_layer_that_cannot_be_scaled_is_refused_by_number(magnitude, arithmetic):
    rng = np.random.default_rng(0)
    first, second = generate_layers((5, 6, 2), "tanh", rng)
    layers = first, Dense(second.weights * magnitude, second.bias, "tanh")
    with pytest.raises(InputError, match="layer 2 cannot be scaled safely"):
        quantize_model(build_imported_model("net", layers, rng.normal(size=(9, 5))), arithmetic)


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
def test_the_proof_rejects_weights_over_their_bound(arithmetic):
    graph = quantize_model(generate_model((300, 40, 2)), arithmetic).graph
    graph.get_operators(IntegerDense)[0].weights[:] = 32767 if arithmetic == "w16a16" else 127
    with pytest.raises(InputError, match=r"layer 1 .* neuron 0 could overflow"):
        prove_ranges(graph)
