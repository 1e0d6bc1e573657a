"""A model: a task, its graph, and what is needed to quantize, check and credit it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.common.errors import InputError
from ctgen.common.threads import limit_blas_threads
from ctgen.ir.graph import Graph
from ctgen.ir.interpreter import run_graph
from ctgen.ir.limits import check_layers
from ctgen.ir.operator import Operator
from ctgen.ir.operators.dense import Arithmetic, Dense
from ctgen.quantization.quantizer import quantize_graph
from ctgen.tasks.task import Task


@dataclass(frozen=True)
class Credit:
    """Where training data came from, and on what terms."""

    source: str
    credit: str
    terms: str


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    task: Task
    graph: Graph
    """With float layers."""
    calibration: Array
    """Rows from which quantization estimates each layer's range."""
    vectors: Array
    """Rows, unseen in training, on which an export's accuracy is measured."""
    labels: Ints | None = None
    """The true class of each of the vectors' results, or NO_LABEL where it is not scored."""
    reference_outputs: Floats | None = None
    """For an imported model: the vectors' outputs from the source format's own runtime."""
    scores: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    """The configuration, data and seed that reproduce the training."""
    credits: tuple[Credit, ...] = ()
    notice: str = ""
    """What anyone who ships these weights must be told."""

    def __post_init__(self) -> None:
        check_layers(self.layers)
        actual = self.layers[0].input_count, self.layers[-1].output_count
        if actual != (self.task.feature_count, self.task.output_count):
            raise InputError(
                f"the layers have {actual[0]} inputs and {actual[1]} outputs, "
                f"but the task needs {self.task.feature_count} and {self.task.output_count}"
            )

    @classmethod
    def from_layers(cls, name: str, task: Task, layers: Sequence[Operator], **fields: Any) -> Self:
        """`fields` are the model's other fields, of which `calibration` and `vectors` are required."""
        return cls(name, task, task.build_graph(layers), **fields)

    @property
    def layers(self) -> tuple[Dense, ...]:
        return self.graph.get_operators(Dense)

    @limit_blas_threads
    def run_float(self, inputs: Array) -> Array:
        """The results with float layers, between the same front end and postprocessing as the C's."""
        return self.task.run(inputs, self.graph)

    @limit_blas_threads
    def collect_tensor(self, inputs: Array, name: str) -> Array:
        """Every value that tensor `name` of the float graph takes for `inputs`, one per row."""
        batches = (run_graph(self.graph, batch, [name]) for batch in self.task.iterate_graph_inputs(inputs))
        return np.concatenate(
            [batch.outputs[0].reshape(-1, self.graph.tensors[name].size) for batch in batches]
        )

    def with_rated_counts(self, rated_counts: float) -> Self:
        task, convert_rows = self.task.with_rated_counts(rated_counts)
        return replace(
            self, task=task, calibration=convert_rows(self.calibration), vectors=convert_rows(self.vectors)
        )

    def strip_rows(self) -> Self:
        """A copy with none of the user's data, for an export."""
        calibration, vectors = self.calibration[:0], self.vectors[:0]
        return replace(self, calibration=calibration, vectors=vectors, labels=None, reference_outputs=None)


@dataclass(frozen=True, eq=False)
class QuantizedModel:
    source: Model
    graph: Graph
    """With integer operators only."""
    test_vectors: Array
    """Generated inputs of the C, for the self-test, the bench and `verify`."""

    @property
    def task(self) -> Task:
        return self.source.task

    @limit_blas_threads
    def run(self, inputs: Array) -> Array:
        """The integer reference: the results that every kernel on every core must give."""
        return self.task.run(inputs, self.graph)

    def generate_stress_inputs(self) -> Array:
        return self.task.generate_stress_inputs(np.random.default_rng(0), self.graph)


def quantize_model(model: Model, arithmetic: Arithmetic = "w16a16") -> QuantizedModel:
    if not len(model.calibration):
        raise InputError(
            f"{model.name} is an export's copy and has no calibration rows; name the original model"
        )
    calibration = model.collect_tensor(model.calibration, model.graph.float_nodes[0].inputs[0])
    graph = quantize_graph(model.graph, calibration, arithmetic)
    return QuantizedModel(model, graph, model.task.generate_test_vectors(np.random.default_rng(0), graph))
