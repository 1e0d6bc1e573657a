"""Chooses the integer format in which the caller passes a float graph's inputs."""

from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.ir.operator import IntegerOperator
from ctgen.ir.operators.conversion import Saturate
from ctgen.ir.operators.dense import Arithmetic
from ctgen.ir.operators.rescale import MAX_GAIN, Rescale, get_gain_shift
from ctgen.ir.tensor import Quantization
from ctgen.quantization.scaling import Precision

MAX_INPUT_BITS = 15
"""Under 16, so that an input that the caller saturated to int16 is outside the range and reported."""
MIN_RELATIVE_RADIUS = 2.0**-17
"""The smallest ratio of an input's radius to its center, which keeps its zero point within int32."""

type Step = tuple[IntegerOperator, Quantization]
"""An integer operator and the format of its output."""


@dataclass(frozen=True, eq=False)
class InputStage:
    quantization: Quantization
    """The format of the graph's input."""
    steps: tuple[Step, ...]
    """The operators that narrow it to `bits` bits."""
    bits: int


def round_for_caller(quantization: Quantization) -> Quantization:
    """Rounds to float32 scales and integer zero points, so that the header and the manifest agree."""
    scale = quantization.scale.astype(np.float32).astype(np.float64)
    return Quantization(scale, np.rint(quantization.zero_point * quantization.scale / scale) + 0.0)


def _get_calibrated_limit(bits: int, precision: Precision) -> float:
    return ((1 << (bits - 1)) - 1) / precision.get_headroom(bits)


def build_per_element_stage(
    rows: Floats, weights: Floats, arithmetic: Arithmetic, precision: Precision
) -> InputStage:
    """Gives each input its own scale and zero point. `weights` are the first layer's."""
    center = (rows.max(axis=0) + rows.min(axis=0)) / 2
    radius = np.maximum(np.ptp(rows, axis=0) / 2, MIN_RELATIVE_RADIUS * np.abs(center))
    radius[radius < 1e-30] = 1
    bits = min(MAX_INPUT_BITS, precision.get_input_bits(weights * radius, arithmetic))
    scale = radius / _get_calibrated_limit(bits, precision)
    quantization = round_for_caller(Quantization(scale, -center / scale))
    return InputStage(quantization, ((Saturate(bits, monitored=True), quantization),), bits)


def build_shared_stage(
    rows: Floats, weights: Floats, arithmetic: Arithmetic, precision: Precision
) -> InputStage:
    """Gives all inputs one scale; where their ranges differ enough, a Rescale operator equalizes them."""
    bits = min(MAX_INPUT_BITS, precision.get_input_bits(weights, arithmetic))
    magnitude, limit = float(np.abs(rows).max()) or 1.0, _get_calibrated_limit(bits, precision)
    direct, widened = (
        round_for_caller(Quantization.from_scale(magnitude / maximum, rows.shape[1]))
        for maximum in (limit, _get_calibrated_limit(16, precision))
    )
    integers, unit_gain = widened.quantize(rows).astype(np.int64), 1 << get_gain_shift(bits)
    offsets = (integers.max(axis=0) + integers.min(axis=0)) // 2
    gains = np.clip(unit_gain * limit // np.abs(integers - offsets).max(axis=0).clip(1), 1, MAX_GAIN)
    rescaled = Quantization(widened.scale * unit_gain / gains, -offsets * gains / unit_gain)
    # Rescaling costs cycles, so it must divide the rounding noise at the first layer by this factor.
    min_improvement = 1.7 if bits <= 8 else 4.0
    if np.linalg.norm(weights * direct.scale) <= min_improvement * np.linalg.norm(weights * rescaled.scale):
        return InputStage(direct, ((Saturate(bits, monitored=True), direct),), bits)
    rescale = Rescale(offsets, gains.astype(np.int64), bits)
    return InputStage(widened, ((rescale, rescaled), (Saturate(bits), rescaled)), bits)
