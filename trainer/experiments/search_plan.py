"""How a search trains and scores its trials and its winner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctgen.common.errors import CheckFailed
from ctgen.common.progress import Progress
from ctgen.model.model import Model
from ctgen.model.results.experiments import Candidate, Trial
from ctgen.tasks.task import Task
from ctgen.trainer.experiments.dataset import Dataset, Fold
from ctgen.trainer.experiments.space import SHAPE_PARAMETERS, Space
from ctgen.trainer.optimization.config import OptimizerConfig

MAX_ERROR_RATIO, ERROR_TOLERANCE = 1.2, 0.01
RETRY_RATE_FACTOR = 1 / 3


@dataclass(frozen=True)
class SearchPlan:
    task: Task
    trial_config: Any
    """Shortened, so that it can be trained many times."""
    final_config: Any
    optimizer: OptimizerConfig
    default_space: Space
    note: str
    fold_count: int = 3
    scored_fold_count: int = 3
    max_training_rows: int | None = None
    """Per trial."""
    budget_remedy: str = "Raise the limits"

    @property
    def space(self) -> Space:
        """Scaled conjugate gradient has no learning rate, momentum or batch size to search."""
        if self.optimizer.optimiser != "scg":
            return self.default_space
        return {name: self.default_space[name] for name in (*SHAPE_PARAMETERS, "l2")}

    def create_objective(self, dataset: Dataset[Any, Any], seed: int) -> Callable[[Candidate], float]:
        """Returns a function that gives a candidate's validation error as an integer model."""
        splits = [
            (dataset[training_rows[: self.max_training_rows]], dataset[validation_rows])
            for training_rows, validation_rows in self._split_folds(dataset, seed)
        ]

        def compute_error(candidate: Candidate) -> float:
            config = self.trial_config.apply_overrides(**candidate.overrides)
            accuracies = [
                validation_set.compute_accuracy(training_set.train_model(config, seed))
                for training_set, validation_set in splits
            ]
            return 1 - float(np.mean(accuracies))

        return compute_error

    def train_winner(self, dataset: Dataset[Any, Any], trial: Trial, seed: int, progress: Progress) -> Model:
        """Trains on all of `dataset`, so its error on the trial's validation rows must not be much higher.

        A learning rate that suits a short trial can diverge in a long run, so a failure is retried at a
        lower one.
        """
        assert trial.error is not None
        validation_set = dataset[np.concatenate([rows for _, rows in self._split_folds(dataset, seed)])]
        attempts = [trial.overrides]
        if "learning_rate" in trial.settings:
            lower_rate = RETRY_RATE_FACTOR * trial.overrides["learning_rate"]
            attempts.append(trial.overrides | {"learning_rate": lower_rate})
        for overrides in attempts:
            try:
                model = dataset.train_model(self.final_config.apply_overrides(**overrides), seed, progress)
                error = 1 - validation_set.compute_accuracy(model)
                if error <= MAX_ERROR_RATIO * trial.error + ERROR_TOLERANCE:
                    return model
                cause = f"after full training, its error rose from {trial.error:.1%} to {error:.1%}"
            except CheckFailed as failure:
                cause = str(failure)
        raise CheckFailed(cause)

    def _split_folds(self, dataset: Dataset[Any, Any], seed: int) -> list[Fold]:
        return dataset.split_folds(self.fold_count, seed)[: self.scored_fold_count]
