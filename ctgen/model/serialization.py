"""Converts graphs to JSON values and back. Arrays are stored beside the JSON and referenced by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from ctgen.common.arrays import Array
from ctgen.common.errors import InputError
from ctgen.common.text import to_builtin
from ctgen.ir.graph import Graph, GraphBuilder, State
from ctgen.ir.operator import load_operator_registry
from ctgen.ir.tensor import Quantization, Tensor


@dataclass(frozen=True)
class _StoredNode:
    operator: str
    parameters: Any
    inputs: tuple[str, ...]
    output: str
    quantization: Quantization | None


@dataclass(frozen=True)
class _StoredGraph:
    sources: dict[str, Tensor]
    """The inputs and the states. All other tensors are inferred from the nodes."""
    nodes: tuple[_StoredNode, ...]
    outputs: tuple[str, ...]
    states: tuple[State, ...]


def encode_graph(graph: Graph, arrays: dict[str, Array]) -> Any:
    """Adds the graph's arrays to `arrays`."""

    def store_array(value: object) -> object:
        if not isinstance(value, np.ndarray):
            return to_builtin(value)
        arrays[name := f"array{len(arrays)}"] = value
        return name

    nodes = tuple(
        _StoredNode(
            node.operator.name,
            node.operator,
            node.inputs,
            node.output,
            graph.tensors[node.output].quantization,
        )
        for node in graph.nodes
    )
    sources = {name: graph.tensors[name] for name in graph.sources}
    return msgspec.to_builtins(
        _StoredGraph(sources, nodes, graph.outputs, graph.states), enc_hook=store_array
    )


def decode_graph(value: Any, arrays: Mapping[str, Array]) -> Graph:
    def convert_value[Result](source: Any, result_type: type[Result]) -> Result:
        return msgspec.convert(source, result_type, dec_hook=lambda _, name: arrays[name])

    stored, builder, registry = convert_value(value, _StoredGraph), GraphBuilder(), load_operator_registry()
    for name, tensor in stored.sources.items():
        builder.add_tensor(name, tensor)
    for node in stored.nodes:
        if node.operator not in registry:
            raise InputError(f"its operator {node.operator!r} is unknown; upgrade ctgen")
        operator = convert_value(node.parameters, registry[node.operator])
        builder.add_node(operator, *node.inputs, output=node.output, quantization=node.quantization)
    return builder.build(stored.outputs, stored.states)
