"""The boundary between a task's fixed-point tensors and its float layers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.ir.fixed_point import get_signed_range, saturate
from ctgen.ir.operator import FloatOperator, IntegerOperator, Status
from ctgen.ir.tensor import ElementType, ValueRange


@dataclass(frozen=True)
class Dequantize(FloatOperator):
    """Saturates integers to `bits` bits and multiplies them by `scale`."""

    name: ClassVar[str] = "dequantize"

    scale: float
    bits: int

    def run(self, *inputs: Array) -> Floats:
        return saturate(inputs[0], self.bits) * self.scale


@dataclass(frozen=True)
class Quantize(FloatOperator):
    """Rounds real values to int16 in steps of `scale`, saturating."""

    name: ClassVar[str] = "quantize"
    output_type: ClassVar[ElementType] = "int16"

    scale: float

    def run(self, *inputs: Array) -> Ints:
        return saturate(np.rint(inputs[0] / self.scale), 16).astype(np.int16)


@dataclass(frozen=True)
class Saturate(IntegerOperator):
    """Clamps to `bits` bits. One starts every dense chain, so the range proof need not trust its source."""

    name: ClassVar[str] = "saturate"

    bits: int
    monitored: bool = False
    """Whether a clamped value sets Status.CLIPPED."""

    @property
    def limits(self) -> tuple[int, int]:
        return get_signed_range(self.bits)

    def run(self, *inputs: Array) -> Ints:
        return saturate(inputs[0], self.bits)

    @property
    def sets_status(self) -> bool:
        return self.monitored

    def compute_status(self, output: Array, *inputs: Array) -> Ints:
        return np.where((output != inputs[0]).any(axis=-1), Status.CLIPPED, 0)

    def propagate_range(self, *ranges: ValueRange) -> ValueRange:
        return ValueRange(*map(self.run, ranges[0]))
