"""The status that NAME_network returns equals the reference's, in every kernel."""

from dataclasses import replace

import numpy as np
import pytest

from ctgen.codegen.execution.emulator import Core, build_for_core
from ctgen.codegen.execution.toolchain import find_cross_compiler
from ctgen.codegen.timing.measure import measure_image
from ctgen.ir.operator import Status
from ctgen.ir.operators.conversion import Saturate
from ctgen.ir.operators.dense import IntegerDense
from tests.codegen.graphs import check_network, replace_operators
from tests.support import create_plan, generate_model, write_firmware

CLIPPED, SATURATED = Status.CLIPPED, Status.SATURATED
KERNELS = [("cortex-m4", 8), ("cortex-m4", 16), ("cortex-m0plus", 8), ("cortex-m0plus", 16), ("rv32imc", 8)]
KERNELS += [("rv32imc", 16), ("portable", 16)]


def build_monitored_plan(sizes, target, weight_bits, channels, monitors, monitors_features):
    """Copies one feature to each neuron, so that a test can put any one output at a limit."""
    plan = create_plan(generate_model(sizes), target, weight_bits, channels)
    layers = [
        replace(
            layer,
            weights=np.eye(layer.output_count, layer.input_count, dtype=np.int64),
            bias=np.zeros(layer.output_count, np.int64),
            shift=0,
            bits=bits,
            signed=signed,
            monitor=monitor,
        )
        for layer, (monitor, signed, bits) in zip(
            plan.model.graph.get_operators(IntegerDense), monitors, strict=True
        )
    ]
    return replace_operators(plan, [Saturate(7, monitors_features), *layers])


def check_status(plan, inputs, directory):
    """`inputs` has shape (call_count, channels, feature_count). Returns the statuses that occurred."""
    image = build_for_core(plan, write_firmware(plan, directory), find_cross_compiler(plan.target))
    statuses = check_network(plan, Core(plan.target, image), inputs)
    if plan.tuned:
        assert measure_image(plan, image, 0).path.data_branches == 0
    return statuses


def generate_single_extremes(channels, feature_count, values):
    """Every feature is 5 except one, which takes each of `values`."""
    positions = np.eye(channels * feature_count, dtype=bool).reshape(-1, channels, feature_count)
    return np.concatenate([np.where(positions, value, 5) for value in values])


@pytest.mark.parametrize(("target", "weight_bits"), KERNELS)
@pytest.mark.parametrize(
    ("sizes", "channels", "monitors", "monitors_features"),
    [
        ((19, 19, 3), 3, [("upper", False, 5), ("none", True, 8)], True),
        ((23, 23, 23), 1, [("none", True, 8), ("both", True, 6)], True),
        ((3, 3, 1), 5, [("both", False, 5), ("upper", True, 6)], False),
        ((4, 4, 2), 2, [("upper", True, 6), ("both", False, 4)], False),
    ],
)
def test_one_value_at_or_adjacent_to_a_limit(
    target, weight_bits, sizes, channels, monitors, monitors_features, tmp_path
):
    plan = build_monitored_plan(sizes, target, weight_bits, channels, monitors, monitors_features)
    inputs = generate_single_extremes(channels, sizes[0], (-65, -64, -32, -31, 0, 1, 30, 31, 63, 64))
    assert {0, SATURATED, SATURATED | CLIPPED * monitors_features} <= check_status(plan, inputs, tmp_path)


@pytest.mark.parametrize(("target", "weight_bits"), KERNELS)
def test_quantized_layers_at_their_full_width(target, weight_bits, tmp_path):
    plan = create_plan(generate_model((6, 9, 5, 2), ["relu", "linear", "linear"]), target, weight_bits, 2)
    layers = tuple(
        replace(
            layer, bias=0 * layer.bias, shift=layer.shift - 2, monitor="both" if layer.signed else "upper"
        )
        for layer in plan.model.graph.get_operators(IntegerDense)
    )
    plan = replace_operators(plan, [plan.model.graph.nodes[0].operator, *layers])
    rng = np.random.default_rng(0)
    inputs = (rng.uniform(-1, 1, (200, 2, 6)) * np.geomspace(1, 32767, 200)[:, None, None]).astype(np.int64)
    assert {0, SATURATED} <= check_status(plan, inputs, tmp_path)


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-r5", "cortex-m0plus", "rv32imc", "portable"])
@pytest.mark.parametrize("monitors_features", [False, True])
def test_unmonitored_layers_set_no_status(target, monitors_features, tmp_path):
    plan = build_monitored_plan((3, 2), target, 16, 1, [("none", True, 4)], monitors_features)
    inputs = generate_single_extremes(1, 3, (-32768, 63, 32767, -64))
    assert check_status(plan, inputs, tmp_path) == {0, CLIPPED * monitors_features}
