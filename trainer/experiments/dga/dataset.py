"""Labelled gas samples as a `Dataset`."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ctgen.common.arrays import Array, Bools, Floats, Ints
from ctgen.common.progress import Progress, ignore_progress
from ctgen.ir.graph import Graph
from ctgen.model.model import Model
from ctgen.model.results.experiments import DgaEvaluation, Evaluation
from ctgen.tasks.dga.classical import METHODS
from ctgen.tasks.dga.faults import CLASSES, NORMAL, PAPER_CLASSES, convert_class_masks, parse_labels
from ctgen.tasks.dga.front_end import convert_to_tenths
from ctgen.tasks.dga.gases import convert_to_ppb
from ctgen.tasks.dga.samples import GasSamples
from ctgen.tasks.dga.task import DgaTask
from ctgen.trainer.dga.config import DgaTrainingConfig
from ctgen.trainer.dga.credits import find_credits
from ctgen.trainer.dga.folds import split_folds
from ctgen.trainer.dga.pipeline import compute_data_digest
from ctgen.trainer.dga.scoring import find_gated
from ctgen.trainer.dga.training import train_classifier
from ctgen.trainer.experiments.dataset import Dataset, Fold
from ctgen.trainer.experiments.metrics import NO_PREDICTION, Predictions, estimate_mean


def select_class_names(labels: Bools, model_classes: tuple[str, ...]) -> tuple[str, ...]:
    """The paper's five classes if all labels are among them (such as F4 or T1/T2), else `model_classes`."""
    is_paper_label = (labels[:, None] == parse_labels(np.array(PAPER_CLASSES))).all(axis=2).any(axis=1)
    return PAPER_CLASSES if is_paper_label.all() and (labels.sum(axis=1) > 1).any() else model_classes


@dataclass(frozen=True, eq=False)
class DgaDataset(Dataset[DgaTrainingConfig, DgaTask]):
    row_noun: ClassVar[str] = "samples"
    group_noun: ClassVar[str] = "group"

    samples: GasSamples
    class_names: tuple[str, ...] = CLASSES

    @property
    def raw(self) -> Array:
        return convert_to_tenths(self.samples.ppm)

    @property
    def allowed(self) -> Bools:
        return convert_class_masks(self.samples.labels, self.class_names)

    def __getitem__(self, rows: Ints) -> Self:
        return replace(self, samples=self.samples[rows])

    def split_folds(self, fold_count: int, seed: int) -> list[Fold]:
        return split_folds(self.samples, fold_count, seed)

    def train_model(
        self, config: DgaTrainingConfig, seed: int, progress: Progress = ignore_progress
    ) -> Model:
        return train_classifier(self.samples, config, seed, progress).model

    def overlaps_training_data(self, model: Model) -> bool:
        """A model stores no sample, but it records a digest of its data and credits the public sources."""
        has_common_source = not set(find_credits(self.samples.sources)).isdisjoint(model.credits)
        return has_common_source or model.training.get("data_digest") == compute_data_digest(self.samples)

    def compute_probabilities(self, task: DgaTask, graph: Graph) -> Ints:
        probabilities: Ints = task.run(self.raw, graph)["probability"]
        return probabilities

    def convert_results(
        self, task: DgaTask, results: Array, probabilities: Ints | None = None
    ) -> Predictions:
        class_mapping = convert_class_masks(parse_labels(np.array(task.class_names)), self.class_names)
        scores = None if probabilities is None else probabilities @ class_mapping.astype(np.int32)
        return self.attach_labels(class_mapping.argmax(axis=1)[task.get_classes(results)], scores)

    def attach_labels(self, predicted: Ints, scores: Array | None = None) -> Predictions:
        return Predictions(self.allowed, predicted, self.samples.groups, scores)

    def predict_classical(self, method: str) -> Predictions:
        """A prediction such as D1/D2 is correct for either class; DT, S or no prediction is incorrect."""
        predictions = METHODS[method].apply(convert_to_ppb(self.samples.ppm))
        predicted_sets = convert_class_masks(parse_labels(predictions), self.class_names)
        best = (predicted_sets.astype(int) + (predicted_sets & self.allowed)).argmax(axis=1)
        return self.attach_labels(np.where(predicted_sets.any(axis=1), best, NO_PREDICTION))

    def add_task_scores(
        self, evaluation: Evaluation, results: Array, predictions: Predictions
    ) -> tuple[Evaluation, None]:
        groups = self.samples.groups
        gated = self.attach_labels(np.where(find_gated(self.samples), NORMAL, predictions.predicted))
        classical = {
            method.title: estimate_mean(self.predict_classical(name).correct, groups)
            for name, method in METHODS.items()
        }
        return replace(evaluation, dga=DgaEvaluation(estimate_mean(gated.correct, groups), classical)), None

    def extract_features(self, task: DgaTask) -> Floats:
        return task.front_end(self.raw) * task.feature_scale

    def sample_examples(self, task: DgaTask, max_count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """A sample appears once for each class that its label allows."""
        rows, classes = rng.permutation(np.argwhere(self.allowed))[:max_count].T
        return self.extract_features(task)[rows], classes
