"""Covers a graph with kernels."""

import importlib
from types import ModuleType

from ctgen.codegen.kernel import Kernel, KernelContext, KernelRule

PORTABLE_BACKEND = "portable"


def load_backend(name: str) -> ModuleType:
    return importlib.import_module(f"ctgen.codegen.backends.{name}")


def select_kernels(context: KernelContext, backend: str) -> tuple[Kernel, ...]:
    """At each node, takes the rule that fuses the most nodes, and of those the cheapest.

    The portable backend has a rule for every operator, so one always applies.
    """
    names = dict.fromkeys((backend, PORTABLE_BACKEND))
    rules: list[KernelRule] = [rule for name in names for rule in load_backend(name).KERNEL_RULES]
    kernels, index = [], 0
    while index < len(context.graph.nodes):
        matches = [(rule.match_nodes(context.graph, index), rule) for rule in rules]
        nodes, rule = min(matches, key=lambda match: (-len(match[0]), match[1].cycles_per_mac))
        kernels.append(rule.build_kernel(nodes, context))
        index += len(nodes)
    return tuple(kernels)
