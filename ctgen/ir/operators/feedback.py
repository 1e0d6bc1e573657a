"""Recurrent feedback: leaky averages of a network's outputs, kept as state and read back as its inputs.

The first `normalized_count` values are currents. The network sees them relative to a running peak, while
the state holds them in ADC counts, so that they follow every change of that peak.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ctgen.common.arrays import Array, Ints
from ctgen.common.errors import InputError
from ctgen.ir.fixed_point import clamp_values
from ctgen.ir.operator import IntegerOperator
from ctgen.ir.tensor import ElementType, Shape, ValueRange

UNIT_BITS = 12
"""A normalized value of 2^UNIT_BITS equals one peak."""
FINE_BITS = 4
"""Fraction bits of the ADC counts that `normalize_counts` takes."""
GAIN_BITS = 24
MAX_PEAK = 1 << 15
MAX_LEAK = 8

CONTROL_FIELDS = PEAK, GAIN, SIGNED_PEAK, RETAIN = range(4)
"""Indices in the int32 control tensor: a peak of 1 to MAX_PEAK counts; +-2^GAIN_BITS / peak, within 1%;
the peak with the gain's sign; and -1 to update the state or 0 to clear it."""


def normalize_counts(value: Ints, peak: Ints, gain: Ints) -> Ints:
    """Divides counts with FINE_BITS by the peak, clamped to two peaks so that the product fits 32 bits."""
    limit = peak << (FINE_BITS + 1)
    clamped: Ints = clamp_values(value, -limit, limit)
    return (clamped * gain) >> (GAIN_BITS + FINE_BITS - UNIT_BITS)


@dataclass(frozen=True)
class _Feedback(IntegerOperator):
    leaks: tuple[int, ...]
    """Each average has a time constant of 2^leak calls; the state holds 2^leak times the average."""
    normalized_count: int

    def infer_shape(self, *shapes: Shape) -> Shape:
        if shapes[:2] != ((len(self.leaks),), (len(CONTROL_FIELDS),)):
            raise InputError(f"{self.name} needs a state of {len(self.leaks)} values and a control tensor")
        return shapes[0]

    @cached_property
    def _shifts(self) -> Ints:
        return np.array(self.leaks, np.int32)


@dataclass(frozen=True)
class ReadFeedback(_Feedback):
    """Inputs: the state and the control tensor. Output: the averages, as network inputs."""

    name: ClassVar[str] = "read_feedback"

    def run(self, *inputs: Array) -> Ints:
        state, control = inputs
        averages, currents = state >> self._shifts, slice(self.normalized_count)
        averages[:, currents] = normalize_counts(
            averages[:, currents], control[:, PEAK, None], control[:, GAIN, None]
        )
        return averages

    def propagate_range(self, *ranges: ValueRange) -> ValueRange:
        # An average of int16 outputs is an int16, and a normalized one is within two peaks.
        return ValueRange.from_bits(16, len(self.leaks))


@dataclass(frozen=True)
class UpdateFeedback(_Feedback):
    """Inputs: the state, the control tensor and the network's outputs. Output: the next state."""

    name: ClassVar[str] = "update_feedback"
    output_type: ClassVar[ElementType] = "int32"

    first_output: int
    """The index of the first network output that is fed back."""

    def infer_shape(self, *shapes: Shape) -> Shape:
        if self.first_output < 0 or shapes[2] != (self.first_output + len(self.leaks),):
            raise InputError(f"{self.name} needs {self.first_output + len(self.leaks)} network outputs")
        return super().infer_shape(*shapes)

    def run(self, *inputs: Array) -> Ints:
        state, control, outputs = inputs
        samples, currents = outputs[:, self.first_output :].astype(np.int32), slice(self.normalized_count)
        samples[:, currents] = (samples[:, currents] * control[:, SIGNED_PEAK, None]) >> (
            UNIT_BITS - FINE_BITS
        )
        updated: Ints = (state + samples - (state >> self._shifts)) & control[:, RETAIN, None]
        return updated

    def propagate_range(self, *ranges: ValueRange) -> ValueRange:
        """From zero, the state stays within 2^leak times the range of its samples."""
        bounds = np.abs(ranges[2]).max(axis=0)[self.first_output :]
        bounds[: self.normalized_count] *= MAX_PEAK >> (UNIT_BITS - FINE_BITS)
        bounds = (bounds + 1) << np.array(self.leaks)
        return ValueRange(-bounds, bounds)
