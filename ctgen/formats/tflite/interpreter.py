"""Computes in numpy what TFLite's reference kernels compute for the files that ctgen writes."""

from collections.abc import Callable

import numpy as np
from tflite import BuiltinOperator

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.formats.tflite.graph import Operator, Tensor
from ctgen.formats.tflite.serialization import parse_graph
from ctgen.ir.activations import ACTIVATIONS
from ctgen.ir.operators.softmax import Softmax

compute_softmax = Softmax().run


FUNCTIONS: dict[int, Callable[..., Floats]] = {
    BuiltinOperator.ADD: np.add,
    BuiltinOperator.MUL: np.multiply,
    BuiltinOperator.QUANTIZE: np.asarray,
    BuiltinOperator.DEQUANTIZE: np.asarray,
    BuiltinOperator.LOGISTIC: ACTIVATIONS["sigmoid"],
    BuiltinOperator.TANH: np.tanh,
    BuiltinOperator.SOFTMAX: compute_softmax,
}
"""Operators whose result is a real function of their dequantized input, quantized again."""


def load_tflite_function(content: bytes, *, single_rounding: bool = False) -> Callable[[Floats], Floats]:
    """Return the function from real inputs (row_count, input_count) to the file's real outputs.

    Requantization rounds twice, as in TFLite Micro and tflite-runtime, or with `single_rounding` once,
    as in ai-edge-litert.
    """
    graph = parse_graph(content)

    def run_graph(rows: Floats) -> Floats:
        source, values = graph.input, graph.input.quantize_values(rows)
        for operator in graph.operators:
            source, values = operator.output, run_operator(operator, source, values, single_rounding)
        return source.dequantize_values(values).astype(np.float64)

    return run_graph


def run_operator(operator: Operator, source: Tensor, values: Array, single_rounding: bool = False) -> Array:
    """Apply `operator` to `values`, which are rows of the tensor `source`."""
    constants = [np.asarray(constant.data) for constant in operator.constants]
    if operator.code != BuiltinOperator.FULLY_CONNECTED:
        real = FUNCTIONS[operator.code](source.dequantize_values(values), *constants)
        return operator.output.quantize_values(real)
    weights, bias = constants
    # float64 holds every integer accumulator exactly, and unlike int64 has a BLAS product.
    results = (values.astype(np.float64) - source.zero_point) @ weights.T.astype(np.float64) + bias
    if operator.fused_relu:
        results = np.maximum(results, 0)
    if not source.scale.size:
        return operator.output.quantize_values(results)
    # With one output the weights count as per-tensor, and TFLite multiplies the scales in float32.
    scales = source.scale.astype(np.float64 if len(bias) > 1 else np.float32) * operator.constants[0].scale
    multipliers = scales.astype(np.float64) / operator.output.scale
    counts = _requantize_accumulators(results.astype(np.int64), multipliers, source.dtype, single_rounding)
    return operator.output.saturate_counts(counts)


def _requantize_accumulators(
    accumulators: Ints, multipliers: Floats, dtype: str, single_rounding: bool
) -> Ints:
    """Multiply by `multipliers` in TFLite's fixed-point format, a Q31 mantissa and an exponent."""
    fractions, powers = np.frexp(multipliers)
    mantissas = np.floor(fractions * 2**31 + 0.5).astype(np.int64)
    carries = mantissas >> 31
    mantissas, exponents = mantissas >> carries, powers + carries
    if single_rounding:
        return _shift_rounding(accumulators * mantissas, 31 - exponents)
    if dtype == "int16":
        return _shift_rounding(
            accumulators * np.minimum(_shift_rounding(mantissas, 16), 32767), 15 - exponents
        )
    products = _shift_rounding(accumulators * mantissas, 31 - np.maximum(exponents, 0))
    counts: Ints = np.sign(products) * _shift_rounding(np.abs(products), np.maximum(-exponents, 0))
    return counts


def _shift_rounding(values: Ints, shifts: Ints | int) -> Ints:
    """Shift right, rounding half up."""
    return (values + ((1 << shifts) >> 1)) >> shifts
