"""Minibatch updates of a flat parameter vector, in place."""

import math

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.trainer.optimization.config import OptimizerConfig

_FLUSH_INTERVAL = 64
_FLUSH_THRESHOLD = 1e-24


class Optimizer:
    """Adam, SGD with momentum or RMSprop. The moments are stored unscaled, which saves a pass over each."""

    def __init__(self, parameters: Floats, config: OptimizerConfig) -> None:
        self._parameters = parameters
        self._config = config
        self._first_moment, self._second_moment, self._update = (np.zeros_like(parameters) for _ in range(3))
        self._step_count = 0
        self._compute_update = {
            "adam": self._compute_adam_update,
            "sgdm": self._compute_sgdm_update,
            "rmsprop": self._compute_rmsprop_update,
        }[config.optimiser]

    def update_parameters(self, gradient: Floats, rate: float) -> None:
        self._step_count += 1
        if (limit := self._config.clip) and (norm := math.sqrt(gradient.dot(gradient))) > limit:
            gradient *= limit / norm
        self._compute_update(gradient, rate)
        self._parameters -= self._update
        if self._step_count % _FLUSH_INTERVAL == 0:
            # The weights and moments of a dead neuron decay to subnormal numbers, which are slow.
            self._parameters[np.abs(self._parameters) < math.sqrt(_FLUSH_THRESHOLD)] = 0
            for values in (self._first_moment, self._second_moment):
                values[np.abs(values) < _FLUSH_THRESHOLD] = 0

    def _compute_sgdm_update(self, gradient: Floats, rate: float) -> None:
        self._first_moment *= self._config.momentum
        self._first_moment += np.multiply(gradient, rate, self._update)
        self._update[:] = self._first_moment

    def _compute_rmsprop_update(self, gradient: Floats, rate: float) -> None:
        self._normalize_update(gradient, gradient, rate, 1 - self._config.square_decay)

    def _compute_adam_update(self, gradient: Floats, rate: float) -> None:
        momentum, decay = self._config.momentum, self._config.square_decay
        self._first_moment *= momentum
        self._first_moment += gradient
        first_moment_scale = (1 - momentum) / (1 - momentum**self._step_count)
        second_moment_scale = (1 - decay) / (1 - decay**self._step_count)
        self._normalize_update(self._first_moment, gradient, rate * first_moment_scale, second_moment_scale)

    def _normalize_update(
        self, direction: Floats, gradient: Floats, rate: float, second_moment_scale: float
    ) -> None:
        """Sets the update to rate x direction / (the gradient's RMS + epsilon)."""
        update, root = self._update, math.sqrt(second_moment_scale)
        self._second_moment *= self._config.square_decay
        self._second_moment += np.square(gradient, update)
        np.sqrt(self._second_moment, update)
        update += self._config.epsilon / root
        np.divide(direction, update, update)
        update *= rate / root
