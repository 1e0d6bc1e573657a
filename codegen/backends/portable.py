"""The portable C backend: the dense chain, and one template for every other operator."""

from collections.abc import Sequence

from ctgen.codegen.backends.dense_chain import define_chain_rule
from ctgen.codegen.backends.portable_dense import plan_chain
from ctgen.codegen.kernel import Kernel, KernelContext, KernelRule
from ctgen.codegen.tables import Table
from ctgen.ir.graph import Node
from ctgen.ir.operator import IntegerOperator


def _build_operator_kernel(nodes: Sequence[Node], context: KernelContext) -> Kernel:
    (node,) = nodes
    assert isinstance(node.operator, IntegerOperator)
    name = f"{node.operator.name}_{context.graph.nodes.index(node) + 1}"
    tables = {key: Table(f"{name}_{key}", values, key) for key, values in node.operator.tables.items()}
    input_sizes = [context.graph.tensors[source].size for source in node.inputs]
    return Kernel(
        name=f"run_{name}",
        nodes=(node,),
        template="kernels/_operator.j2",
        tables=tuple(tables.values()),
        layout=(input_sizes, {key: table.name for key, table in tables.items()}),
        supports_strides=True,
    )


KERNEL_RULES = (
    define_chain_rule(plan_chain, cycles_per_mac=5.0, is_assembly=False),
    KernelRule(
        lambda graph, index: graph.nodes[index : index + 1], _build_operator_kernel, cycles_per_mac=6.0
    ),
)
