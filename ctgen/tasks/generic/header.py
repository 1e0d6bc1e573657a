"""What an imported network's C tells its caller about the input and output formats."""

from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Array, Ints
from ctgen.ir.graph import Graph
from ctgen.ir.operators.conversion import Saturate
from ctgen.ir.operators.rescale import Rescale


@dataclass(frozen=True, eq=False)
class Conversion:
    """The format of the graph's input or output, and the macro of `_conversion.j2` that declares it."""

    tensor: str
    macro: str
    scales: list[str]
    zero_points: Ints


@dataclass(frozen=True, eq=False)
class AcceptedInputs:
    """C expressions for the limits of input `i`, and the tables that those read."""

    lower: str
    upper: str
    tables: dict[str, Array]
    summary: str


def get_accepted_inputs(graph: Graph) -> tuple[Ints, Ints]:
    """The inclusive limits of each input within which the status is not CLIPPED."""
    match graph.nodes[0].operator:
        case Rescale(limits=(lower, upper)):
            return lower + 1, upper - 1
        case Saturate(limits=(minimum, maximum)):
            size = graph.tensors["input"].size
            return np.full(size, max(minimum, -32767)), np.full(size, min(maximum, 32766))
    raise ValueError("the graph does not clamp its input")


def describe_accepted_inputs(graph: Graph) -> AcceptedInputs:
    lower, upper = get_accepted_inputs(graph)
    if np.ptp(lower) or np.ptp(upper):
        tables = {"lower": lower, "upper": upper}
        return AcceptedInputs("lower[i]", "upper[i]", tables, "its calibrated range and headroom")
    return AcceptedInputs(str(lower[0]), str(upper[0]), {}, f"{lower[0]} to {upper[0]}")


def describe_conversions(graph: Graph) -> list[Conversion]:
    quantizations = {name: graph.get_quantization(name) for name in ("input", "output")}
    return [
        Conversion(
            name,
            "define_tables" if quantization.is_per_element else "define_scale",
            [f"{scale:.9e}f" for scale in quantization.scale],
            quantization.zero_point.astype(np.int64),
        )
        for name, quantization in quantizations.items()
    ]
