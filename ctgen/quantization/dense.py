"""Quantizes one dense layer."""

from dataclasses import dataclass, replace

import numpy as np

from ctgen.common.arrays import Floats, Ints
from ctgen.ir.activations import BOUNDED_ACTIVATIONS
from ctgen.ir.operators.dense import (
    ACCUMULATOR_BITS,
    W8A8_GROUP_LIMIT,
    WEIGHT_LIMIT,
    Arithmetic,
    Dense,
    IntegerDense,
    split_w8a8_groups,
)
from ctgen.ir.tensor import Quantization, ValueRange
from ctgen.quantization.rounding import compute_feedback_matrix, round_weights
from ctgen.quantization.scaling import (
    SHIFTS,
    Scaling,
    scale_each_neuron,
    scale_output_layer,
    scale_table_layer,
)

MAX_ATTEMPTS = 40
BOUNDED_OUTPUT_SCALE = 1 / 32000
"""For a final sigmoid or tanh: nearly all 16 bits, with room for the table's overshoot."""
BOUND_MARGIN = 1.02
"""Widens a float interval bound, so that it also holds for the rounded weights."""
MIN_RELATIVE_RADIUS = 2.0**-14
"""The smallest ratio of an output's radius to its center, which keeps its zero point within int32."""


@dataclass(frozen=True, eq=False)
class Signal:
    """A tensor's values on the calibration rows, in the float graph and in the integer graph."""

    real: Floats
    integers: Ints
    quantization: Quantization
    value_range: ValueRange
    """Holds for every possible input."""
    limits: tuple[int, int]
    """The range of the tensor's format, for which its consumer's accumulators are sized."""

    @property
    def real_bounds(self) -> tuple[Floats, Floats]:
        lower, upper = map(self.quantization.dequantize, self.value_range)
        return lower, upper


@dataclass(frozen=True, kw_only=True)
class OutputFormat:
    """What the consumer of a layer's output requires. With no consumer, the layer chooses a scale."""

    headroom: float = 1.0
    hidden_bits: int | None = None
    """The consumer is a dense layer with inputs of this width."""
    fixed_scale: float | None = None
    per_element: bool = False
    """Each output of a last layer gets its own scale and zero point."""
    centered: bool = False
    """A hidden neuron whose range excludes 0 does not spend its bits on the gap."""
    bounded: bool = False
    """The range covers the interval bounds, and not only the calibration rows with headroom."""


def quantize_dense(
    dense: Dense, arithmetic: Arithmetic, source: Signal, output_format: OutputFormat
) -> tuple[IntegerDense, Quantization]:
    """Raises OverflowError if no scale keeps the accumulators within their bits."""
    center, unit = _choose_normalization(dense, source, output_format)
    dense = replace(dense, weights=dense.weights / unit[:, None], bias=(dense.bias - center) / unit)
    scale, zero_point = source.quantization.scale, source.quantization.zero_point
    weights, bias = dense.weights * scale, dense.bias + dense.weights @ (-zero_point * scale)
    magnitudes = _estimate_magnitudes(dense, weights, source, output_format)
    feedback = compute_feedback_matrix(source.integers.astype(np.float64))
    mean_input, input_variance = source.integers.mean(axis=0), float(source.integers.var(axis=0).sum())
    min_scales = _compute_min_scales(weights, bias, arithmetic, source.limits)
    for _ in range(MAX_ATTEMPTS):
        scaling = _choose_scaling(dense, arithmetic, min_scales, magnitudes, input_variance, output_format)
        if scaling.shift not in SHIFTS:
            break
        scaled = weights / scaling.accumulator_scales[:, None]
        rounded = round_weights(scaled, feedback, WEIGHT_LIMIT[arithmetic])
        scaled_bias = bias / scaling.accumulator_scales + (scaled - rounded) @ mean_input
        scaled_bias += scaling.clamp_offset * 2.0**scaling.shift
        # Half an output step turns the flooring shift into rounding.
        scaled_bias += (1 << max(scaling.shift, 0)) // 2
        layer = IntegerDense(
            rounded,
            np.rint(scaled_bias).astype(np.int64),
            arithmetic,
            scaling.shift,
            scaling.bits,
            scaling.signed,
            scaling.activation_table,
        )
        overflows = layer.find_overflowing_rows(source.limits)
        if not overflows.any():
            output_scale = scaling.output.scale * unit
            return layer, Quantization(output_scale, scaling.output.zero_point - center / output_scale)
        # Rounding, or an offset in the bias, took these rows just over a limit.
        min_scales = np.where(overflows, scaling.accumulator_scales * 1.03, min_scales)
    raise OverflowError


def _choose_normalization(dense: Dense, source: Signal, output_format: OutputFormat) -> tuple[Floats, Floats]:
    """Returns (center, unit) for each output: the integer layer computes (output - center) / unit."""
    center: Floats = np.zeros(dense.output_count)
    unit: Floats = np.ones(dense.output_count)
    if dense.activation in BOUNDED_ACTIVATIONS or not (output_format.per_element or output_format.centered):
        return center, unit
    linear = replace(dense, activation="linear").run(source.real)
    midpoint, radius = (linear.max(axis=0) + linear.min(axis=0)) / 2, np.ptp(linear, axis=0) / 2
    if dense.activation == "relu":
        # Subtracting a proved lower bound never moves a value across the ReLU's zero.
        center = dense.bound_outputs(*source.real_bounds)[0]
    else:
        center = np.where(output_format.per_element | (np.abs(midpoint) > 2 * radius), midpoint, 0)
    if output_format.per_element:
        magnitudes = np.abs(dense.run(source.real) - center).max(axis=0)
        unit = np.maximum(np.where(magnitudes > 0, magnitudes, radius), MIN_RELATIVE_RADIUS * np.abs(center))
        unit[unit == 0] = 1
    return center, unit


def _estimate_magnitudes(
    dense: Dense, weights: Floats, source: Signal, output_format: OutputFormat
) -> Floats:
    """The largest magnitude that each output must represent; `weights` apply to the integer inputs."""
    if output_format.bounded:
        bounds: Floats = BOUND_MARGIN * np.abs(dense.bound_outputs(*source.real_bounds)).max(axis=0)
        return bounds
    magnitudes: Floats = np.abs(dense.run(source.real)).max(axis=0)
    if output_format.hidden_bits is None:
        return magnitudes * output_format.headroom
    # A neuron that calibration rarely activated gets half the median range per unit of weight norm.
    norms = np.linalg.norm(weights, axis=1)
    floors = 0.5 * norms * np.median(magnitudes / np.maximum(norms, 1e-30))
    widened: Floats = np.maximum(magnitudes, floors) * output_format.headroom
    return widened


def _compute_min_scales(
    weights: Floats, bias: Floats, arithmetic: Arithmetic, limits: tuple[int, int]
) -> Floats:
    """The smallest accumulator scale at which each row cannot overflow."""
    magnitudes = np.abs(weights)
    max_accumulators = magnitudes.sum(axis=1) * max(-limits[0], limits[1]) + np.abs(bias)
    scales: Floats = np.maximum(
        magnitudes.max(axis=1) / WEIGHT_LIMIT[arithmetic],
        max_accumulators / 2 ** (ACCUMULATOR_BITS[arithmetic] - 1),
    )
    if arithmetic == "w8a8":
        scales = np.maximum(scales, split_w8a8_groups(magnitudes).sum(axis=2).max(axis=1) / W8A8_GROUP_LIMIT)
    return scales.clip(scales.max() * 1e-6 + 1e-30)


def _choose_scaling(
    dense: Dense,
    arithmetic: Arithmetic,
    min_scales: Floats,
    magnitudes: Floats,
    input_variance: float,
    output_format: OutputFormat,
) -> Scaling:
    activation, bits, fixed_scale = dense.activation, output_format.hidden_bits, output_format.fixed_scale
    if activation in BOUNDED_ACTIVATIONS:
        if bits is None:
            scale = fixed_scale or BOUNDED_OUTPUT_SCALE
            return scale_table_layer(activation, min_scales, scale, 0, arithmetic, is_last=True)
        # Centered on zero, a sigmoid uses the sign bit too. One step is left for the table's overshoot.
        center = 0.5 if activation == "sigmoid" else 0.0
        scale = (1 - center) / ((1 << (bits - 1)) - 2)
        return scale_table_layer(activation, min_scales, scale, center, arithmetic, is_last=False)
    if bits is None and not output_format.per_element:
        scale = fixed_scale or (float(magnitudes.max()) or 1.0) / 32767
        return scale_output_layer(activation, min_scales, scale, exact=fixed_scale is not None)
    accumulator_bits = ACCUMULATOR_BITS[arithmetic]
    return scale_each_neuron(activation, min_scales, magnitudes, bits or 16, input_variance, accumulator_bits)
