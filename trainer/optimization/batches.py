"""Training data and its division into minibatches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctgen.common.arrays import Floats, Ints

_BATCHES_PER_GATHER = 16


class Batch(NamedTuple):
    """Each array has one row per sample."""

    inputs: Floats
    targets: Floats
    """The columns that the loss function reads."""

    def select_rows(self, rows: Ints) -> Batch:
        return Batch(self.inputs.take(rows, axis=0), self.targets.take(rows, axis=0))

    def split_batches(self, batch_size: int) -> Iterator[Batch]:
        inputs, targets = self
        for start in range(0, len(inputs), batch_size):
            yield Batch(inputs[start : start + batch_size], targets[start : start + batch_size])


def shuffle_batches(data: Batch, batch_size: int, rng: np.random.Generator) -> Iterator[Batch]:
    """Yields every sample once, in random order."""
    order = rng.permutation(len(data.inputs))
    gather_size = batch_size * _BATCHES_PER_GATHER
    for start in range(0, len(order), gather_size):
        yield from data.select_rows(order[start : start + gather_size]).split_batches(batch_size)
