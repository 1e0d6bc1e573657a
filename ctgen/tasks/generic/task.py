"""The integer reference for `firmware_templates/generic/`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.ir.graph import Graph, GraphBuilder
from ctgen.ir.interpreter import run_graph
from ctgen.ir.operator import Operator, Status
from ctgen.ir.tensor import Tensor
from ctgen.tasks.generic.header import describe_accepted_inputs, describe_conversions, get_accepted_inputs
from ctgen.tasks.task import NO_LABEL, Task

TEST_VECTOR_COUNT = 512


@dataclass(frozen=True)
class GenericTask(Task):
    """Stored rows are real values, and the quantizer chooses the integer formats of inputs and outputs."""

    kind: ClassVar[str] = "generic"
    description: ClassVar[str] = "an imported network"
    entry_name: ClassVar[str] = "infer"
    invalid_statuses: ClassVar[dict[int, str]] = {
        Status.CLIPPED: "clipped",
        Status.SATURATED: "saturated",
        Status.CLIPPED | Status.SATURATED: "clipped",
    }

    input_size: int
    output_size: int
    labels: tuple[str, ...] = ()
    """Class names, for reading the outputs as scores. A single output scores the second of two classes."""
    threshold: float = 0.0
    """The value of a single output above which the class is the second."""
    has_class_scores: bool = False
    """Whether the source file shows that the outputs are class scores."""

    @property
    def feature_count(self) -> int:
        return self.input_size

    @property
    def output_count(self) -> int:
        return self.output_size

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.labels

    @property
    def is_classifier(self) -> bool:
        return self.has_class_scores

    @property
    def input_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.int16)

    @property
    def result_dtype(self) -> np.dtype[Any]:
        return self._get_result_dtype("int16")

    def _get_result_dtype(self, output_type: str) -> np.dtype[Any]:
        return np.dtype([("output", output_type, (self.output_size,)), ("status", np.int16)], align=True)

    def build_graph(self, layers: Sequence[Operator]) -> Graph:
        builder = GraphBuilder()
        source = builder.add_chain(
            layers[:-1], builder.add_tensor("input", Tensor((self.input_size,), "float64"))
        )
        return builder.build([builder.add_node(layers[-1], source, output="output")])

    def iterate_graph_inputs(self, inputs: Array) -> Iterator[Sequence[Array]]:
        yield (inputs,)

    def run(self, inputs: Array, graph: Graph) -> Array:
        results = np.empty(len(inputs), self._get_result_dtype(graph.tensors["output"].element_type))
        (results["output"],), results["status"] = run_graph(graph, [inputs])
        return results

    def generate_test_vectors(self, rng: np.random.Generator, graph: Graph) -> Array:
        """Uniform noise about the middle of the accepted range, at amplitudes from 2% to all of it."""
        lower, upper = get_accepted_inputs(graph)
        amplitudes = rng.permutation(np.geomspace(0.02, 1, TEST_VECTOR_COUNT))[:, None]
        noise = amplitudes * rng.uniform(-1, 1, (TEST_VECTOR_COUNT, self.input_size))
        vectors: Array = np.rint((upper + lower + noise * (upper - lower)) / 2).astype(np.int16)
        return vectors

    def generate_stress_inputs(self, rng: np.random.Generator, graph: Graph) -> Array:
        shape, (lower, upper) = (12, self.input_size), get_accepted_inputs(graph)
        return np.concatenate(
            [
                np.outer([0, 1, -1, 32767, -32768], np.ones(self.input_size)),
                [lower, upper, lower - 1, upper + 1],
                rng.choice([-32768, 32767], shape),
                rng.integers(-32768, 32768, shape),
                np.where(rng.random(shape) < 0.5, lower, upper),
            ]
        ).astype(np.int16)

    def get_classes(self, results: Array, graph: Graph) -> Ints:
        scores = self._get_real_outputs(results, graph)
        classes = scores.argmax(axis=1) if self.output_size > 1 else scores[:, 0] > self.threshold
        return np.where(results["status"] == 0, classes, NO_LABEL)

    def encode_inputs(self, real: Floats, graph: Graph) -> Array:
        return graph.tensors["input"].encode(real)

    def encode_vectors(self, vectors: Array, graph: Graph) -> Array:
        return self.encode_inputs(vectors, graph)

    def _get_real_outputs(self, results: Array, graph: Graph) -> Array:
        return graph.tensors["output"].decode(results["output"])

    def get_checksum_words(self, results: Array) -> Ints:
        """Each call's outputs, then its one status for all channels."""
        status = np.bitwise_or.reduce(results["status"], axis=1, keepdims=True)
        return np.hstack([results["output"].reshape(len(results), -1), status]).astype(np.int64)

    def get_template_values(self, graph: Graph) -> dict[str, object]:
        return {"conversions": describe_conversions(graph), "accepted": describe_accepted_inputs(graph)}
