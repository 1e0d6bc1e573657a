"""Packs the weights and activation tables of dense layers for the kernels."""

from collections.abc import Callable, Sequence

import numpy as np

from ctgen.codegen.backends.dense_chain import DenseChain
from ctgen.codegen.tables import Table, compute_offsets
from ctgen.common.arrays import Ints, pad_to_multiple
from ctgen.ir.operators.dense import W8A8_GROUP_SIZE, IntegerDense


def wrap_to_int32(values: Ints) -> Ints:
    return values.astype(np.int64).astype(np.int32)


def pack_halfwords(low: Ints, high: Ints) -> Ints:
    return wrap_to_int32((high << 16) | (low & 0xFFFF))


def pack_w8a8_weights(weights: Ints) -> Ints:
    """Packs each pair in the reverse order of its inputs, so one multiply adds both products at bit 16."""
    weights = pad_to_multiple(weights, W8A8_GROUP_SIZE)
    return wrap_to_int32((weights[:, 0::2] << 16) + weights[:, 1::2])


def build_activation_tables(chain: DenseChain) -> list[Table | None]:
    """Each layer's activation table, if it has one. Equal tables are the same object."""
    cache: dict[bytes, Table] = {}

    def build_table(number: int, layer: IntegerDense) -> Table | None:
        if (activation := layer.activation_table) is None:
            return None
        entries: Ints
        if activation.slopes is None:
            entries, description = activation.values.astype(np.int16), "values of the activation"
        else:
            entries = pack_halfwords(activation.values, activation.slopes)
            description = "line segments: 65536 x slope + intercept"
        return cache.setdefault(entries.tobytes(), Table(f"layer{number}_activation", entries, description))

    return [build_table(number, layer) for number, layer in chain.numbered_layers]


def deduplicate_tables(tables: Sequence[Table | None]) -> list[Table]:
    return [table for table in dict.fromkeys(tables) if table]


def append_activation_tables(
    chain: DenseChain, layer_tables: Sequence[Table]
) -> tuple[tuple[Table, ...], list[int]]:
    """Returns all tables, and the byte offset from each layer's table to its activation table's center."""
    activations = build_activation_tables(chain)
    tables = (*layer_tables, *deduplicate_tables(activations))
    offsets = compute_offsets(tables)
    return tables, [
        offsets[activation.name] + activation.values.nbytes // 2 - offsets[table.name] if activation else 0
        for table, activation in zip(layer_tables, activations, strict=True)
    ]


def count_steps(layer: IntegerDense) -> int:
    """On cores without SMLAD, a step is two multiplies per neuron."""
    return -(-layer.input_count // (W8A8_GROUP_SIZE if layer.arithmetic == "w8a8" else 2))


def build_step_table(
    number: int, layer: IntegerDense, row_count: int, pack_pair: Callable[[Ints, Ints], Ints]
) -> Table:
    """Orders the weights by block, step and row. `pack_pair` packs 16-bit weights of even and odd inputs."""
    if layer.arithmetic == "w8a8":
        words = pack_w8a8_weights(layer.weights)
    else:
        weights = pad_to_multiple(layer.weights, 2)
        words = pack_pair(weights[:, 0::2], weights[:, 1::2])
    steps = words.reshape(layer.output_count, count_steps(layer), -1)
    parts: list[Ints] = []
    for block in (slice(start, start + row_count) for start in range(0, layer.output_count, row_count)):
        parts += [wrap_to_int32(layer.bias[block]), steps[block].transpose(1, 0, 2).ravel()]
    return Table(
        f"layer{number}", np.concatenate(parts), f"blocks of {row_count} neurons: biases, then weights"
    )
