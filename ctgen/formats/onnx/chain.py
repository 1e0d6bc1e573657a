"""A tensor that depends on the graph's input, as the operators that compute it."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ctgen.common.arrays import Array, Floats
from ctgen.common.errors import InputError
from ctgen.ir.activations import Activation
from ctgen.ir.limits import check_widths, get_widths
from ctgen.ir.operator import ElementwiseOperator
from ctgen.ir.operators.dense import Dense


class BatchMixingError(InputError):
    """An operator makes one sample's result depend on the rest of its batch."""

    def __init__(self, message: str = "mixes the samples of a batch; they must be independent") -> None:
        super().__init__(message)


@dataclass(frozen=True, eq=False)
class Chain:
    """`layers`, then either `scale` x value + `offset` or a softmax.

    In row-major order the tensor holds `batch_size` consecutive samples of `width` values, whatever
    its `shape`. Every operator keeps that invariant or raises InputError.
    """

    shape: tuple[int, ...]
    batch_size: int
    dtype: np.dtype[Any]
    layers: tuple[Dense | ElementwiseOperator, ...] = ()
    scale: Floats | float = 1.0
    offset: Floats | float = 0.0
    softmax: bool = False

    @property
    def width(self) -> int:
        return math.prod(self.shape) // self.batch_size

    def broadcast_constant(self, constant: Array) -> Floats:
        """Return the `width` values that broadcasting `constant` gives each sample."""
        shape = np.broadcast_shapes(self.shape, constant.shape)
        if math.prod(shape) != math.prod(self.shape):
            raise InputError(f"broadcasts the network's values from {list(self.shape)} to {list(shape)}")
        while constant.shape[:1] == (1,):
            constant = constant[0]
        period = np.broadcast_to(constant, shape[len(shape) - constant.ndim :])
        if self.width % period.size:
            raise BatchMixingError("applies different constants to the samples of a batch")
        return np.tile(period.astype(np.float64).ravel(), self.width // period.size)

    def check_reduction(self, axis: int, flatten: bool = False) -> None:
        """Require that `axis`, with all later axes if `flatten`, spans exactly one sample."""
        span = math.prod(self.shape[axis:])
        size = span if flatten else self.shape[axis]
        if not -len(self.shape) <= axis < len(self.shape) or not size == span == self.width:
            error = BatchMixingError if span > self.width else InputError
            raise error(f"axis {axis} of shape {list(self.shape)} must span all the values of one sample")

    def apply_affine(self, scale: Floats | float, offset: Floats | float) -> Self:
        self._check_no_softmax()
        if last := self.get_last_dense("linear"):
            folded = Dense((last.weights.T * scale).T, last.bias * scale + offset, "linear")
            return replace(self, layers=(*self.layers[:-1], folded))
        return replace(self, scale=self.scale * scale, offset=self.offset * scale + offset)

    def apply_matrix(self, matrix: Array) -> Self:
        """`matrix` has shape (width, output_count), or (width,), which removes the last axis."""
        self._check_no_softmax()
        if matrix.ndim not in (1, 2) or not matrix.shape[:1] == self.shape[-1:] == (self.width,):
            raise InputError(f"is no dense layer: it multiplies {list(self.shape)} by {list(matrix.shape)}")
        weights = np.atleast_2d(matrix.T).astype(np.float64)
        layer = Dense(weights * self.scale, (weights * self.offset).sum(axis=1), "linear")
        check_widths(get_widths([dense for dense in (*self.layers, layer) if isinstance(dense, Dense)]))
        shape = (*self.shape[:-1], *matrix.shape[1:])
        return replace(self, shape=shape, layers=(*self.layers, layer), scale=1.0, offset=0.0)

    def apply_activation(self, activation: Activation) -> Self:
        self._check_no_softmax()
        if last := self.get_last_dense("linear"):
            return replace(self, layers=(*self.layers[:-1], replace(last, activation=activation)))
        return self._append_diagonal_layer().apply_activation(activation)

    def apply_elementwise(self, operator: ElementwiseOperator) -> Self:
        self._check_no_softmax()
        folded = self.fold_affine()
        return replace(folded, layers=(*folded.layers, operator))

    def get_last_dense(self, activation: Activation) -> Dense | None:
        """Return the last operator if it is a dense layer with `activation`."""
        last = self.layers[-1] if self.layers else None
        return last if isinstance(last, Dense) and last.activation == activation else None

    def fold_affine(self) -> Self:
        """Move any pending `scale` and `offset` into a layer."""
        return self if self.has_affine(1, 0) else self._append_diagonal_layer()

    def has_affine(self, scale: float, offset: float) -> bool:
        return bool(np.all(self.scale == scale) and np.all(self.offset == offset))

    def _append_diagonal_layer(self) -> Self:
        check_widths([self.width, self.width])
        flattened = replace(self, shape=(self.batch_size, self.width))
        return replace(flattened.apply_matrix(np.eye(self.width)), shape=self.shape)

    def _check_no_softmax(self) -> None:
        if self.softmax:
            raise InputError("comes after the softmax, which must be last")
