"""Kernels, and the rules by which a backend offers them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ctgen.codegen.tables import Table
from ctgen.ir.graph import Graph, Node
from ctgen.ir.operator import IntegerOperator


@dataclass(frozen=True, eq=False, kw_only=True)
class Kernel:
    """One C function, `uint32_t NAME_name(inputs..., output)`, which computes `nodes` for all channels."""

    name: str
    nodes: tuple[Node, ...]
    template: str
    tables: tuple[Table, ...] = ()
    layout: Any = None
    """The backend's decisions, for `template`."""
    is_assembly: bool = False
    """Assembly addresses `tables` by offset, so they stay adjacent and in order."""
    supports_strides: bool = False
    """Whether the channels of an input or the output may be further apart than the tensor's size."""

    @property
    def call_prefix(self) -> str:
        """Collects the status only from a kernel that can set one."""
        operators = (node.operator for node in self.nodes if isinstance(node.operator, IntegerOperator))
        return "status |= " if any(operator.sets_status for operator in operators) else "(void)"

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.nodes[0].inputs

    @property
    def output(self) -> str:
        return self.nodes[-1].output


@dataclass(frozen=True, eq=False)
class KernelContext:
    graph: Graph
    channels: int
    optimize_size: bool


@dataclass(frozen=True)
class KernelRule:
    """An entry in a backend's `KERNEL_RULES`."""

    match_nodes: Callable[[Graph, int], Sequence[Node]]
    """The consecutive nodes, from an index on, that the kernel can compute; empty if it does not apply."""
    build_kernel: Callable[[Sequence[Node], KernelContext], Kernel]
    cycles_per_mac: float
    """An estimate, by which rules that match the same nodes are compared."""
