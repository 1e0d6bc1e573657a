"""The plan of the dense chain in portable C: row-major matrices, in blocks of rows and channels."""

from dataclasses import dataclass

from ctgen.codegen.backends.dense_chain import DenseChain
from ctgen.codegen.backends.lanes import LaneGroup, group_channels
from ctgen.codegen.backends.packing import (
    build_activation_tables,
    deduplicate_tables,
    pack_w8a8_weights,
    wrap_to_int32,
)
from ctgen.codegen.tables import Table
from ctgen.common.arrays import pad_to_multiple
from ctgen.ir.fixed_point import get_signed_range
from ctgen.ir.operator import Status
from ctgen.ir.operators.dense import W8A8_GROUP_SIZE, IntegerDense

VECTOR_COLUMNS = 16
"""At -O2, compilers vectorize only loops with no remainder."""
ROWS_BY_LANE_COUNT = {1: 4, 2: 3, 3: 2}
"""Rows per block, so that the accumulators fit the registers of a small core."""


@dataclass(frozen=True)
class RangeCheck:
    """Sets `status` if a value is outside `limits`."""

    status: int
    limits: tuple[int, int]


@dataclass(frozen=True)
class PortableLayer:
    number: int
    layer: IntegerDense
    source: str
    destination: str
    """The C arrays that the layer reads and writes."""
    column_count: int
    """The input count, with zero padding up to a whole loop step."""
    output_stride: int
    row_ranges: tuple[range, ...]
    """One loop each; the step is the block's row count."""
    activation_table: Table | None

    @property
    def activation_kind(self) -> str:
        table = self.layer.activation_table
        return "clamp" if table is None else "direct" if table.slopes is None else "interpolated"

    @property
    def shift_direction(self) -> str:
        return "down" if self.layer.shift >= 0 else "up"

    @property
    def padding_ranges(self) -> list[range]:
        return list(filter(None, [range(self.layer.input_count, self.column_count)]))

    @property
    def output_checks(self) -> list[RangeCheck]:
        limits = self.layer.unsaturated_range
        return [RangeCheck(int(Status.SATURATED), limits)] if limits else []


@dataclass(frozen=True)
class PortableChain:
    chain: DenseChain
    groups: tuple[LaneGroup, ...]
    layers: tuple[PortableLayer, ...]
    tables: tuple[Table, ...]

    @property
    def buffer_lengths(self) -> dict[str, int]:
        """Per lane. The layers alternate between two buffers."""
        return {
            plan.source: max(other.column_count for other in self.layers if other.source == plan.source)
            for plan in self.layers
        }

    @property
    def input_limits(self) -> tuple[int, int]:
        return get_signed_range(self.chain.input_bits)

    @property
    def input_checks(self) -> list[RangeCheck]:
        return [RangeCheck(int(Status.CLIPPED), self.input_limits)] * self.chain.monitors_input

    @property
    def input_qualifier(self) -> str:
        """Without a clamp, the input's copy must be volatile, or it becomes a call of memcpy."""
        return "volatile " * (self.chain.input_bits == 16)


def plan_chain(chain: DenseChain) -> PortableChain:
    groups, layers = group_channels(chain.channel_count), chain.layers
    row_count, alignment = (
        (1, 1) if chain.optimize_size else (ROWS_BY_LANE_COUNT[groups[0].lane_count], VECTOR_COLUMNS)
    )
    strides = [*(_count_columns(layer, alignment) for layer in layers), layers[-1].output_count]
    buffers = [*(f"buffer{index % 2}" for index in range(len(layers))), "output"]
    activations = build_activation_tables(chain)
    plans, tables = [], deduplicate_tables(activations)
    for index, (number, layer) in enumerate(chain.numbered_layers):
        remainder = layer.output_count % row_count
        split = layer.output_count - remainder
        row_ranges = tuple(
            filter(None, (range(0, split, row_count), range(split, layer.output_count, remainder or 1)))
        )
        plans.append(
            PortableLayer(
                number,
                layer,
                buffers[index],
                buffers[index + 1],
                strides[index],
                strides[index + 1],
                row_ranges,
                activations[index],
            )
        )
        tables.append(Table(f"layer{number}_bias", wrap_to_int32(layer.bias), "[neuron]"))
        tables.append(_build_weight_table(f"layer{number}_weights", layer, strides[index]))
    return PortableChain(chain, groups, tuple(plans), tuple(tables))


def _count_columns(layer: IntegerDense, alignment: int) -> int:
    alignment = W8A8_GROUP_SIZE if layer.arithmetic == "w8a8" else alignment
    # Padding 4 inputs or fewer to a whole vector would multiply the layer's work.
    alignment = min(alignment, 4) if layer.input_count <= 4 else alignment
    return layer.input_count + -layer.input_count % alignment


def _build_weight_table(name: str, layer: IntegerDense, column_count: int) -> Table:
    if layer.arithmetic == "w8a8":
        return Table(name, pack_w8a8_weights(layer.weights), "[neuron][input pair]: 65536 x first + second")
    return Table(
        name,
        pad_to_multiple(layer.weights, column_count).astype(f"int{layer.weight_bits}"),
        "[neuron][input]",
    )
