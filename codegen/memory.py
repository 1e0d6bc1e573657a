"""Assigns every tensor that passes between kernels to a caller's buffer or to the arena."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ctgen.codegen.kernel import Kernel
from ctgen.ir.graph import Graph
from ctgen.ir.operators.concat import Concat


@dataclass(frozen=True)
class Buffer:
    name: str
    c_type: str
    length: int
    """In elements, for all channels."""
    qualifier: str = ""


@dataclass(frozen=True)
class Location:
    """Element i of channel c is at buffer[offset + c x stride + i]."""

    buffer: str
    offset: int
    stride: int


@dataclass(frozen=True)
class MemoryPlan:
    inputs: tuple[Buffer, ...]
    states: tuple[Buffer, ...]
    outputs: tuple[Buffer, ...]
    """The caller passes these three groups, in this order."""
    arenas: tuple[Buffer, ...]
    """One per element type, shared by the tensors whose lifetimes do not overlap."""
    locations: dict[str, Location]
    kernels: tuple[Kernel, ...]
    """Those that remain: a Concat whose inputs are all stored in place needs no code."""


def plan_memory(graph: Graph, kernels: Sequence[Kernel], channels: int) -> MemoryPlan:
    views = _find_views(graph, kernels)
    kernels = [kernel for kernel in kernels if not _is_in_place_concat(kernel, views)]

    def get_root(name: str) -> str:
        return views[name].buffer if name in views else name

    lifetimes: dict[str, range] = {}
    for index, kernel in enumerate(kernels):
        for name in (*kernel.inputs, kernel.output):
            root = get_root(name)
            lifetimes[root] = range(lifetimes[root].start if root in lifetimes else index, index + 1)
    for state in graph.states:
        update_index = next(index for index, kernel in enumerate(kernels) if kernel.output == state.update)
        if any(state.tensor in kernel.inputs for kernel in kernels[update_index + 1 :]):
            raise ValueError(f"state {state.tensor!r} is read after its update")
    written = {get_root(kernel.output) for kernel in kernels}

    def describe_buffers(names: Sequence[str]) -> tuple[Buffer, ...]:
        roots = dict.fromkeys(map(get_root, names))
        return tuple(
            Buffer(
                root,
                f"{graph.tensors[root].element_type}_t",
                channels * graph.tensors[root].size,
                "" if root in written else "const ",
            )
            for root in roots
        )

    inputs, outputs = describe_buffers(graph.inputs), describe_buffers(graph.outputs)
    states = describe_buffers([state.tensor for state in graph.states])
    locations = {
        buffer.name: Location(buffer.name, 0, graph.tensors[buffer.name].size)
        for buffer in (*inputs, *states, *outputs)
    }
    temporaries = describe_buffers([name for name in lifetimes if name not in locations])
    offsets, arenas = _allocate_arenas(temporaries, lifetimes)
    for buffer in temporaries:
        locations[buffer.name] = Location(
            arenas[buffer.c_type].name, offsets[buffer.name], buffer.length // channels
        )
    for name, view in views.items():
        parent = locations[view.buffer]
        locations[name] = replace(parent, offset=parent.offset + view.offset)
    return MemoryPlan(inputs, states, outputs, tuple(arenas.values()), locations, tuple(kernels))


def _find_views(graph: Graph, kernels: Sequence[Kernel]) -> dict[str, Location]:
    """The tensors that are stored inside another: state updates, and inputs of a Concat."""
    views = {
        state.update: Location(state.tensor, 0, graph.tensors[state.tensor].size) for state in graph.states
    }
    concats = [kernel for kernel in kernels if isinstance(kernel.nodes[0].operator, Concat)]
    fixed = {
        *graph.outputs,
        *(state.tensor for state in graph.states),
        *(kernel.output for kernel in concats),
    }
    fixed |= {
        name for kernel in kernels if not kernel.supports_strides for name in (*kernel.inputs, kernel.output)
    }
    for kernel in concats:
        offset = 0
        for name in kernel.inputs:
            is_movable = name not in fixed and name not in views and kernel.inputs.count(name) == 1
            if is_movable and kernel.output not in (*views, *graph.outputs):
                views[name] = Location(kernel.output, offset, graph.tensors[kernel.output].size)
            offset += graph.tensors[name].size
    return views


def _is_in_place_concat(kernel: Kernel, views: dict[str, Location]) -> bool:
    return all(name in views and views[name].buffer == kernel.output for name in kernel.inputs)


def _allocate_arenas(
    buffers: Sequence[Buffer], lifetimes: dict[str, range]
) -> tuple[dict[str, int], dict[str, Buffer]]:
    """Largest first, each buffer takes the lowest even offset that is free throughout its lifetime."""
    offsets: dict[str, int] = {}
    arenas: dict[str, Buffer] = {}
    for buffer in sorted(buffers, key=lambda buffer: -buffer.length):
        lifetime, offset = lifetimes[buffer.name], 0
        occupied = sorted(
            (offsets[other.name], offsets[other.name] + other.length)
            for other in buffers
            if other.name in offsets
            and other.c_type == buffer.c_type
            and lifetimes[other.name].start < lifetime.stop
            and lifetime.start < lifetimes[other.name].stop
        )
        for start, end in occupied:
            if offset + buffer.length > start:
                offset = max(offset, end + end % 2)
        offsets[buffer.name] = offset
        arena = arenas.get(
            buffer.c_type, Buffer(f"arena_{buffer.c_type.removesuffix('_t')}", buffer.c_type, 0)
        )
        arenas[buffer.c_type] = replace(arena, length=max(arena.length, offset + buffer.length))
    return offsets, arenas
