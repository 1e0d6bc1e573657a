"""The fused kernel for consecutive dense layers, which every backend implements."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ctgen.codegen.kernel import Kernel, KernelContext, KernelRule
from ctgen.codegen.tables import Table
from ctgen.ir.graph import Graph, Node
from ctgen.ir.operators.conversion import Saturate
from ctgen.ir.operators.dense import W8A8_BITS, IntegerDense


@dataclass(frozen=True, eq=False)
class DenseChain:
    layers: tuple[IntegerDense, ...]
    first_number: int
    """Of the first layer, among all dense layers of the graph, from 1."""
    input_bits: int
    monitors_input: bool
    channel_count: int
    optimize_size: bool

    @property
    def numbered_layers(self) -> list[tuple[int, IntegerDense]]:
        return list(enumerate(self.layers, self.first_number))

    @property
    def monitors_layers(self) -> bool:
        return any(layer.monitor != "none" for layer in self.layers)


class ChainLayout(Protocol):
    @property
    def chain(self) -> DenseChain: ...

    @property
    def tables(self) -> tuple[Table, ...]: ...


def define_chain_rule(
    plan_chain: Callable[[DenseChain], ChainLayout], cycles_per_mac: float, *, is_assembly: bool = True
) -> KernelRule:
    def build_kernel(nodes: Sequence[Node], context: KernelContext) -> Kernel:
        layers = tuple(node.operator for node in nodes if isinstance(node.operator, IntegerDense))
        head = nodes[0].operator
        clamp = (
            head
            if isinstance(head, Saturate)
            else Saturate(W8A8_BITS if layers[0].arithmetic == "w8a8" else 16)
        )
        number = context.graph.get_operators(IntegerDense).index(layers[0]) + 1
        layout = plan_chain(
            DenseChain(layers, number, clamp.bits, clamp.monitored, context.channels, context.optimize_size)
        )
        return Kernel(
            name=f"run_layers_{number}",
            nodes=tuple(nodes),
            template=f"kernels/_dense_{'assembly' if is_assembly else 'portable'}.j2",
            tables=layout.tables,
            layout=layout,
            is_assembly=is_assembly,
        )

    return KernelRule(_match_chain, build_kernel, cycles_per_mac)


def get_dense_chains(kernels: Iterable[Kernel]) -> list[tuple[Kernel, DenseChain]]:
    return [
        (kernel, kernel.layout.chain)
        for kernel in kernels
        if isinstance(kernel.nodes[-1].operator, IntegerDense)
    ]


def _match_chain(graph: Graph, start: int) -> Sequence[Node]:
    """An optional Saturate, then dense layers whose inputs nothing else reads."""
    end = start + 1
    if not isinstance(graph.nodes[start].operator, Saturate | IntegerDense):
        return ()
    while end < len(graph.nodes) and isinstance(graph.nodes[end].operator, IntegerDense):
        source = graph.nodes[end - 1].output
        if source in graph.outputs or [node for node in graph.nodes if source in node.inputs] != [
            graph.nodes[end]
        ]:
            break
        end += 1
    return graph.nodes[start:end] if isinstance(graph.nodes[end - 1].operator, IntegerDense) else ()
