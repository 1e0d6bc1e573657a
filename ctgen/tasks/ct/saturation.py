"""The definition of CT saturation: each sample's error and class."""

import numpy as np

from ctgen.common.arrays import Array, Bools, Floats, Ints

CLASS_NAMES = ("none", "light", "heavy")
NONE, LIGHT, HEAVY = range(3)

LIGHT_ERROR = 0.10
"""The accuracy limit of class C and 10P CTs."""
HEAVY_ERROR = 0.50
HEALTHY_ERROR = 0.02
"""An event whose error stays below this is healthy: any flag in it is a false alarm."""
ONSET_ERROR = 0.15
"""Detection delay is measured from an event's first sample at this error."""
BORDERLINE_ERRORS = ((0.05, 0.15), (0.40, 0.60))


def compute_trailing_peak(current: Array, length: int) -> Floats:
    """The largest magnitude in each sample's last `length` samples, along the last axis."""
    peak: Floats = np.abs(current)
    covered = 1
    while covered < length:
        step = min(covered, length - covered)
        peak[..., step:] = np.maximum(peak[..., step:], peak[..., :-step])
        covered += step
    return peak


def compute_saturation_error(
    true: Floats, secondary: Floats, samples_per_cycle: int, rated_peak: float
) -> Floats:
    """The CT's error as a fraction of the last cycle's true peak, or of `rated_peak` if that is larger."""
    error: Floats = np.abs(true - secondary) / np.maximum(
        compute_trailing_peak(true, samples_per_cycle), rated_peak
    )
    return error


def classify_errors(error: Floats) -> Ints:
    return (error >= LIGHT_ERROR).astype(np.int8) + (error >= HEAVY_ERROR)


def is_clear_cut(error: Floats) -> Bools:
    clear: Bools = ~np.any([(error >= low) & (error <= high) for low, high in BORDERLINE_ERRORS], axis=0)
    return clear
