"""A scikit-learn estimator as a baseline in a comparison."""

import pickle
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ctgen.common.arrays import Floats, Ints
from ctgen.common.errors import InputError
from ctgen.tasks.task import Task
from ctgen.trainer.experiments.comparison import Classifier, measure_throughput
from ctgen.trainer.experiments.dataset import Dataset
from ctgen.trainer.experiments.metrics import Predictions

TUNING_FOLDS = 4
TUNING_FRACTION = 0.25
"""Tuning uses this fraction of `max_examples`."""


@dataclass(frozen=True)
class SklearnBaseline:
    build_estimator: Callable[..., Any]
    """Takes a seed, the number of examples in the final fit, and one candidate as keywords."""
    task: Task
    """Its front end computes the inputs."""
    max_examples: int
    candidates: Sequence[Mapping[str, Any]] = ({},)

    def __call__(self, dataset: Dataset[Any, Any], seed: int) -> Classifier:
        rng = np.random.default_rng(seed)
        examples = dataset.sample_examples(self.task, self.max_examples, rng)
        build_estimator = partial(self.build_estimator, seed % 2**32, len(examples[1]))
        hyperparameters = self._select_hyperparameters(build_estimator, dataset, seed, rng)
        estimator = _fit_estimator(build_estimator(**hyperparameters), examples)

        def predict_classes(test_set: Dataset[Any, Any]) -> tuple[Predictions, float]:
            features = test_set.extract_features(self.task)
            class_scores, speed = measure_throughput(
                lambda: _predict_scores(estimator, features), len(features)
            )
            scores = np.full((len(features), len(test_set.class_names)), -np.inf)
            scores[:, estimator.classes_] = class_scores
            return test_set.attach_labels(scores.argmax(axis=1), scores), speed

        description = ", ".join(f"{name} {value:.3g}" for name, value in hyperparameters.items())
        return Classifier(predict_classes, len(pickle.dumps(estimator)), description)

    def _select_hyperparameters(
        self,
        build_estimator: Callable[..., Any],
        dataset: Dataset[Any, Any],
        seed: int,
        rng: np.random.Generator,
    ) -> Mapping[str, Any]:
        """Returns the best candidate on a validation split of the training fold `dataset`."""
        if len(self.candidates) == 1:
            return self.candidates[0]
        example_count = round(TUNING_FRACTION * self.max_examples)
        training_set, validation_set = (
            dataset[rows].sample_examples(self.task, example_count, rng)
            for rows in dataset.split_folds(TUNING_FOLDS, seed)[0]
        )
        fitted = (_fit_estimator(build_estimator(**item), training_set) for item in self.candidates)
        return self.candidates[int(np.argmax([estimator.score(*validation_set) for estimator in fitted]))]


def _fit_estimator(estimator: Any, examples: tuple[Floats, Ints]) -> Any:
    if len(np.unique(examples[1])) < 2:
        raise InputError("a training fold contains only one class; add data with at least 2 classes")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return estimator.fit(*examples)


def _predict_scores(estimator: Any, features: Floats) -> Floats:
    has_margins = hasattr(estimator, "decision_function")
    scores: Floats = (estimator.decision_function if has_margins else estimator.predict_proba)(features)
    return scores if scores.ndim > 1 else np.column_stack([-scores, scores])
