"""The sparse autoencoder's penalty on a layer's mean activations."""

from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.common.errors import InputError
from ctgen.ir.activations import Activation

_EPSILON = 1e-4
"""Keeps the divergence finite for a neuron that is never, or always, active."""


@dataclass(frozen=True)
class Sparsity:
    proportion: float = 0.1
    weight: float = 4.0

    def __post_init__(self) -> None:
        if not (0 < self.proportion < 1 and 0 <= self.weight < np.inf):
            raise InputError("the sparsity must be between 0 and 1, and its weight 0 or more")

    def compute_penalty(self, means: Floats, activation: Activation) -> tuple[float, Floats]:
        """The weighted KL divergence from `proportion`, and its derivative by each neuron's mean."""
        target = self.proportion
        if activation == "linear":
            raise InputError("a layer with no activation cannot be sparse; choose relu, sigmoid or tanh")
        if activation == "relu":
            # A ReLU has no upper bound, so its mean is read as a Poisson rate, not a probability.
            rate = means + _EPSILON
            divergence = target * np.log(target / rate) - target + rate
            gradient = 1 - target / rate
        else:
            gain = (0.5 if activation == "tanh" else 1.0) * (1 - 2 * _EPSILON)
            probability = 1 - _EPSILON - gain * (1 - means)
            divergence = target * np.log(target / probability)
            divergence += (1 - target) * np.log((1 - target) / (1 - probability))
            gradient = gain * ((1 - target) / (1 - probability) - target / probability)
        return self.weight * float(divergence.sum()), self.weight * gradient
