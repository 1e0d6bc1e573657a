"""Chooses the number format of one dense layer's accumulators and outputs.

Every kernel shifts a whole layer by one constant. The rest of a scale goes where it costs no cycle: into
the next layer's weights for ReLU and linear neurons, and into the table for sigmoid and tanh.
"""

import math
from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.ir.activations import Activation, ActivationTable, build_direct_table, build_interpolated_table
from ctgen.ir.operators.dense import ACCUMULATOR_BITS, W8A8_BITS, WEIGHT_LIMIT, Arithmetic
from ctgen.ir.tensor import Quantization

SHIFTS = range(-20, 23)
"""A w8a16 row is shifted 8 bits further, and no shift may reach 32."""

INTERPOLATED_BITS, INTERPOLATED_ENTRIES, INTERPOLATED_LIMIT = 21, 256, 5.5
DIRECT_BITS, DIRECT_LIMIT = {"w8a16": 9, "w8a8": 10}, 3.0


@dataclass(frozen=True, eq=False)
class Scaling:
    accumulator_scales: Floats
    shift: int
    bits: int
    signed: bool
    output: Quantization
    activation_table: ActivationTable | None = None
    clamp_offset: int = 0
    """Added to the shifted accumulator, to move a ReLU's zero to the lower limit of a signed clamp."""


@dataclass(frozen=True)
class Precision:
    """How a dense layer's 32 accumulator bits are divided between range, activations and weights."""

    extra_bits: int = 0
    """Moved from the weights to the activations of w16a16 layers."""
    max_headroom: float = 2.0

    def get_headroom(self, bits: int) -> float:
        """The ratio of the representable range to the calibrated range, for values of `bits` bits."""
        return min(float(np.interp(bits, [8, 11, 13], [1.05, 1.5, 2.0])), self.max_headroom)

    def get_input_bits(self, weights: Floats, arithmetic: Arithmetic) -> int:
        """The widest inputs for which a layer's accumulators still leave its `weights` enough bits."""
        if arithmetic == "w8a8":
            return W8A8_BITS
        if arithmetic == "w16a16":
            return min(16, round((31 - math.log2(weights.shape[1])) / 2) + 2 + self.extra_bits)
        magnitudes = np.abs(weights)
        row_sum = max(1.0, WEIGHT_LIMIT[arithmetic] * magnitudes.sum(axis=1).max() / (magnitudes.max() or 1))
        return int(np.clip(ACCUMULATOR_BITS[arithmetic] - math.log2(row_sum), W8A8_BITS, 14))


def _compute_shift(output_scale: float, accumulator_scale: float) -> int:
    return min(math.floor(math.log2(output_scale / accumulator_scale)), SHIFTS[-1])


def scale_output_layer(activation: Activation, min_scales: Floats, scale: float, *, exact: bool) -> Scaling:
    """For linear or ReLU outputs of one scale. Unless `exact`, it may double to keep all weight bits."""
    min_scale = float(min_scales.max())
    shift = _compute_shift(scale, min_scale)
    if not exact and shift < SHIFTS[-1]:
        shift += 1
        scale = min_scale * 2.0**shift
    output, signed = Quantization.from_scale(scale, len(min_scales)), activation == "linear"
    return Scaling(output.scale / 2.0**shift, shift, 16 if signed else 15, signed, output)


def scale_each_neuron(
    activation: Activation,
    min_scales: Floats,
    magnitudes: Floats,
    bits: int,
    input_variance: float,
    accumulator_bits: int,
) -> Scaling:
    """For a linear or ReLU layer: one scale per neuron, at the shift that adds the least noise.

    `magnitudes` are the largest outputs to represent; `input_variance` is summed over the inputs.
    """
    offset = -(1 << (bits - 1)) if activation == "relu" else 0
    required_scales = magnitudes / ((1 << (bits - 1)) - 1 - offset)

    def get_accumulator_scales(shift: int) -> Floats:
        return np.maximum(min_scales, required_scales / 2.0**shift)

    # The accumulators need room for the offset.
    shift = min(
        range(min(SHIFTS.stop, accumulator_bits - bits) if offset else SHIFTS.stop),
        key=lambda shift: (get_accumulator_scales(shift) ** 2).sum() * (input_variance + 4**shift),
    )
    scales = get_accumulator_scales(shift)
    output = Quantization(scales * 2.0**shift, np.full(len(scales), float(offset)))
    return Scaling(scales, shift, bits, True, output, clamp_offset=offset)


def scale_table_layer(
    activation: Activation,
    min_scales: Floats,
    scale: float,
    center: float,
    arithmetic: Arithmetic,
    is_last: bool,
) -> Scaling:
    """For tanh, and sigmoid as (1 + tanh(x / 2)) / 2. An output of 0 represents `center`."""
    gain = 0.5 if activation == "sigmoid" else 1.0
    interpolated = is_last or arithmetic == "w16a16"
    bits, limit = (
        (INTERPOLATED_BITS, INTERPOLATED_LIMIT) if interpolated else (DIRECT_BITS[arithmetic], DIRECT_LIMIT)
    )
    input_scale, min_scale = limit / gain / (1 << (bits - 1)), float(min_scales.max())
    shift = _compute_shift(input_scale, min_scale)
    # 16-bit layers give up at most one weight bit to share one table; 8-bit layers get their own.
    if arithmetic != "w16a16" and shift < SHIFTS[-1]:
        shift += 1
        ratio = min_scale * 2.0**shift / input_scale
        input_scale, limit = input_scale * ratio, limit * ratio
    parameters = bits, limit, gain / scale, (1 - gain - center) / scale
    table = (
        build_interpolated_table(*parameters, INTERPOLATED_ENTRIES)
        if interpolated
        else build_direct_table(*parameters)
    )
    ones = np.ones(len(min_scales))
    output = Quantization(ones * scale, ones * -center / scale)
    return Scaling(ones * input_scale / 2.0**shift, shift, bits, True, output, table)
