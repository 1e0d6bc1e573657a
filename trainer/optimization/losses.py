"""Loss functions. A sample is a column, since numpy is much faster along the long axis."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Bools, Floats

# Smaller probabilities produce subnormal gradients, which are about 100 times slower to process.
_MIN_LOGIT = -30.0


class Loss(ABC):
    """`outputs` has shape (outputs, samples), and `targets` (target columns, samples)."""

    @abstractmethod
    def compute_losses(self, outputs: Floats, targets: Floats) -> Floats:
        """Returns the loss of each sample."""

    @abstractmethod
    def compute_gradient(self, outputs: Floats, targets: Floats, out: Floats) -> None:
        """Writes the derivative of each sample's loss with respect to each output to `out`."""

    def find_correct(self, outputs: Floats, targets: Floats) -> Bools | None:
        """Returns a mask of the correctly classified samples, or None for a regression loss."""
        return None


@dataclass(frozen=True)
class CrossEntropy(Loss):
    """Softmax cross-entropy. A target is each class's probability."""

    coarse: bool = False
    """Whether a target may instead be several ones, meaning "one of these classes"."""

    def compute_losses(self, outputs: Floats, targets: Floats) -> Floats:
        log_probabilities = outputs - outputs.max(axis=0)
        log_probabilities -= np.log(np.exp(np.maximum(log_probabilities, _MIN_LOGIT)).sum(axis=0))
        losses: Floats = -(log_probabilities * targets).sum(axis=0)
        if self.coarse:
            set_probability = (np.exp(np.maximum(log_probabilities, _MIN_LOGIT)) * targets).sum(axis=0)
            return np.where(_is_set(targets), -np.log(set_probability), losses)
        return losses

    def compute_gradient(self, outputs: Floats, targets: Floats, out: Floats) -> None:
        np.subtract(outputs, np.maximum.reduce(outputs), out)
        np.maximum(out, _MIN_LOGIT, out=out)
        np.exp(out, out)
        out /= np.add.reduce(out)
        if self.coarse:
            allowed = out * targets
            targets = np.where(_is_set(targets), allowed / np.add.reduce(allowed), targets)
        out -= targets

    def find_correct(self, outputs: Floats, targets: Floats) -> Bools:
        predicted_targets = targets[outputs.argmax(axis=0), np.arange(outputs.shape[1])]
        correct: Bools = predicted_targets == targets.max(axis=0)
        return correct


def _is_set(targets: Floats) -> Bools:
    is_set: Bools = np.add.reduce(targets) > 1.5
    return is_set


class SquaredError(Loss):
    """Summed over a sample's outputs."""

    def compute_losses(self, outputs: Floats, targets: Floats) -> Floats:
        losses: Floats = np.square(outputs - targets).sum(axis=0)
        return losses

    def compute_gradient(self, outputs: Floats, targets: Floats, out: Floats) -> None:
        np.subtract(outputs, targets, out)
        out += out
