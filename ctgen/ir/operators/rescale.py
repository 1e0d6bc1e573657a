"""A per-element offset and gain that maps int16 inputs of unequal ranges onto one narrower format."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ctgen.common.arrays import Array, Ints
from ctgen.ir.fixed_point import get_signed_range, saturate
from ctgen.ir.operator import IntegerOperator, Status
from ctgen.ir.tensor import ValueRange

MAX_GAIN = 32767


def get_gain_shift(bits: int) -> int:
    """The shift that leaves 8 fraction bits in the gain that maps 16 bits onto `bits` bits."""
    return 8 + 16 - bits


@dataclass(frozen=True, eq=False)
class Rescale(IntegerOperator):
    """output = (clamp(input) - offset) x gain >> shift, rounded; the clamp keeps it within `bits` bits."""

    name: ClassVar[str] = "rescale"

    offsets: Ints
    gains: Ints
    bits: int

    @property
    def shift(self) -> int:
        return get_gain_shift(self.bits)

    @cached_property
    def limits(self) -> tuple[Ints, Ints]:
        radius = (get_signed_range(self.bits)[1] << self.shift) // self.gains
        return saturate(self.offsets - radius, 16), saturate(self.offsets + radius, 16)

    @property
    def tables(self) -> dict[str, Array]:
        columns = (*self.limits, self.offsets, self.gains)
        return {"parameters": np.stack(columns, axis=1).astype(np.int16)}

    def run(self, *inputs: Array) -> Ints:
        centered = np.clip(inputs[0].astype(np.int64), *self.limits) - self.offsets
        output: Ints = (centered * self.gains + (1 << (self.shift - 1))) >> self.shift
        return output

    @property
    def sets_status(self) -> bool:
        return True

    def compute_status(self, output: Array, *inputs: Array) -> Ints:
        # A value at a limit counts, since the caller's conversion saturates at the ends of int16.
        lower, upper = self.limits
        return np.where(((inputs[0] <= lower) | (inputs[0] >= upper)).any(axis=-1), Status.CLIPPED, 0)

    def propagate_range(self, *ranges: ValueRange) -> ValueRange:
        if self.gains.min() < 1 or self.gains.max() > MAX_GAIN:
            raise OverflowError(f"a gain is outside 1 to {MAX_GAIN}")
        return ValueRange(*map(self.run, ranges[0]))
