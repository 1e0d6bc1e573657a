"""Labelled data behind one interface, so that each experiment is written once for all tasks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

import numpy as np

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.common.errors import CheckFailed, InputError
from ctgen.common.progress import Progress, ignore_progress
from ctgen.ir.graph import Graph
from ctgen.model.model import Model, quantize_model
from ctgen.model.results.experiments import Evaluation, EventTraces
from ctgen.tasks.task import Task
from ctgen.trainer.experiments.metrics import Predictions

type Fold = tuple[Ints, Ints]
"""The training rows and the test rows."""


class Dataset[Config, TaskType: Task](ABC):
    """A row is a CT event or a gas sample."""

    row_noun: ClassVar[str]
    group_noun: ClassVar[str]
    class_names: tuple[str, ...]

    @property
    @abstractmethod
    def raw(self) -> Array:
        """The inputs, in the units of the generated C."""

    @abstractmethod
    def __getitem__(self, rows: Ints) -> Self: ...

    def __len__(self) -> int:
        return len(self.raw)

    @abstractmethod
    def split_folds(self, fold_count: int, seed: int) -> list[Fold]:
        """No group is in both the training and the test rows of a fold."""

    @abstractmethod
    def train_model(self, config: Config, seed: int, progress: Progress = ignore_progress) -> Model: ...

    @abstractmethod
    def overlaps_training_data(self, model: Model) -> bool:
        """Whether the contents of `model` show that it was trained on any of these rows."""

    @abstractmethod
    def compute_probabilities(self, task: TaskType, graph: Graph) -> Ints: ...

    @abstractmethod
    def convert_results(
        self, task: TaskType, results: Array, probabilities: Ints | None = None
    ) -> Predictions:
        """`results` are those of `task.run(self.raw, ...)`."""

    @abstractmethod
    def attach_labels(self, predicted: Ints, scores: Array | None = None) -> Predictions:
        """`predicted` has one class per scored sample, in the order of `extract_features`."""

    @abstractmethod
    def extract_features(self, task: TaskType) -> Floats:
        """The front end's output for each scored sample."""

    @abstractmethod
    def sample_examples(
        self, task: TaskType, max_count: int, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        """Shuffled features and classes on which to train a baseline."""

    @abstractmethod
    def add_task_scores(
        self, evaluation: Evaluation, results: Array, predictions: Predictions
    ) -> tuple[Evaluation, EventTraces | None]:
        """Fills the task's field from the stacked integer and float `results` and integer `predictions`."""

    def subsample_scored(self, max_count: int, seed: int) -> Self:
        """Scores only about `max_count` samples, for a task with many samples per row."""
        return self

    def compute_accuracy(self, model: Model) -> float:
        """Of the integer model. Weights that cannot be quantized are a training failure, not bad input."""
        try:
            integer = quantize_model(model)
        except InputError as error:
            raise CheckFailed(str(error)) from error
        return self.convert_results(cast("TaskType", model.task), integer.run(self.raw)).accuracy


@dataclass(frozen=True)
class LoadedData:
    dataset: Dataset[Any, Any]
    description: str
    provenance: dict[str, Any]
    """The entries for `Model.training` of a model that is trained on `dataset`."""
    notes: tuple[str, ...] = ()
