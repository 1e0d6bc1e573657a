"""Kernel selection: a tuned kernel where one applies, and portable C for every other operator."""

import numpy as np
import pytest

from ctgen.codegen.kernel import KernelContext
from ctgen.codegen.render import TEMPLATE_DIRECTORY
from ctgen.codegen.selection import PORTABLE_BACKEND, select_kernels
from ctgen.codegen.targets import TARGETS
from ctgen.ir.graph import Graph, Node
from ctgen.ir.operator import IntegerOperator, load_operator_registry
from ctgen.ir.operators.conversion import Saturate
from ctgen.ir.operators.dense import IntegerDense
from ctgen.ir.operators.softmax import IntegerSoftmax
from ctgen.ir.tensor import Tensor
from tests.codegen.graphs import create_builder, generate_integer_dense

BACKENDS = sorted({target.backend for target in TARGETS.values()})
UNFUSED_OPERATORS = {
    name: kind
    for name, kind in load_operator_registry().items()
    if issubclass(kind, IntegerOperator) and kind is not IntegerDense
}


def select_for_graph(graph, backend):
    return select_kernels(KernelContext(graph, channels=2, optimize_size=False), backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_dense_chain_is_fused_and_prefers_the_tuned_kernel(backend):
    builder, rng = create_builder(4), np.random.default_rng(0)
    layers = [generate_integer_dense(4, 4, rng) for _ in range(2)]
    graph = builder.build([builder.add_chain([Saturate(8), *layers, IntegerSoftmax(8)], "input")])
    assert [(kernel.nodes, kernel.is_assembly) for kernel in select_for_graph(graph, backend)] == [
        (graph.nodes[:3], backend != PORTABLE_BACKEND),
        (graph.nodes[3:], False),
    ]


@pytest.mark.parametrize("is_output", [False, True])
def test_a_tensor_with_another_reader_ends_the_chain(is_output):
    builder, rng = create_builder(4), np.random.default_rng(0)
    hidden = builder.add_chain([Saturate(8), generate_integer_dense(4, 4, rng)], "input")
    last = builder.add_node(generate_integer_dense(4, 2, rng), hidden)
    graph = builder.build([last, hidden if is_output else builder.add_node(Saturate(4), hidden)])
    assert [kernel.output for kernel in select_for_graph(graph, "dsp")][:2] == [hidden, last]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", UNFUSED_OPERATORS)
def test_every_integer_operator_has_a_portable_kernel(name, backend, monkeypatch):
    # Selection reads no field of these operators, so an uninitialized instance suffices.
    kind = UNFUSED_OPERATORS[name]
    monkeypatch.setattr(kind, "tables", {})
    node = Node(object.__new__(kind), ("input",), "output")
    graph = Graph(dict.fromkeys(("input", "output"), Tensor((4,), "int16")), (node,), ("input",), ("output",))
    (kernel,) = select_for_graph(graph, backend)
    assert kernel.nodes == (node,) and not kernel.is_assembly
    assert (TEMPLATE_DIRECTORY / f"operators/{name}.c.j2").is_file()
