"""Weight rounding with error feedback: later columns compensate for the rounding error of earlier ones."""

import numpy as np

from ctgen.common.arrays import Floats, Ints

DAMPING = 0.02
"""Regularizes the input covariance, which bounds the error on inputs without the calibrated correlations."""


def compute_feedback_matrix(inputs: Floats) -> Floats:
    centered = inputs - inputs.mean(axis=0)
    covariance = centered.T @ centered / len(inputs)
    covariance += np.eye(len(covariance)) * (DAMPING * covariance.diagonal().mean() + 1)
    factor = np.linalg.cholesky(np.linalg.inv(covariance))
    feedback: Floats = factor / factor.diagonal()
    return feedback


def round_weights(weights: Floats, feedback: Floats, limit: int) -> Ints:
    rounded, errors = np.zeros(weights.shape), np.zeros(weights.shape)
    for column in range(weights.shape[1]):
        target = weights[:, column] - errors[:, :column] @ feedback[column, :column]
        rounded[:, column] = np.clip(np.rint(target), -limit, limit)
        errors[:, column] = target - rounded[:, column]
    return rounded.astype(np.int64)
