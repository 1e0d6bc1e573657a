"""Replaces a graph's float operators with integer ones."""

from collections.abc import Sequence

import numpy as np

from ctgen.common.arrays import Array
from ctgen.common.threads import limit_blas_threads
from ctgen.ir.graph import Graph, GraphBuilder
from ctgen.ir.operator import Operator
from ctgen.ir.operators.conversion import Dequantize, Saturate
from ctgen.ir.operators.dense import Arithmetic, Dense
from ctgen.ir.tensor import Quantization, Tensor
from ctgen.quantization.chain import ChainQuantizer, Formats
from ctgen.quantization.inputs import (
    InputStage,
    round_for_caller,
)
from ctgen.quantization.search import FormatSearch

SMALL_LAYER_FRACTION = 0.1
"""A last layer with at most this fraction of the weights keeps 16 bits: less error for few cycles."""
MAX_CALIBRATION_ROWS = 40_000


@limit_blas_threads
def quantize_graph(graph: Graph, calibration: Array, arithmetic: Arithmetic = "w16a16") -> Graph:
    """`calibration` holds typical rows of the tensor that the first float node reads.

    The float nodes must form one chain: between a Dequantize and a Quantize, which fix its formats, or
    from the graph's input to its output, whose formats are then chosen here.
    """
    first, *rest = operators = [node.operator for node in graph.float_nodes]
    if not isinstance(first, Dequantize):
        search = FormatSearch(operators, _assign_arithmetics(operators, arithmetic), calibration)
        return _splice_chain(graph, search.find_best_chain())
    rows = calibration[:: 1 + len(calibration) // MAX_CALIBRATION_ROWS]
    quantization = Quantization.from_scale(first.scale, rows.shape[1])
    stage = InputStage(quantization, ((Saturate(first.bits), quantization),), first.bits)
    arithmetics = _assign_arithmetics(rest, arithmetic)
    # A task's features are whitened, and its outputs of unequal sizes share one scale.
    arithmetics[min(arithmetics)] = arithmetics[max(arithmetics)] = "w16a16"
    chain = ChainQuantizer(rest, arithmetics, stage, Formats())
    chain.quantize_operators(first.run(rows), rows.astype(np.int64))
    return _splice_chain(graph, chain)


def _assign_arithmetics(operators: Sequence[Operator], arithmetic: Arithmetic) -> dict[int, Arithmetic]:
    arithmetics = {
        index: arithmetic for index, operator in enumerate(operators) if isinstance(operator, Dense)
    }
    last = max(arithmetics)
    if operators[last].mac_count <= SMALL_LAYER_FRACTION * sum(operator.mac_count for operator in operators):
        arithmetics[last] = "w16a16"
    return arithmetics


def _splice_chain(graph: Graph, chain: ChainQuantizer) -> Graph:
    output_format = round_for_caller(chain.signal.quantization)
    return replace_float_nodes(graph, chain.integer_operators, chain.input_stage.quantization, output_format)


def replace_float_nodes(
    graph: Graph,
    operators: Sequence[Operator],
    input_format: Quantization | None = None,
    output_format: Quantization | None = None,
) -> Graph:
    """Substitutes `operators` for the float nodes. A float input becomes int16 in `input_format`."""
    builder, float_nodes = GraphBuilder(), graph.float_nodes
    for name in graph.sources:
        tensor = graph.tensors[name]
        builder.add_tensor(
            name, Tensor(tensor.shape, "int16", input_format) if tensor.element_type == "float64" else tensor
        )
    for node in graph.nodes:
        if node is float_nodes[-1]:
            source = builder.add_chain(operators[:-1], float_nodes[0].inputs[0])
            builder.add_node(operators[-1], source, output=node.output, quantization=output_format)
        elif node not in float_nodes:
            builder.add_node(node.operator, *node.inputs, output=node.output)
    return builder.build(graph.outputs, graph.states)
