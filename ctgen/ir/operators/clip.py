"""Clamps real values to an interval, as ReLU6 and hard tanh do."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.common.errors import InputError
from ctgen.ir.operator import ElementwiseOperator, IntegerOperator
from ctgen.ir.tensor import Quantization, ValueRange

FLOAT32_MAX = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Clip(ElementwiseOperator):
    name: ClassVar[str] = "clip"

    minimum: float
    maximum: float

    def __post_init__(self) -> None:
        if not self.minimum <= self.maximum:
            raise InputError(f"has a minimum of {self.minimum:g}, over its maximum of {self.maximum:g}")
        # JSON has no infinity.
        object.__setattr__(self, "minimum", max(self.minimum, -FLOAT32_MAX))
        object.__setattr__(self, "maximum", min(self.maximum, FLOAT32_MAX))

    def run(self, *inputs: Array) -> Floats:
        return np.clip(inputs[0], self.minimum, self.maximum)

    def quantize(self, source: Quantization, limits: tuple[int, int]) -> tuple[IntegerOperator, Quantization]:
        lower, upper = (
            np.clip(source.quantize(np.array(limit)), *limits).astype(np.int64)
            for limit in (self.minimum, self.maximum)
        )
        # Where the whole range is beyond a limit, the output is constant and its zero point carries it.
        constant_zero_point = lower - self.run(source.dequantize(lower)) / source.scale
        return IntegerClip(lower, upper), Quantization(
            source.scale, np.where(lower == upper, constant_zero_point, source.zero_point)
        )


@dataclass(frozen=True, eq=False)
class IntegerClip(IntegerOperator):
    name: ClassVar[str] = "integer_clip"

    lower: Ints
    upper: Ints

    @property
    def tables(self) -> dict[str, Array]:
        return {"limits": np.stack([self.lower, self.upper], axis=1).astype(np.int16)}

    def run(self, *inputs: Array) -> Ints:
        return np.clip(inputs[0], self.lower, self.upper)

    def propagate_range(self, *ranges: ValueRange) -> ValueRange:
        return ValueRange(*map(self.run, ranges[0]))
