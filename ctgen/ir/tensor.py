"""Tensors and their number formats."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.ir.fixed_point import get_signed_range, saturate

type Shape = tuple[int, ...]
type ElementType = Literal["float64", "int16", "int32"]


@dataclass(frozen=True, eq=False)
class Quantization:
    """real = (integer - zero_point) x scale, with one scale and zero point per element."""

    scale: Floats
    zero_point: Floats

    @classmethod
    def from_scale(cls, scale: float, size: int) -> Self:
        return cls(np.full(size, scale), np.zeros(size))

    @property
    def is_per_element(self) -> bool:
        """False if one scale, with a zero point of 0, describes every element."""
        return bool(np.ptp(self.scale) or self.zero_point.any())

    def quantize(self, real: Array) -> Ints:
        """Rounds to int16 and saturates; NaN becomes the lower limit."""
        with np.errstate(over="ignore"):
            scaled = np.nan_to_num(real / self.scale + self.zero_point, nan=-np.inf)
        return saturate(np.rint(scaled), 16).astype(np.int16)

    def dequantize(self, integers: Array) -> Floats:
        real: Floats = (integers - self.zero_point) * self.scale
        return real


class ValueRange(NamedTuple):
    """Inclusive bounds of each element of an integer tensor."""

    lower: Ints
    upper: Ints

    @classmethod
    def from_bits(cls, bits: int, size: int) -> Self:
        return cls(*(np.full(size, limit) for limit in get_signed_range(bits)))

    @property
    def extent(self) -> tuple[int, int]:
        """The bounds of all elements together."""
        return int(self.lower.min()), int(self.upper.max())

    def fits_bits(self, bits: int) -> bool:
        minimum, maximum = get_signed_range(bits)
        return minimum <= self.extent[0] and self.extent[1] <= maximum


@dataclass(frozen=True, eq=False)
class Tensor:
    """The type of a value in a graph. `shape` is that of one channel, without batch or time axes."""

    shape: Shape
    element_type: ElementType
    quantization: Quantization | None = None
    """Present on an integer tensor that represents real values."""

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def encode(self, real: Array) -> Array:
        """Converts real values to this tensor's representation."""
        return real if self.quantization is None else self.quantization.quantize(real)

    def decode(self, values: Array) -> Array:
        return values if self.quantization is None else self.quantization.dequantize(values)
