"""The activations that a dense layer can fuse, in float and as integer lookup tables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ctgen.common.arrays import Floats, Ints

Activation = Literal["linear", "relu", "sigmoid", "tanh"]

ACTIVATIONS: dict[Activation, Callable[[Floats], Floats]] = {
    "linear": lambda values: values,
    "relu": lambda values: np.maximum(values, 0),
    "sigmoid": lambda values: 0.5 + 0.5 * np.tanh(0.5 * values),
    "tanh": np.tanh,
}
BOUNDED_ACTIVATIONS = ("sigmoid", "tanh")
SLOPE_BITS = 16


@dataclass(frozen=True, eq=False)
class ActivationTable:
    """Maps a signed integer of `bits` bits, whose upper bits index an entry, to a 16-bit value."""

    bits: int
    values: Ints
    slopes: Ints | None = None
    """If present, each entry is a line segment: value + (slope x input >> SLOPE_BITS)."""

    @property
    def fraction_bits(self) -> int:
        return self.bits - (len(self.values).bit_length() - 1)

    @property
    def segment_endpoints(self) -> Ints:
        """The first input of every entry, then the last; the output is monotonic between each pair."""
        step, half = 1 << self.fraction_bits, 1 << (self.bits - 1)
        starts = np.arange(-half, half, step)
        return np.concatenate([starts, starts + step - 1])

    def __call__(self, inputs: Ints) -> Ints:
        index = (inputs >> self.fraction_bits) + len(self.values) // 2
        values: Ints = self.values[index].astype(np.int64)
        if self.slopes is None:
            return values
        values += (self.slopes[index].astype(np.int64) * inputs) >> SLOPE_BITS
        return values


def build_direct_table(bits: int, limit: float, amplitude: float, offset: float) -> ActivationTable:
    """offset + amplitude x tanh(x) for x within +-`limit`, with one entry per input value."""
    half = 1 << (bits - 1)
    values = offset + amplitude * np.tanh(np.arange(-half, half) * limit / half)
    return ActivationTable(bits, np.rint(values).astype(np.int64))


def build_interpolated_table(
    bits: int, limit: float, amplitude: float, offset: float, entry_count: int
) -> ActivationTable:
    """The same function in `entry_count` line segments, each offset to halve its maximum error."""
    half = 1 << (bits - 1)
    knots = np.linspace(-half, half, 2 * entry_count + 1)
    exact = offset + amplitude * np.tanh(knots * limit / half)
    slopes = np.rint(np.diff(exact[::2]) / np.diff(knots[::2]) * (1 << SLOPE_BITS))
    midpoints = (exact[:-1:2] + 2 * exact[1::2] + exact[2::2]) / 4
    # Adding 0.5 turns the flooring shift into rounding.
    values = np.rint(midpoints - slopes * knots[1::2] / (1 << SLOPE_BITS) + 0.5 * (slopes != 0))
    return ActivationTable(bits, values.astype(np.int64), slopes.astype(np.int64))
