"""The integer reference for `firmware_templates/dga/`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, Literal

import numpy as np

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.ir.fixed_point import PROBABILITY_ONE, compute_softmax
from ctgen.ir.graph import Graph
from ctgen.ir.interpreter import run_graph
from ctgen.tasks.dga import duval, gate
from ctgen.tasks.dga.constants import build_template_constants
from ctgen.tasks.dga.faults import CLASSES, PAPER_CLASSES
from ctgen.tasks.dga.front_end import (
    FEATURE_BITS,
    FEATURE_SCALE,
    FRONT_ENDS,
    MAX_TENTHS,
    TENTHS_IN_PPM,
    UNKNOWN,
    FrontEnd,
    FrontEndName,
    convert_to_tenths,
)
from ctgen.tasks.dga.gases import Gas
from ctgen.tasks.dga.postprocessing import NO_CONFIDENCE, NONE, Status, encode_zones, postprocess_outputs
from ctgen.tasks.task import NO_LABEL, FixedPointTask

ClassSet = Literal["iec", "paper"]

TEST_VECTOR_COUNT = 2000


@dataclass(frozen=True)
class DgaTask(FixedPointTask):
    """A row of inputs is five gases in tenths of a ppm."""

    kind: ClassVar[str] = "dga"
    description: ClassVar[str] = "a dissolved-gas model"
    entry_name: ClassVar[str] = "diagnose"
    max_channels: ClassVar[int] = 1
    default_tolerance: ClassVar[float] = 0.1
    """Its outputs are probabilities, which near a class boundary magnify the error of 8-bit logits."""
    optimize_size: ClassVar[bool] = True
    invalid_statuses: ClassVar[dict[int, str]] = {
        status: status.name.lower().replace("_", " ") for status in Status if status
    }
    output_name: ClassVar[str] = "the probability of class"
    feature_bits: ClassVar[int] = FEATURE_BITS
    feature_scale: ClassVar[float] = FEATURE_SCALE

    inputs: FrontEndName = "shares"
    class_set: ClassSet = "iec"
    result_version: Literal[1, 2] = 2
    """The templates implement 2. Version 1 is the reference for the C in an export of model format 1, which
    does not check the gas total and reports the network's probability of normal for a gated sample."""

    @property
    def front_end(self) -> FrontEnd:
        return FRONT_ENDS[self.inputs]

    @property
    def constants(self) -> dict[str, object]:
        return build_template_constants(self.front_end, self.class_names)

    @property
    def feature_count(self) -> int:
        return len(self.front_end)

    @property
    def input_width(self) -> int:
        return len(Gas)

    @property
    def output_count(self) -> int:
        return len(self.class_names)

    @property
    def class_names(self) -> tuple[str, ...]:
        return CLASSES if self.class_set == "iec" else PAPER_CLASSES

    @property
    def default_rate(self) -> float:
        return 1.0

    @property
    def input_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint32)

    @property
    def result_dtype(self) -> np.dtype[Any]:
        byte_fields = [
            (name, np.uint8) for name in ("diagnosis", "status", "flags", "network", "runner_up", "triangle")
        ]
        return np.dtype(
            [*byte_fields, ("confidence", np.int16), ("probability", np.int16, (self.output_count,))],
            align=True,
        )

    def iterate_graph_inputs(self, inputs: Array) -> Iterator[Sequence[Array]]:
        yield (self.front_end(inputs),)

    def run(self, inputs: Array, graph: Graph) -> Array:
        results = np.zeros(len(inputs), self.result_dtype)
        (logits,) = run_graph(graph, [self.front_end(inputs)]).outputs
        results["probability"] = compute_softmax(logits)
        results["network"], results["runner_up"] = np.argsort(-logits.astype(np.int32), kind="stable").T[:2]
        results["triangle"] = zones = encode_zones(duval.classify_triangle(inputs.astype(np.int64)))
        results["diagnosis"], results["confidence"], results["flags"] = postprocess_outputs(
            results, zones, gate.apply_gate(inputs / TENTHS_IN_PPM), self.class_names
        )
        if self.result_version == 1:
            results["confidence"] = results["probability"][np.arange(len(inputs)), results["diagnosis"]]
        else:
            total = inputs.sum(axis=1, dtype=np.int64)
            for status, mask in (
                (Status.ALL_ZERO, total == 0),
                (Status.IMPOSSIBLE_TOTAL, total > MAX_TENTHS),
            ):
                results[["diagnosis", "status", "flags", "confidence"]][mask] = NONE, status, 0, NO_CONFIDENCE
        invalid = (inputs > MAX_TENTHS).any(axis=1)
        results[invalid] = 0
        for name in ("diagnosis", "network", "runner_up", "triangle"):
            results[name][invalid] = NONE
        results["status"][invalid] = Status.OVER_RANGE
        results["status"][(inputs == UNKNOWN).any(axis=1)] = Status.UNKNOWN_GAS
        return results

    def get_classes(self, results: Array, graph: Graph | None = None) -> Ints:
        """The network's prediction before the gate, which would mask its errors at low concentrations."""
        return np.where(results["network"] == NONE, NO_LABEL, results["network"].astype(np.int64))

    def encode_inputs(self, real: Floats, graph: Graph) -> Array:
        """Rows are the five gases in ppm."""
        return convert_to_tenths(real)

    def _get_real_outputs(self, results: Array, graph: Graph) -> Array:
        """The network's probabilities, before the gate."""
        return np.divide(results["probability"], PROBABILITY_ONE)

    def generate_test_vectors(self, rng: np.random.Generator, graph: Graph) -> Array:
        """Log-uniform from 0.5 to 5,000 ppm, with a tenth of the gases at 0."""
        shape = TEST_VECTOR_COUNT, len(Gas)
        return convert_to_tenths(
            np.exp(rng.uniform(np.log(0.5), np.log(5000), shape)) * (rng.random(shape) > 0.1)
        )

    def generate_stress_inputs(self, rng: np.random.Generator, graph: Graph | None = None) -> Array:
        one_hot = np.eye(len(Gas), dtype=np.int64)
        gate_limits = TENTHS_IN_PPM * np.array([gate.LOWER_LIMITS, gate.LOW_OXYGEN_LIMITS])
        return np.vstack(
            [
                list(product([0, MAX_TENTHS], repeat=len(Gas))),
                gate_limits,
                *(limits + one_hot for limits in gate_limits),
                *(np.where(one_hot, invalid, 500) for invalid in (UNKNOWN, MAX_TENTHS + 1)),
                [[UNKNOWN - 1, UNKNOWN, 0, 1 << 31, 1]],
                [[1, 0, 0, 0, 0], [MAX_TENTHS, 1, 0, 0, 0]],
                _list_triangle_vertices(),
                np.exp(rng.uniform(0, np.log(MAX_TENTHS), (16, len(Gas)))),
            ]
        ).astype(np.uint32)


def _list_triangle_vertices() -> list[list[int]]:
    """Samples at the intersections of the triangle's zone boundaries."""
    limits = [limit for _, rule in duval.TRIANGLE_RULES for limit in rule]
    edges = [
        sorted({0, *(limit.percent for limit in limits if limit.gas == gas)}) for gas in (Gas.C2H4, Gas.C2H2)
    ]
    return [
        [900, 10 * (100 - c2h4 - c2h2), 90, 10 * c2h4, 10 * c2h2] for c2h4, c2h2 in [*product(*edges), (2, 0)]
    ]
