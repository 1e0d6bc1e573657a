"""Measures each output's error relative to that output's own range."""

import numpy as np

from ctgen.common.arrays import Array, Floats
from ctgen.ir.activations import BOUNDED_ACTIVATIONS
from ctgen.ir.operator import Operator
from ctgen.ir.operators.dense import Dense
from ctgen.ir.operators.softmax import Softmax

MIN_BOUNDED_RANGE = 0.01
"""For a probability or a tanh, so that a class that never occurs is not measured against a range near 0."""
MIN_RELATIVE_RANGE = 1e-5
"""Relative to the output's magnitude; below it, a float32 reference's own rounding dominates."""


def is_bounded(operator: Operator) -> bool:
    return isinstance(operator, Softmax) or (
        isinstance(operator, Dense) and operator.activation in BOUNDED_ACTIVATIONS
    )


def compute_output_ranges(expected: Array, *, bounded: bool) -> Floats:
    """The divisor of each output's error, from `expected` of shape (row_count, output_count)."""
    ranges, magnitudes = np.ptp(expected, axis=0), np.abs(expected).max(axis=0)
    if bounded:
        return np.maximum(ranges, MIN_BOUNDED_RANGE)
    # A constant output is measured against its value, and a constant 0 against the widest range.
    constant_ranges = np.where(magnitudes > 0, magnitudes, ranges.max() or 1.0)
    return np.where(ranges > 0, np.maximum(ranges, MIN_RELATIVE_RANGE * magnitudes), constant_ranges)
