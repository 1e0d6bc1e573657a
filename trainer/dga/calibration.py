"""Confidence calibration by temperature scaling."""

import numpy as np
from scipy.optimize import minimize_scalar

from ctgen.common.arrays import Array, Bools, Floats
from ctgen.trainer.optimization.losses import CrossEntropy

_GAIN_BOUNDS = (0.05, 5.0)
_BIN_COUNT = 10


def fit_logit_gain(logits: Floats, targets: Array) -> float:
    """The factor on `logits` that maximizes the likelihood of `targets` (class sets or probabilities)."""
    outputs, expected = (np.ascontiguousarray(array.T, float) for array in (logits, targets))
    loss = CrossEntropy(coarse=True)
    solution = minimize_scalar(
        lambda gain: loss.compute_losses(gain * outputs, expected).mean(), bounds=_GAIN_BOUNDS
    )
    return float(solution.x)


def compute_calibration_error(confidence: Floats, correct: Bools) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, over ten equal bins."""
    bins = np.minimum((confidence * _BIN_COUNT).astype(int), _BIN_COUNT - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(correct))
