"""Scaled conjugate gradient (Moller 1993, doi 10.1016/S0893-6080(05)80056-5)."""

import math
from collections.abc import Iterator

from ctgen.trainer.optimization.batches import Batch
from ctgen.trainer.optimization.objective import LossAccumulator, Objective

# Moller's 1e-4 is below the float32 rounding error of the gradient difference.
_PROBE_LENGTH = 2e-3
_INITIAL_DAMPING = 5e-7
_MAX_DAMPING = 1e20
_TOLERANCE = 1e-14


def iterate_conjugate_gradient(objective: Objective, data: Batch) -> Iterator[LossAccumulator]:
    """Yields after each iteration, with the best parameters so far in the network, until convergence."""
    parameters = objective.network.parameters
    point = parameters.astype(float)
    losses = LossAccumulator()
    penalty, gradient = objective.compute_full_gradient(data, losses)
    value, direction = losses.loss + penalty, -gradient
    damping, curvature, accepted = _INITIAL_DAMPING, 0.0, True
    while gradient @ gradient > _TOLERANCE and damping < _MAX_DAMPING:
        length_squared = float(direction @ direction)
        descent = -float(direction @ gradient)
        if accepted:
            probe = _PROBE_LENGTH / math.sqrt(length_squared)
            parameters[:] = point + probe * direction
            curvature = float(direction @ (objective.compute_full_gradient(data)[1] - gradient)) / probe
        if curvature + damping * length_squared <= 0:
            damping = -2 * curvature / length_squared
        damped = curvature + damping * length_squared
        trial, trial_losses = point + descent / damped * direction, LossAccumulator()
        parameters[:] = trial
        penalty, trial_gradient = objective.compute_full_gradient(data, trial_losses)
        reduction = value - trial_losses.loss - penalty
        reduction_ratio = 2 * damped * reduction / descent**2 if math.isfinite(reduction) else -1.0
        if accepted := reduction_ratio > 0:
            conjugacy = float(trial_gradient @ (trial_gradient - gradient)) / descent
            point, value, gradient, losses = trial, value - reduction, trial_gradient, trial_losses
            direction = conjugacy * direction - gradient
            if direction @ gradient >= 0:
                direction = -gradient
        if reduction_ratio >= 0.75:
            damping = max(damping / 4, _TOLERANCE)
        elif reduction_ratio < 0.25:
            damping += damped * (1 - max(reduction_ratio, -10.0)) / length_squared
        parameters[:] = point
        yield losses
