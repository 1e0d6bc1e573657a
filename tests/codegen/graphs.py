"""Build plans for hand-built integer graphs, and calls of their NAME_network."""

from dataclasses import replace

import numpy as np

from ctgen.codegen.execution.emulator import BUFFERS
from ctgen.codegen.pipeline import plan_build
from ctgen.ir.graph import GraphBuilder
from ctgen.ir.interpreter import run_graph
from ctgen.ir.operators.dense import IntegerDense
from ctgen.ir.tensor import Quantization, Tensor

INPUT_ADDRESS, OUTPUT_ADDRESS = BUFFERS + 2, BUFFERS + 0x10002
"""Aligned only as int16_t requires."""


def create_builder(input_count):
    builder = GraphBuilder()
    builder.add_tensor("input", Tensor((input_count,), "int16", Quantization.from_scale(1.0, input_count)))
    return builder


def generate_integer_dense(input_count, output_count, rng):
    """A monitored layer of 8-bit outputs, which inputs of up to 12 bits cannot overflow."""
    weights, bias = (
        rng.integers(-999, 1000, (output_count, input_count)),
        rng.integers(-999, 1000, output_count),
    )
    return IntegerDense(weights, bias, "w16a16", shift=10, bits=8, signed=True, monitor="both")


def replace_graph(plan, graph):
    return plan_build(replace(plan.model, graph=graph), plan.options)


def replace_operators(plan, operators):
    """A plan whose graph is the chain `operators`, with the same input and output formats."""
    graph, builder = plan.model.graph, GraphBuilder()
    source = builder.add_chain(operators[:-1], builder.add_tensor("input", graph.tensors["input"]))
    builder.add_node(operators[-1], source, output="output", quantization=graph.get_quantization("output"))
    return replace_graph(plan, builder.build(["output"]))


def check_network(plan, core, inputs):
    """`inputs` has shape (call_count, channels, input_count). Returns the statuses that occurred."""
    (outputs,), channel_statuses = run_graph(plan.model.graph, [inputs])
    statuses = np.bitwise_or.reduce(channel_statuses, axis=1).tolist()
    for features, expected, status in zip(inputs, outputs, statuses, strict=True):
        core.engine.mem_write(INPUT_ADDRESS, features.astype(np.int16).tobytes())
        core.call_function("net_network", INPUT_ADDRESS, OUTPUT_ADDRESS)
        assert core.read_register(core.first_argument) == status, features
        assert core.read_memory(OUTPUT_ADDRESS, expected.nbytes) == expected.tobytes()
    return set(statuses)
