"""The range proof: interval arithmetic on the actual weights, for every possible input."""

from dataclasses import dataclass

import numpy as np

from ctgen.common.errors import InputError
from ctgen.ir.graph import Graph
from ctgen.ir.operator import IntegerOperator
from ctgen.ir.operators.dense import ACCUMULATOR_BITS, Arithmetic, IntegerDense
from ctgen.ir.tensor import ValueRange

ELEMENT_BITS = {"int16": 16, "int32": 32}


@dataclass(frozen=True)
class LayerProof:
    input_count: int
    output_count: int
    arithmetic: Arithmetic
    weight_bits: int
    max_weight: int
    shift: int
    input_range: tuple[int, int]
    accumulator_range: tuple[int, int]
    """Holds for every partial sum too, in any order."""
    accumulator_bits: int
    output_range: tuple[int, int]
    reports_saturation: bool


def prove_ranges(graph: Graph) -> tuple[LayerProof, ...]:
    """Propagates the full range of every input and state through all nodes, and describes the dense layers.

    Raises InputError if a value could overflow.
    """
    ranges = {
        name: ValueRange.from_bits(ELEMENT_BITS[graph.tensors[name].element_type], graph.tensors[name].size)
        for name in graph.sources
    }
    proofs: list[LayerProof] = []
    for node in graph.nodes:
        operator, sources = node.operator, [ranges[name] for name in node.inputs]
        if not isinstance(operator, IntegerOperator):
            raise InputError(f"operator {operator.name!r} is not an integer operator")
        try:
            ranges[node.output] = operator.propagate_range(*sources)
            if not ranges[node.output].fits_bits(ELEMENT_BITS[operator.output_type]):
                raise OverflowError(f"its outputs could exceed {operator.output_type}")
        except OverflowError as error:
            subject = f"layer {len(proofs) + 1}" if isinstance(operator, IntegerDense) else operator.name
            raise InputError(f"{subject} cannot be scaled safely: {error}") from error
        if isinstance(operator, IntegerDense):
            proofs.append(
                LayerProof(
                    input_count=operator.input_count,
                    output_count=operator.output_count,
                    arithmetic=operator.arithmetic,
                    weight_bits=operator.weight_bits,
                    max_weight=int(np.abs(operator.weights).max()),
                    shift=operator.shift,
                    input_range=sources[0].extent,
                    accumulator_range=operator.bound_partial_sums(sources[0].extent).extent,
                    accumulator_bits=ACCUMULATOR_BITS[operator.arithmetic],
                    output_range=ranges[node.output].extent,
                    reports_saturation=operator.monitor != "none",
                )
            )
    return tuple(proofs)
