"""The reference interpreter, for float and integer graphs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctgen.common.arrays import Array
from ctgen.ir.graph import Graph
from ctgen.ir.operator import IntegerOperator

BATCH_ROWS = 4096
"""Rows evaluated together; bounds the memory of intermediate tensors."""


class Evaluation(NamedTuple):
    outputs: tuple[Array, ...]
    status: Array
    """The Status bits of each inference."""


def run_graph(graph: Graph, inputs: Sequence[Array], outputs: Sequence[str] = ()) -> Evaluation:
    """Evaluates `graph` on one array per graph input, and returns `outputs` (default: the graph's).

    The arrays share their leading axes, which the results keep. If the graph has state, those axes are
    (time, stream) and each stream starts from zero state.
    """
    leading_shape = inputs[0].shape[: -len(graph.tensors[graph.inputs[0]].shape)]
    batches: Sequence[int | slice] = range(leading_shape[0])
    batch_shape = leading_shape
    if not graph.states:
        inputs = [
            array.reshape(math.prod(leading_shape), *array.shape[len(leading_shape) :]) for array in inputs
        ]
        batch_shape = (len(inputs[0]),)
        batches = [slice(start, start + BATCH_ROWS) for start in range(0, batch_shape[0], BATCH_ROWS)]

    def allocate_tensor(name: str, shape: tuple[int, ...]) -> Array:
        return np.zeros((*shape, *graph.tensors[name].shape), graph.tensors[name].element_type)

    results = {name: allocate_tensor(name, batch_shape) for name in outputs or graph.outputs}
    status = np.zeros(batch_shape, np.uint8)
    values = {state.tensor: allocate_tensor(state.tensor, batch_shape[1:]) for state in graph.states}
    reporters = [
        node.operator if isinstance(node.operator, IntegerOperator) and node.operator.sets_status else None
        for node in graph.nodes
    ]
    for batch in batches:
        values.update((name, array[batch]) for name, array in zip(graph.inputs, inputs, strict=True))
        batch_status: Array | int = 0
        for node, reporter in zip(graph.nodes, reporters, strict=True):
            arguments = [values[name] for name in node.inputs]
            values[node.output] = node.operator.run(*arguments)
            if reporter:
                batch_status = batch_status | reporter.compute_status(values[node.output], *arguments)
        status[batch] = batch_status
        for name, result in results.items():
            result[batch] = values[name]
        values.update({state.tensor: values[state.update] for state in graph.states})
    shaped = (result.reshape(*leading_shape, *graph.tensors[name].shape) for name, result in results.items())
    return Evaluation(tuple(shaped), status.reshape(leading_shape))
