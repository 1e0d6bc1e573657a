"""Trains and scores several classifiers on the same folds."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ctgen.common.errors import InputError
from ctgen.common.progress import Progress
from ctgen.model.model import Model, quantize_model
from ctgen.model.results.experiments import ClassifierResult, Comparison, Family, Margin
from ctgen.trainer.experiments.dataset import Dataset, Fold, LoadedData
from ctgen.trainer.experiments.metrics import Predictions, compute_metrics
from ctgen.trainer.experiments.parallel import run_parallel

MAX_TEST_SAMPLES = 12_000
"""Per CT fold; an SVM would take minutes to predict all samples."""
MAX_TRAINING_VALUES, MAX_TRAINING_SAMPLES = 300_000, 3000
"""For the training accuracy: the input values that are run, and the samples that are scored."""
MIN_TIMED_SECONDS = 0.02
TIMING_NOTE = "Times are of one core in Python, with tuning; ctgen's models are scored and sized in integers."


@dataclass(frozen=True)
class ComparisonOptions:
    fold_count: int
    model: Model | None
    steps: int | None
    windows: int | None
    load_builtin: Callable[[str], Model]


@dataclass(frozen=True)
class Classifier:
    predict: Callable[[Any], tuple[Predictions, float]]
    """Maps a data set to its predictions, and the predictions per second."""
    size_bytes: int | None = None
    hyperparameters: str = ""


@dataclass(frozen=True)
class ClassifierSpec:
    name: str
    family: Family
    fit: Callable[[Any, int], Classifier]
    """Takes a training set and a seed."""
    is_trainable: bool = True
    has_margin: bool = False
    """Whether its error is reported relative to the best baselines."""


@dataclass(frozen=True)
class _FoldResult:
    predictions: Predictions
    training_accuracy: float
    seconds: float
    speed: float
    size_bytes: int | None
    hyperparameters: str


def compare_classifiers(
    data: LoadedData,
    specs: Sequence[ClassifierSpec],
    fold_count: int,
    seed: int,
    job_count: int,
    progress: Progress,
) -> Comparison:
    dataset = data.dataset
    folds = dataset.split_folds(fold_count, seed)
    calls = [(spec, dataset, fold, seed) for spec in specs for fold in folds]
    fold_results = run_parallel(_run_fold, calls, job_count, "comparing", progress)
    results = [
        _aggregate_folds(spec, batch, dataset.class_names)
        for spec, batch in zip(specs, batched(fold_results, fold_count, strict=True), strict=True)
    ]
    ranked = sorted(results, key=lambda result: result.error)
    best_baselines = {result.family: result for result in reversed(ranked) if result.family != "ctgen"}
    margins = [
        Margin(result.name, family, best.name, result.error / best.error if best.error else None)
        for spec, result in zip(specs, results, strict=True)
        if spec.has_margin
        for family, best in sorted(best_baselines.items())
    ]
    return Comparison(
        data.description, fold_count, dataset.group_noun, ranked, margins, (*data.notes, TIMING_NOTE)
    )


def filter_specs(specs: list[ClassifierSpec], patterns: Sequence[str]) -> list[ClassifierSpec]:
    """A pattern selects the classifier of that name, or else all whose names contain it."""
    names, selected = [spec.name.lower() for spec in specs], set[str]()
    for pattern in map(str.lower, [patterns] if isinstance(patterns, str) else patterns):
        if not (matches := [pattern] if pattern in names else [name for name in names if pattern in name]):
            raise InputError(f"--only {pattern!r} matches none of: {'; '.join(spec.name for spec in specs)}")
        selected.update(matches)
    return [spec for spec in specs if not selected or spec.name.lower() in selected]


def measure_throughput[Result](function: Callable[[], Result], prediction_count: int) -> tuple[Result, float]:
    """Returns the result of `function`, and its predictions per second of CPU time."""
    start, result, call_count = time.process_time(), function(), 1
    while (seconds := time.process_time() - start) < MIN_TIMED_SECONDS:
        result, call_count = function(), call_count + 1
    return result, call_count * prediction_count / seconds


def create_config_spec(name: str, config: object, *, has_margin: bool = False) -> ClassifierSpec:
    def fit_model(dataset: Dataset[Any, Any], seed: int) -> Classifier:
        return wrap_model(dataset.train_model(config, seed))

    return ClassifierSpec(name, "ctgen", fit_model, has_margin=has_margin)


def wrap_model(model: Model) -> Classifier:
    """The size is that of 16-bit weights and 32-bit biases."""
    integer, task = quantize_model(model), model.task

    def predict_classes(dataset: Dataset[Any, Any]) -> tuple[Predictions, float]:
        raw = dataset.raw
        results, speed = measure_throughput(lambda: integer.run(raw), raw.size if task.stateful else len(raw))
        probabilities = dataset.compute_probabilities(task, integer.graph)
        return dataset.convert_results(task, results, probabilities), speed

    size_bytes = sum(2 * layer.weights.size + 4 * layer.bias.size for layer in model.layers)
    return Classifier(predict_classes, size_bytes)


def _run_fold(spec: ClassifierSpec, dataset: Dataset[Any, Any], fold: Fold, seed: int) -> _FoldResult:
    training_set, test_set = (dataset[rows] for rows in fold)
    with threadpool_limits(1):
        start = time.process_time()
        classifier = spec.fit(training_set, seed)
        seconds = time.process_time() - start
        predictions, speed = classifier.predict(test_set.subsample_scored(MAX_TEST_SAMPLES, seed))
        stride = 1 + training_set.raw.size // MAX_TRAINING_VALUES
        subset = training_set[np.arange(0, len(training_set), stride)]
        accuracy = classifier.predict(subset.subsample_scored(MAX_TRAINING_SAMPLES, seed))[0].accuracy
    return _FoldResult(
        predictions, accuracy, seconds, speed, classifier.size_bytes, classifier.hyperparameters
    )


def _aggregate_folds(
    spec: ClassifierSpec, folds: Sequence[_FoldResult], class_names: Sequence[str]
) -> ClassifierResult:
    def average_field(name: str) -> float:
        return float(np.mean([getattr(fold, name) for fold in folds]))

    return ClassifierResult(
        spec.name,
        spec.family,
        compute_metrics(Predictions.concatenate([fold.predictions for fold in folds]), class_names),
        [fold.predictions.accuracy for fold in folds],
        average_field("training_accuracy") if spec.is_trainable else None,
        average_field("seconds") if spec.is_trainable else None,
        average_field("speed"),
        None if folds[0].size_bytes is None else round(average_field("size_bytes")),
        [fold.hyperparameters for fold in folds if fold.hyperparameters],
    )
