"""Softmax over the last axis."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.ir.fixed_point import PROBABILITY_ONE, compute_softmax
from ctgen.ir.operator import FloatOperator, IntegerOperator, Status
from ctgen.ir.operators.dense import Dense
from ctgen.ir.tensor import ValueRange


def center_logits(layer: Dense) -> Dense:
    """Subtracts the mean of a linear layer's outputs: softmax ignores it, and their range shrinks."""
    return Dense(layer.weights - layer.weights.mean(axis=0), layer.bias - layer.bias.mean(), "linear")


@dataclass(frozen=True)
class Softmax(FloatOperator):
    name: ClassVar[str] = "softmax"

    def run(self, *inputs: Array) -> Floats:
        exponentials = np.exp(inputs[0] - inputs[0].max(axis=-1, keepdims=True))
        probabilities: Floats = exponentials / exponentials.sum(axis=-1, keepdims=True)
        return probabilities

    def describe(self) -> str:
        return "softmax"


@dataclass(frozen=True)
class IntegerSoftmax(IntegerOperator):
    """Probabilities of 0 to PROBABILITY_ONE from int16 logits with `fraction_bits` fraction bits."""

    name: ClassVar[str] = "integer_softmax"
    max_negligible: ClassVar[int] = 4
    """A saturated logit is harmless while its probability is within this many steps of 0 or 1."""

    fraction_bits: int

    def run(self, *inputs: Array) -> Ints:
        return compute_softmax(inputs[0], self.fraction_bits)

    @property
    def sets_status(self) -> bool:
        return True

    def compute_status(self, output: Array, *inputs: Array) -> Ints:
        too_high = (inputs[0] == -32768) & (output > self.max_negligible)
        too_low = (inputs[0] == 32767) & (output < PROBABILITY_ONE - self.max_negligible)
        return np.where((too_high | too_low).any(axis=-1), Status.SATURATED, 0)

    def propagate_range(self, *ranges: ValueRange) -> ValueRange:
        size = len(ranges[0].lower)
        return ValueRange(np.zeros(size, np.int64), np.full(size, PROBABILITY_ONE))
