"""The memory planner, on hand-built integer graphs."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctgen.codegen.kernel import KernelContext
from ctgen.codegen.memory import Buffer, Location, plan_memory
from ctgen.codegen.selection import select_kernels
from ctgen.ir.operators.concat import Concat
from ctgen.ir.operators.conversion import Saturate
from tests.codegen.graphs import create_builder, generate_integer_dense


def plan_graph(graph, channels):
    return plan_memory(graph, select_kernels(KernelContext(graph, channels, False), "portable"), channels)


def list_elements(graph, memory, name, channels):
    """The (buffer, index) of every element of tensor `name`."""
    location = memory.locations[name]
    return [
        (location.buffer, location.offset + channel * location.stride + index)
        for channel in range(channels)
        for index in range(graph.tensors[name].size)
    ]


def generate_graph(rng):
    """Each node reads any earlier tensors, so that the lifetimes vary."""
    builder = create_builder(int(rng.integers(1, 8)))
    names = [builder.add_node(Saturate(8), "input")]
    for kind in rng.integers(3, size=rng.integers(1, 12)):
        sources = rng.choice(names, rng.integers(2, 4)).tolist()
        dense = generate_integer_dense(builder.tensors[sources[0]].size, rng.integers(1, 10), rng)
        operator, source_count = ((Concat(), 3), (Saturate(8), 1), (dense, 1))[kind]
        names.append(builder.add_node(operator, *sources[:source_count]))
    return builder.build([builder.add_node(Saturate(8), names[-1], output="output")])


@given(seed=st.integers(0, 2**32), channels=st.integers(1, 4))
def test_no_kernel_overwrites_a_live_tensor(seed, channels):
    """Executes the plan symbolically: each element of memory records the value that it holds."""
    graph = generate_graph(np.random.default_rng(seed))
    memory = plan_graph(graph, channels)
    lengths = {buffer.name: buffer.length for buffer in (*memory.inputs, *memory.outputs, *memory.arenas)}
    values = {name: [(name, index) for index in range(tensor.size)] for name, tensor in graph.tensors.items()}
    for node in graph.nodes:
        if isinstance(node.operator, Concat):
            values[node.output] = [value for name in node.inputs for value in values[name]]

    def map_elements(name):
        channel_values = itertools.product(range(channels), values[name])
        return dict(zip(list_elements(graph, memory, name, channels), channel_values, strict=True))

    contents = map_elements("input")
    for kernel in memory.kernels:
        contents |= map_elements(kernel.output)
        # Checked after the write, since a kernel may store an output before it reads its last input.
        for name in kernel.inputs:
            assert map_elements(name).items() <= contents.items(), (kernel.name, name)
    assert map_elements("output").items() <= contents.items()
    assert all(0 <= index < lengths[buffer] for buffer, index in contents)


@pytest.mark.parametrize("channels", [1, 3])
def test_tensors_with_disjoint_lifetimes_share_memory(channels):
    builder = create_builder(6)
    graph = builder.build([builder.add_chain([Saturate(bits) for bits in range(15, 8, -1)], "input")])
    memory = plan_graph(graph, channels)
    assert memory.arenas == (Buffer("arena_int16", "int16_t", 2 * 6 * channels),)
    assert [memory.locations[node.output].offset for node in graph.nodes[:-1]] == [0, 6 * channels] * 3


def test_a_concat_of_strided_tensors_has_no_kernel():
    builder = create_builder(3)
    left, right = (builder.add_node(Saturate(bits), "input") for bits in (8, 9))
    memory = plan_graph(
        builder.build([builder.add_node(Saturate(7), builder.add_node(Concat(), left, right))]), 2
    )
    assert [kernel.nodes[0].operator.name for kernel in memory.kernels] == ["saturate"] * 3
    assert [memory.locations[name] for name in (left, right)] == [
        Location("arena_int16", offset, stride=6) for offset in (0, 3)
    ]
