"""A weak topological order of a function's control-flow graph, so that diverging paths can be joined."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ctgen.codegen.timing.instruction import Instruction

Graph = dict[int, list[int]]


@dataclass
class FlowOrder:
    """Each instruction follows its predecessors, except on back edges, and a loop's body is contiguous."""

    position: dict[int, int] = field(default_factory=dict)
    loop_end: dict[int, int] = field(default_factory=dict)
    """By loop header: a position after the body, where paths are queued for the next iteration."""

    def get_queue_position(self, origin: int, target: int) -> int:
        is_back_edge = self.position[target] <= self.position[origin]
        return self.loop_end[target] if is_back_edge else self.position[target]


def is_call(instruction: Instruction, functions: frozenset[int]) -> bool:
    # On the Cortex-M0, BL also serves as a long branch within a function.
    return instruction.links and (instruction.kind == "jump" or instruction.target in functions)


def compute_flow_order(
    entry: int, decode: Callable[[int], Instruction], functions: frozenset[int]
) -> FlowOrder:
    graph: Graph = {}
    worklist = [entry]
    while worklist:
        if (address := worklist.pop()) in graph:
            continue
        instruction, successors = decode(address), []
        if is_call(instruction, functions) or instruction.condition or not instruction.transfers_control:
            successors.append(instruction.next_address)
        if instruction.kind == "branch" and not is_call(instruction, functions):
            successors.append(instruction.target)
        graph[address] = successors
        worklist += successors
    order = FlowOrder()
    _assign_positions(graph, [entry], set(graph), order)
    return order


def _assign_positions(graph: Graph, roots: list[int], nodes: set[int], order: FlowOrder) -> None:
    for head, *body in _find_components(graph, roots, nodes):
        order.position[head] = len(order.position) + len(order.loop_end)
        if body or head in graph[head]:
            _assign_positions(graph, graph[head], set(body), order)
            order.loop_end[head] = len(order.position) + len(order.loop_end)


def _find_components(graph: Graph, roots: list[int], nodes: set[int]) -> list[list[int]]:
    """Strongly connected components in flow order, each starting with its entry node."""
    postorder: list[int] = []
    visited: set[int] = set()
    dfs_stack = [(-1, iter(roots))]
    while dfs_stack:
        node = next((node for node in dfs_stack[-1][1] if node in nodes and node not in visited), None)
        if node is None:
            postorder.append(dfs_stack.pop()[0])
        else:
            visited.add(node)
            dfs_stack.append((node, iter(graph[node])))
    predecessors: Graph = {node: [] for node in visited}
    for node in visited:
        for target in visited.intersection(graph[node]):
            predecessors[target].append(node)
    components = []
    for head in reversed(postorder):
        if head in visited:
            visited.remove(head)
            components.append(members := [head])
            for member in members:
                members += (new_members := visited.intersection(predecessors[member]))
                visited -= new_members
    return components
