"""The interface between a task and the rest of ctgen."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ctgen import tasks
from ctgen.common.arrays import Array, Floats, Ints
from ctgen.common.errors import InputError
from ctgen.ir.fixed_point import LOGIT_SCALE
from ctgen.ir.graph import Graph, GraphBuilder
from ctgen.ir.operator import Operator
from ctgen.ir.operators.conversion import Dequantize, Quantize
from ctgen.ir.tensor import Tensor

NO_LABEL = -1


class Task(ABC):
    """The front end before a graph and the postprocessing after it; `firmware_templates/KIND/` is their C.

    A task is a frozen dataclass of plain values (numbers, strings, tuples), which the model file stores.

    Arrays of inputs have one row per case. For a stateful task a row is one channel's samples since its
    initialization, and results have shape (row_count, sample_count). For any other task a row is one
    channel's input to one call, and results have shape (row_count,).
    """

    kind: ClassVar[str]
    """The name of the task's package and of its template directory."""
    description: ClassVar[str]
    entry_name: ClassVar[str]
    """The C inference function is NAME_entry_name."""
    stateful: ClassVar[bool] = False
    default_channels: ClassVar[int] = 1
    default_tolerance: ClassVar[float] = 0.05
    max_channels: ClassVar[int] = 64
    optimize_size: ClassVar[bool] = False
    """Whether kernels trade a few cycles for less flash."""
    smaller_model_hint: ClassVar[str] = "a smaller model"
    invalid_statuses: ClassVar[dict[int, str]]
    """The values of a result's `status` that invalidate it, with their names."""
    continuous_outputs: ClassVar[slice] = slice(None)
    """The columns of `decode_results` on which a numeric error is meaningful."""
    output_name: ClassVar[str] = "output"
    """What those columns are called in a report."""

    @property
    @abstractmethod
    def feature_count(self) -> int:
        """The number of inputs of the first layer."""

    @property
    @abstractmethod
    def output_count(self) -> int:
        """The number of outputs of the last layer."""

    @property
    @abstractmethod
    def input_dtype(self) -> np.dtype[Any]: ...

    @property
    @abstractmethod
    def result_dtype(self) -> np.dtype[Any]:
        """Named fields, laid out as one channel's result in C (`align=True`)."""

    @property
    def input_width(self) -> int | None:
        """The length of a row of inputs, or None if it may have any length."""
        return self.feature_count

    @property
    def class_names(self) -> tuple[str, ...]:
        return ()

    @property
    def is_classifier(self) -> bool:
        return True

    @property
    def default_rate(self) -> float | None:
        """Calls per second that the cycle budget assumes; None if the task has no natural rate."""
        return None

    @abstractmethod
    def build_graph(self, layers: Sequence[Operator]) -> Graph:
        """The float graph around `layers`, a chain of float operators."""

    @abstractmethod
    def iterate_graph_inputs(self, inputs: Array) -> Iterator[Sequence[Array]]:
        """Runs the front end, and yields the graph's inputs for consecutive batches of rows."""

    @abstractmethod
    def run(self, inputs: Array, graph: Graph) -> Array:
        """The results for `inputs`; with an integer graph, the C must give them bit for bit."""

    @abstractmethod
    def generate_test_vectors(self, rng: np.random.Generator, graph: Graph) -> Array:
        """Plausible inputs that derive from none of the user's rows, so that an export can ship them."""

    @abstractmethod
    def generate_stress_inputs(self, rng: np.random.Generator, graph: Graph) -> Array:
        """A few dozen rows that drive the front end and the postprocessing to their limits."""

    @abstractmethod
    def get_classes(self, results: Array, graph: Graph) -> Ints:
        """Each result's class index, or NO_LABEL where it has none."""

    @abstractmethod
    def encode_inputs(self, real: Floats, graph: Graph) -> Array:
        """Converts rows in real units to the inputs of `run`."""

    @abstractmethod
    def _get_real_outputs(self, results: Array, graph: Graph) -> Array: ...

    def decode_results(self, results: Array, graph: Graph) -> Floats:
        """Results in real units along a new last axis, with NaN where the status invalidates them."""
        is_invalid = np.isin(results["status"], list(self.invalid_statuses))
        return np.where(is_invalid[..., None], np.nan, self._get_real_outputs(results, graph))

    def encode_vectors(self, vectors: Array, graph: Graph) -> Array:
        """Converts a model's stored rows to the inputs of `run`."""
        return vectors

    def encode_labels(self, labels: Array) -> Ints:
        """Converts a user's labels, which are class names or indices, to indices."""
        names = [name.lower() for name in self.class_names]
        distinct, inverse = np.unique(labels, return_inverse=True)
        texts = [
            f"{label:.15g}" if distinct.dtype.kind in "biuf" else label.lower() for label in distinct.tolist()
        ]
        valid = names if set(texts) <= set(names) else [str(index) for index in range(len(names))]
        if unknown := [text for text in texts if text not in valid]:
            raise InputError(
                f"label {unknown[0]} is none of the model's classes ({', '.join(self.class_names)})"
            )
        return np.array([valid.index(text) for text in texts])[inverse]

    def get_checksum_words(self, results: Array) -> Ints:
        """The words that the C's self-test adds to its CRC for `results` of shape (call_count, channels)."""
        fields = (results[name].reshape(results.size, -1) for name in results.dtype.names or ())
        return np.hstack([field.astype(np.int64) for field in fields])

    def get_template_values(self, graph: Graph) -> dict[str, object]:
        """Variables for the task's templates that depend on the integer graph."""
        return {}

    def with_rated_counts(self, rated_counts: float) -> tuple[Self, Callable[[Array], Array]]:
        """The task for another ADC scale, and the function that converts stored rows to that scale."""
        raise InputError("--rated-counts applies only to a CT model")


class FixedPointTask(Task):
    """A task whose front end gives int16 features and whose postprocessing takes int16 logits."""

    description: ClassVar[str] = "a CT or a DGA model"
    feature_bits: ClassVar[int]
    """The graph clamps each feature to a signed integer of this many bits."""
    feature_scale: ClassVar[float]
    output_scale: ClassVar[float] = LOGIT_SCALE
    """The float layers take feature x feature_scale, and give output x output_scale."""

    def build_graph(self, layers: Sequence[Operator]) -> Graph:
        builder = GraphBuilder()
        features = builder.add_tensor("features", Tensor((self.feature_count,), "int16"))
        return builder.build([self._add_layers(builder, layers, features)])

    def _add_layers(self, builder: GraphBuilder, layers: Sequence[Operator], features: str) -> str:
        real = builder.add_chain([Dequantize(self.feature_scale, self.feature_bits), *layers], features)
        return builder.add_node(Quantize(self.output_scale), real, output="outputs")


def load_task_class(kind: str) -> type[Task]:
    """Imports the task that `ctgen.tasks.KIND.task` defines."""
    if kind not in {module.name for module in pkgutil.iter_modules(tasks.__path__) if module.ispkg}:
        raise InputError(f"its task {kind!r} is unknown; upgrade ctgen")
    members = vars(importlib.import_module(f"ctgen.tasks.{kind}.task")).values()
    return next(item for item in members if isinstance(item, type) and vars(item).get("kind") == kind)
