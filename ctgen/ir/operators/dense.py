"""The fully connected layer, with a fused activation."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from ctgen.common.arrays import Array, Bools, Floats, Ints, pad_to_multiple
from ctgen.common.errors import InputError
from ctgen.ir.activations import ACTIVATIONS, Activation, ActivationTable
from ctgen.ir.fixed_point import clamp_values, get_signed_range
from ctgen.ir.operator import FloatOperator, IntegerOperator, Operator, Status
from ctgen.ir.tensor import Shape, ValueRange

Arithmetic = Literal["w16a16", "w8a16", "w8a8"]
"""The bits of the weights and of the activations.

w8a16 keeps accumulators within 24 bits, so that two rows can share one multiplication.
w8a8 packs two weights and two activations per word, so that one multiplication gives two products.
"""
Monitor = Literal["none", "upper", "both"]
"""The clamp limits at which an output sets Status.SATURATED."""

WEIGHT_LIMIT: dict[Arithmetic, int] = {"w16a16": 32767, "w8a16": 127, "w8a8": 127}
ACCUMULATOR_BITS: dict[Arithmetic, int] = {"w16a16": 32, "w8a16": 24, "w8a8": 32}
W8A8_BITS = 8
W8A8_GROUP_SIZE = 4
"""Products that w8a8 adds in the upper half of a word before it widens them."""
W8A8_GROUP_LIMIT = 255
"""The maximum sum of weight magnitudes in a group for which that half cannot overflow."""


def split_w8a8_groups(values: Array) -> Array:
    return pad_to_multiple(values, W8A8_GROUP_SIZE).reshape(len(values), -1, W8A8_GROUP_SIZE)


@dataclass(frozen=True, eq=False)
class _DenseBase(Operator):
    weights: Array
    """Shape (output_count, input_count)."""
    bias: Array

    @property
    def input_count(self) -> int:
        return int(self.weights.shape[1])

    @property
    def output_count(self) -> int:
        return int(self.weights.shape[0])

    @property
    def mac_count(self) -> int:
        return self.weights.size

    def infer_shape(self, *shapes: Shape) -> Shape:
        if self.weights.ndim != 2 or self.bias.shape != self.weights.shape[:1]:
            raise InputError(f"weights of shape {self.weights.shape} do not fit a bias of {self.bias.shape}")
        if shapes != ((self.input_count,),):
            raise InputError(f"a layer with {self.input_count} inputs is given a tensor of shape {shapes[0]}")
        return (self.output_count,)

    def _bound_accumulators(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        positive, negative = np.maximum(self.weights, 0), np.minimum(self.weights, 0)
        return (
            self.bias + positive @ lower + negative @ upper,
            self.bias + positive @ upper + negative @ lower,
        )


@dataclass(frozen=True, eq=False)
class Dense(_DenseBase, FloatOperator):
    """output = activation(weights . input + bias)."""

    name: ClassVar[str] = "dense"

    activation: Activation

    def run(self, *inputs: Array) -> Floats:
        return ACTIVATIONS[self.activation](inputs[0] @ self.weights.T + self.bias)

    def bound_outputs(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Interval bounds of the outputs for inputs between `lower` and `upper`."""
        minimum, maximum = self._bound_accumulators(lower, upper)
        return ACTIVATIONS[self.activation](minimum), ACTIVATIONS[self.activation](maximum)

    def describe(self) -> str:
        return f"{self.output_count} {self.activation}"


@dataclass(frozen=True, eq=False)
class IntegerDense(_DenseBase, IntegerOperator):
    """output = activation_table(clamp((weights . input + bias) >> shift)); a negative shift goes left."""

    name: ClassVar[str] = "integer_dense"

    arithmetic: Arithmetic
    shift: int
    bits: int
    """The width of the clamp."""
    signed: bool
    activation_table: ActivationTable | None = None
    monitor: Monitor = "none"

    @property
    def weight_bits(self) -> int:
        return WEIGHT_LIMIT[self.arithmetic].bit_length() + 1

    @property
    def clamp(self) -> tuple[int, int]:
        return get_signed_range(self.bits) if self.signed else (0, (1 << self.bits) - 1)

    @property
    def unsaturated_range(self) -> tuple[int, int] | None:
        """The lowest and highest output that leave Status.SATURATED clear; None if not monitored."""
        minimum, maximum = self.clamp
        return None if self.monitor == "none" else (minimum + (self.monitor == "both"), maximum - 1)

    @property
    def output_limits(self) -> tuple[int, int]:
        """The range of the output format, whatever the inputs."""
        if self.activation_table is None:
            return self.clamp
        values = self.activation_table(self.activation_table.segment_endpoints)
        return int(values.min()), int(values.max())

    def run(self, *inputs: Array) -> Ints:
        # float64 holds these accumulators exactly, and BLAS is far faster than integer matmul.
        products = inputs[0].astype(np.float64) @ self._float_weights
        accumulators = products.astype(np.int64) + self.bias
        if self.arithmetic == "w8a8":
            accumulators -= self._count_borrows(inputs[0])
        clamped: Ints = clamp_values(self._apply_shift(accumulators), *self.clamp)
        return clamped if self.activation_table is None else self.activation_table(clamped)

    @property
    def sets_status(self) -> bool:
        return self.monitor != "none"

    def compute_status(self, output: Array, *inputs: Array) -> Ints:
        limits = self.unsaturated_range or self.clamp
        return np.where(((output < limits[0]) | (output > limits[1])).any(axis=-1), Status.SATURATED, 0)

    def bound_partial_sums(self, input_extent: tuple[int, int]) -> ValueRange:
        """Bounds each accumulator after any subset of its terms, for inputs within `input_extent`."""
        # With zero inside the extent, omitting a term cannot widen a sum.
        limits = min(input_extent[0], 0), max(input_extent[1], 0)
        lower, upper = self._bound_accumulators(*(np.full(self.input_count, limit) for limit in limits))
        return ValueRange(
            lower - self._max_borrows - np.maximum(self.bias, 0), upper - np.minimum(self.bias, 0)
        )

    def find_overflowing_rows(self, input_extent: tuple[int, int]) -> Bools:
        lower, upper = self.bound_partial_sums(input_extent)
        minimum, maximum = get_signed_range(min(ACCUMULATOR_BITS[self.arithmetic], 32 + min(self.shift, 0)))
        magnitudes = np.abs(self.weights)
        overflows: Bools = (lower < minimum) | (upper > maximum)
        overflows |= magnitudes.max(axis=1) > WEIGHT_LIMIT[self.arithmetic]
        if self.arithmetic == "w8a8":
            overflows |= split_w8a8_groups(magnitudes).sum(axis=2).max(axis=1) > W8A8_GROUP_LIMIT
        return overflows

    def bound_unclamped(self, source: ValueRange) -> ValueRange:
        """Bounds the shifted accumulators, before the clamp."""
        lower, upper = self._bound_accumulators(*source)
        return ValueRange(self._apply_shift(lower - self._max_borrows), self._apply_shift(upper))

    def propagate_range(self, *ranges: ValueRange) -> ValueRange:
        (source,) = ranges
        if (overflows := self.find_overflowing_rows(source.extent)).any():
            raise OverflowError(f"the accumulator of neuron {overflows.argmax()} could overflow")
        if self.arithmetic == "w8a8" and not source.fits_bits(W8A8_BITS):
            raise OverflowError(f"its inputs could exceed {W8A8_BITS} bits")
        table = self.activation_table
        if table is None:
            return ValueRange(*(np.clip(bound, *self.clamp) for bound in self.bound_unclamped(source)))
        if table.slopes is not None:
            products = np.tile(table.slopes, 2) * table.segment_endpoints
            entries = np.concatenate([table.values, table.slopes])
            if not (
                ValueRange(products, products).fits_bits(32) and ValueRange(entries, entries).fits_bits(16)
            ):
                raise OverflowError("its activation table could overflow")
        return ValueRange(*(np.full(self.output_count, limit) for limit in self.output_limits))

    @cached_property
    def _float_weights(self) -> Floats:
        return self.weights.T.astype(np.float64)

    @property
    def _max_borrows(self) -> int:
        return self.input_count if self.arithmetic == "w8a8" else 0

    def _apply_shift(self, accumulators: Ints) -> Ints:
        return accumulators >> self.shift if self.shift >= 0 else accumulators << -self.shift

    def _count_borrows(self, values: Ints) -> Ints:
        """The lower half of a group's word holds cross products, which borrow 1 from the sum if negative."""
        even_values = split_w8a8_groups(values)[:, :, 0::2].astype(np.float32)
        odd_weights = split_w8a8_groups(self.weights)[:, :, 1::2].astype(np.float32)
        borrows = np.zeros((len(values), self.output_count), np.int64)
        for group in range(even_values.shape[1]):
            borrows += even_values[:, group] @ odd_weights[:, group].T < 0
        return borrows


def run_layers(layers: Iterable[Dense], values: Floats) -> Floats:
    for layer in layers:
        values = layer.run(values)
    return values
