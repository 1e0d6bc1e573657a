"""Concatenation of integer vectors."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ctgen.common.arrays import Array
from ctgen.ir.operator import IntegerOperator
from ctgen.ir.tensor import Shape, ValueRange


@dataclass(frozen=True)
class Concat(IntegerOperator):
    """Needs no code where the memory planner can store its inputs inside its output."""

    name: ClassVar[str] = "concat"

    def infer_shape(self, *shapes: Shape) -> Shape:
        return (sum(size for (size,) in shapes),)

    def run(self, *inputs: Array) -> Array:
        return np.concatenate(inputs, axis=-1)

    def propagate_range(self, *ranges: ValueRange) -> ValueRange:
        return ValueRange(*(np.concatenate(bounds) for bounds in zip(*ranges, strict=True)))
