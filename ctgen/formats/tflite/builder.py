"""Builds each variant of a network's TFLite file."""

import math
from collections.abc import Sequence

import numpy as np
from tflite import BuiltinOperator

from ctgen.common.arrays import Array, Floats
from ctgen.common.errors import InputError
from ctgen.common.threads import limit_blas_threads
from ctgen.formats.tflite.graph import NO_SCALE, Graph, Operator, Tensor
from ctgen.formats.tflite.interpreter import compute_softmax, run_operator
from ctgen.formats.tflite.ranges import Encoding, select_channel_ranges, select_shared_range
from ctgen.formats.tflite.serialization import serialize_graph
from ctgen.ir.activations import ACTIVATIONS
from ctgen.ir.limits import check_layers
from ctgen.ir.operators.dense import Dense
from ctgen.ir.operators.softmax import center_logits
from ctgen.quantization.rounding import compute_feedback_matrix, round_weights

VARIANTS = ("float", "int8", "int16x8")
ACTIVATION_OPERATORS = {"sigmoid": BuiltinOperator.LOGISTIC, "tanh": BuiltinOperator.TANH}
FIXED_OUTPUTS = {
    ("int8", BuiltinOperator.SOFTMAX): (1 / 256, -128),
    ("int8", BuiltinOperator.LOGISTIC): (1 / 256, -128),
    ("int8", BuiltinOperator.TANH): (1 / 128, 0),
    ("int16", BuiltinOperator.LOGISTIC): (1 / 32768, 0),
    ("int16", BuiltinOperator.TANH): (1 / 32768, 0),
}
"""The output scales and zero points that TFLite's quantization specification prescribes."""
INT16_ACTIVATION_SCALES = {"sigmoid": 1 / 3072, "tanh": 1 / 6144}
"""Input scales at which int16 spans exactly the runtime's activation table."""
MIN_ACTIVATION_SCALE, MAX_ACTIVATION_SCALE = 2**-12, 2.0
"""Input scales for which the runtimes' fixed-point softmax, sigmoid and tanh do not overflow."""
MAX_WEIGHT, MAX_BIAS, MIN_MULTIPLIER = 127, 2**30, 2**-30
MAX_MAGNITUDE = 1e30
RIDGE_PENALTY = 0.02
INT8_OUTPUT_HEADROOM = 1.15
"""Covers outputs a little past the calibrated ones."""


@limit_blas_threads
def build_tflite_file(
    layers: Sequence[Dense],
    softmax: bool,
    calibration_inputs: Floats,
    variant: str,
    output_limit: float = math.inf,
) -> bytes:
    """Return a file that computes one sample per invocation.

    `calibration_inputs` are real values of shape (row_count, input_count). If the caller saturates the
    outputs at +/-`output_limit`, the int8 file spends none of its 256 output values beyond that.
    """
    check_layers(layers)
    if variant == "float":
        graph = _build_float_graph(layers)
    else:
        dtype = {"int8": "int8", "int16x8": "int16"}[variant]
        graph = _build_integer_graph(
            layers, softmax, calibration_inputs.astype(np.float64), dtype, output_limit
        )
    if softmax:
        _append_function(graph, BuiltinOperator.SOFTMAX)
    return serialize_graph(graph)


def _build_float_graph(layers: Sequence[Dense]) -> Graph:
    graph = Graph(Tensor((1, layers[0].input_count)), [])
    for layer in layers:
        constants = _create_constant(layer.weights), _create_constant(layer.bias)
        _append_layer(graph, layer, Tensor((1, layer.output_count)), constants)
    return graph


def _build_integer_graph(
    layers: Sequence[Dense], softmax: bool, values: Floats, dtype: str, output_limit: float
) -> Graph:
    """Quantize layer by layer, fitting each to the integers that the layers before it really give."""
    _check_magnitude(values)
    if dtype == "int8":
        source = select_shared_range(values)
        graph = Graph(source.tensor, [])
    else:
        source = select_channel_ranges(values, dtype, False, layers[0].weights)
        graph = Graph(Tensor(source.tensor.shape), [])
        _append_function(graph, BuiltinOperator.ADD, -source.offsets)
        _append_function(graph, BuiltinOperator.MUL, 1 / source.steps)
        graph.operators.append(Operator(BuiltinOperator.QUANTIZE, source.tensor))
    integers = _run_operators(graph.operators, graph.input, graph.input.quantize_values(values))
    for layer, next_layer in zip(layers, [*layers[1:], None], strict=True):
        is_logits = softmax and next_layer is None and layer.activation == "linear"
        if is_logits:
            layer = center_logits(layer)
        targets = _check_magnitude(values @ layer.weights.T + layer.bias)
        counts = integers.astype(np.float64) - source.tensor.zero_point
        weights = _refit_weights(layer.weights * source.steps, counts, targets)
        weight_steps = np.abs(weights).max(axis=1) / MAX_WEIGHT
        output = _select_encoding(targets, layer, next_layer, is_logits, dtype, weight_steps, output_limit)
        constants = _quantize_constants(weights, counts, targets - output.offsets, source.tensor, output)
        operator_count = len(graph.operators)
        _append_layer(graph, layer, output.tensor, constants)
        if next_layer:
            integers = _run_operators(graph.operators[operator_count:], source.tensor, integers)
        values, source = ACTIVATIONS[layer.activation](targets), output
        if code := ACTIVATION_OPERATORS.get(layer.activation):
            source = Encoding.from_scale(layer.output_count, dtype, *FIXED_OUTPUTS[dtype, code])
    if dtype == "int16":
        graph.operators.append(Operator(BuiltinOperator.DEQUANTIZE, Tensor(source.tensor.shape)))
        _append_function(graph, BuiltinOperator.MUL, source.steps / source.tensor.scale)
        _append_function(graph, BuiltinOperator.ADD, source.offsets)
    return graph


def _refit_weights(weights: Floats, counts: Floats, targets: Floats) -> Floats:
    """Correct `weights` by ridge regression for the errors that earlier layers left in `counts`."""
    centered = counts - counts.mean(axis=0)
    covariance = centered.T @ centered / len(counts)
    # With few rows per input the regression would fit rounding noise, so the penalty grows.
    penalty = (RIDGE_PENALTY + counts.shape[1] / len(counts)) * covariance.diagonal().mean() + 1
    gradient = centered.T @ (targets - counts @ weights.T) / len(counts)
    return weights + np.linalg.solve(covariance + penalty * np.eye(len(covariance)), gradient).T


def _select_encoding(
    targets: Floats,
    layer: Dense,
    next_layer: Dense | None,
    is_logits: bool,
    dtype: str,
    min_steps: Floats,
    output_limit: float,
) -> Encoding:
    """Choose the encoding of a FULLY_CONNECTED output, whose values before the activation are `targets`."""
    activation, min_step = ACTIVATIONS[layer.activation], float(min_steps.max())
    if dtype == "int16" and layer.activation in ACTIVATION_OPERATORS:
        scale = min(max(min_step, INT16_ACTIVATION_SCALES[layer.activation]), MAX_ACTIVATION_SCALE)
        return Encoding.from_scale(layer.output_count, dtype, scale)
    if dtype == "int8" and (is_logits or layer.activation in ACTIVATION_OPERATORS):
        min_step = min(max(min_step, MIN_ACTIVATION_SCALE), MAX_ACTIVATION_SCALE)
        headroom = 1 if next_layer else INT8_OUTPUT_HEADROOM
        return select_shared_range(targets, min_step, compute_softmax if is_logits else activation, headroom)
    if dtype == "int8" and next_layer is None:
        limit = output_limit / INT8_OUTPUT_HEADROOM
        outputs = activation(targets).clip(-limit, limit)
        return select_shared_range(outputs, min_step, headroom=INT8_OUTPUT_HEADROOM)
    next_weights = next_layer.weights if next_layer else None
    return select_channel_ranges(targets, dtype, layer.activation == "relu", next_weights, min_steps)


def _quantize_constants(
    weights: Floats, counts: Floats, targets: Floats, source: Tensor, output: Encoding
) -> tuple[Tensor, Tensor]:
    """Return int8 weights and a bias such that `counts` @ `weights`.T + bias approximates `targets`."""
    mean_counts, mean_targets = counts.mean(axis=0), targets.mean(axis=0)
    steps = np.maximum(
        np.abs(weights).max(axis=1) / MAX_WEIGHT, 2 * np.abs(mean_targets - weights @ mean_counts) / MAX_BIAS
    )
    # Outside these bounds a runtime's requantization overflows or is refused.
    multipliers = np.clip(steps / output.steps, MIN_MULTIPLIER, 1)
    steps = multipliers * output.steps
    rounded = round_weights(weights / steps[:, None], compute_feedback_matrix(counts), MAX_WEIGHT)
    # Bias correction: the bias absorbs the mean error of the inputs and of the rounded weights.
    bias = np.rint(mean_targets / steps - rounded @ mean_counts).clip(-MAX_BIAS, MAX_BIAS)
    scales = (multipliers * output.tensor.scale / source.scale).astype(np.float32)
    bias_dtype = "int32" if source.dtype == "int8" else "int64"
    return _create_constant(rounded, "int8", scales), _create_constant(
        bias, bias_dtype, scales * source.scale
    )


def _check_magnitude(values: Floats) -> Floats:
    if not np.abs(values).max() < MAX_MAGNITUDE:
        raise InputError("the network cannot be written as TFLite: it overflows on the calibration inputs")
    return values


def _create_constant(values: Array, dtype: str = "float32", scale: Floats = NO_SCALE) -> Tensor:
    return Tensor(values.shape, dtype, scale, data=values.astype(dtype))


def _append_layer(graph: Graph, layer: Dense, output: Tensor, constants: tuple[Tensor, Tensor]) -> None:
    graph.operators.append(
        Operator(BuiltinOperator.FULLY_CONNECTED, output, constants, layer.activation == "relu")
    )
    if layer.activation in ACTIVATION_OPERATORS:
        _append_function(graph, ACTIVATION_OPERATORS[layer.activation])


def _append_function(graph: Graph, code: int, *constants: Floats) -> None:
    """Append an operator that keeps the shape and type of the graph's output."""
    output = graph.output
    if output.scale.size:
        output = Encoding.from_scale(output.shape[1], output.dtype, *FIXED_OUTPUTS[output.dtype, code]).tensor
    graph.operators.append(Operator(code, output, tuple(map(_create_constant, constants))))


def _run_operators(operators: Sequence[Operator], source: Tensor, values: Array) -> Array:
    for operator in operators:
        source, values = operator.output, run_operator(operator, source, values)
    return values
