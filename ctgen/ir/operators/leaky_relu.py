"""ReLU with a slope below zero."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.common.errors import InputError
from ctgen.ir.operator import ElementwiseOperator, IntegerOperator
from ctgen.ir.tensor import Quantization, ValueRange

SLOPE_BITS = 15


@dataclass(frozen=True)
class LeakyRelu(ElementwiseOperator):
    name: ClassVar[str] = "leaky_relu"

    slope: float

    def __post_init__(self) -> None:
        if not 0 <= self.slope <= 1:
            raise InputError(f"has a slope of {self.slope:g}; it may be 0 to 1")

    def run(self, *inputs: Array) -> Floats:
        return np.maximum(inputs[0], self.slope * inputs[0])

    def quantize(self, source: Quantization, limits: tuple[int, int]) -> tuple[IntegerOperator, Quantization]:
        corners = np.clip(np.rint(source.zero_point), *limits).astype(np.int64)
        # Where real 0 is outside the range, the function is linear within it and moves only the zero point.
        zero_point = corners - self.run(source.dequantize(corners)) / source.scale
        return IntegerLeakyRelu(corners, round(self.slope * 2**SLOPE_BITS)), Quantization(
            source.scale, zero_point
        )


@dataclass(frozen=True, eq=False)
class IntegerLeakyRelu(IntegerOperator):
    name: ClassVar[str] = "integer_leaky_relu"
    slope_bits: ClassVar[int] = SLOPE_BITS

    corners: Ints
    """For each element, the integer below which the slope applies."""
    slope: int

    @property
    def tables(self) -> dict[str, Array]:
        return {"corners": self.corners.astype(np.int16)}

    def run(self, *inputs: Array) -> Ints:
        values = inputs[0].astype(np.int64)
        below = np.minimum(values - self.corners, 0)
        output: Ints = values - below + ((below * self.slope + (1 << (SLOPE_BITS - 1))) >> SLOPE_BITS)
        return output

    def propagate_range(self, *ranges: ValueRange) -> ValueRange:
        if not 0 <= self.slope <= 1 << SLOPE_BITS:
            raise OverflowError("its slope is outside 0 to 1")
        return ValueRange(*map(self.run, ranges[0]))
