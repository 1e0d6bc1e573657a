"""CT events as a `Dataset`."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.common.errors import InputError
from ctgen.common.progress import Progress, ignore_progress
from ctgen.ir.graph import Graph
from ctgen.model.model import Model
from ctgen.model.results.experiments import CtEvaluation, Evaluation, EventTraces, WorstEvent
from ctgen.tasks.ct.events import Events
from ctgen.tasks.ct.saturation import CLASS_NAMES, NONE
from ctgen.tasks.ct.task import CtTask
from ctgen.trainer.ct.config import CtTrainingConfig
from ctgen.trainer.ct.scoring import compute_residuals, score_detector, score_detector_by
from ctgen.trainer.ct.training import sample_windows, train_detector
from ctgen.trainer.experiments.dataset import Dataset, Fold
from ctgen.trainer.experiments.metrics import Predictions, estimate_mean, estimate_rare_rate

STEPS_PER_EPOCH = 100
WORST_EVENTS_PER_FAILURE = 2


def shorten_training(config: CtTrainingConfig, steps: int) -> CtTrainingConfig:
    """Sets `steps`, and reduces the epochs too, since each ends with a validation pass."""
    shortened = config.replace_steps(steps)
    if not config.front_end.peak_scaled:
        return shortened
    epochs = min(config.training.epochs, 1 + steps // STEPS_PER_EPOCH)
    return replace(shortened, training=replace(shortened.training, epochs=epochs))


@dataclass(frozen=True, eq=False)
class CtDataset(Dataset[CtTrainingConfig, CtTask]):
    row_noun: ClassVar[str] = "events"
    group_noun: ClassVar[str] = "event"

    events: Events
    class_names: tuple[str, ...] = CLASS_NAMES

    @property
    def raw(self) -> Array:
        return self.events.samples

    def __getitem__(self, rows: Ints) -> Self:
        return replace(self, events=self.events[rows])

    def split_folds(self, fold_count: int, seed: int) -> list[Fold]:
        names, group = np.unique(self.events.group, return_inverse=True)
        if not 2 <= fold_count <= len(names):
            raise InputError(
                f"{fold_count} folds need as many independent events or records, and there are {len(names):,}"
            )
        rng = np.random.default_rng(seed)
        assignment = (rng.permutation(len(names)) % fold_count)[group]
        return [
            (rng.permutation(np.flatnonzero(assignment != fold)), np.flatnonzero(assignment == fold))
            for fold in range(fold_count)
        ]

    def train_model(self, config: CtTrainingConfig, seed: int, progress: Progress = ignore_progress) -> Model:
        return train_detector(self.events, config, seed, progress).model

    def overlaps_training_data(self, model: Model) -> bool:
        """A model stores some of its training and validation events, as calibration data and test vectors."""
        length = min(self.events.length, model.calibration.shape[1], model.vectors.shape[1])
        stored = {
            row[:length].tobytes() for row in (*model.calibration, *model.vectors) if row[:length].any()
        }
        return any(row[:length].tobytes() in stored for row in self.raw)

    def compute_probabilities(self, task: CtTask, graph: Graph) -> Ints:
        return task.compute_probabilities(self.raw, graph).astype(np.int16)

    def convert_results(self, task: CtTask, results: Array, probabilities: Ints | None = None) -> Predictions:
        scored = self.events.scored
        scores = None if probabilities is None else probabilities[scored]
        return self.attach_labels(task.get_classes(results)[scored], scores)

    def attach_labels(self, predicted: Ints, scores: Array | None = None) -> Predictions:
        scored = self.events.scored
        allowed = np.eye(len(CLASS_NAMES), dtype=bool)[self.events.labels[scored]]
        groups = np.repeat(self.events.group, scored.sum(axis=1))
        return Predictions(allowed, predicted.astype(np.int8), groups, scores)

    def extract_features(self, task: CtTask) -> Floats:
        return sample_windows(self.events, task, self.raw.size, np.random.default_rng(0))[0]

    def sample_examples(self, task: CtTask, max_count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        features, labels = sample_windows(self.events, task, max_count, rng)
        order = rng.permutation(len(labels))
        return features[order], labels[order]

    def subsample_scored(self, max_count: int, seed: int) -> Self:
        events = self.events
        is_scored = np.random.default_rng(seed).random(events.error.shape) * events.scored.sum() < max_count
        return replace(self, events=replace(events, error=np.where(is_scored, events.error, np.nan)))

    def add_task_scores(
        self, evaluation: Evaluation, results: Array, predictions: Predictions
    ) -> tuple[Evaluation, EventTraces | None]:
        events, (integer, floating) = self.events, results
        classes, compensated = integer["saturation"], integer["compensated"]
        scored, healthy, saturated = events.scored, events.healthy, events.saturated
        flagged = ((classes != NONE) & scored).any(axis=1)
        error_counts = ((classes != events.labels) & scored).sum(axis=1)
        failures = {
            "false alarm": healthy & flagged,
            "missed": saturated & ~flagged,
            "wrong classes": ~healthy & flagged & (error_counts > 0),
        }
        worst = [
            WorstEvent(row, str(events.kind[row]), failure, int(error_counts[row]))
            for failure, mask in failures.items()
            for row in np.argsort(-error_counts * mask, kind="stable")[:WORST_EVENTS_PER_FAILURE].tolist()
            if mask[row]
        ]
        scores = CtEvaluation(
            score_detector(events, classes, compensated),
            score_detector(events, floating["saturation"], floating["compensated"]),
            estimate_rare_rate(flagged[healthy], events.group[healthy]),
            estimate_mean(compute_residuals(events, compensated)[saturated], events.group[saturated]),
            score_detector_by(events.kind, events, classes, compensated),
            worst,
        )
        rows = [event.row for event in worst]
        return replace(evaluation, ct=scores), EventTraces(events[rows], integer[rows]) if rows else None
