"""Evaluates a model on a test set, or its training configuration by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ctgen.common.arrays import Array, Ints
from ctgen.common.errors import InputError
from ctgen.common.progress import Progress
from ctgen.model.model import Model, quantize_model
from ctgen.model.results.experiments import Evaluation, EventTraces
from ctgen.trainer.experiments.dataset import Dataset, Fold, LoadedData
from ctgen.trainer.experiments.experiment import TRAINING_DATA_NOTE, Experiment
from ctgen.trainer.experiments.metrics import compute_metrics
from ctgen.trainer.experiments.parallel import check_fold_count, run_parallel

TUNING_DATA_NOTE = (
    "`tune` selected this recipe on this data, so the cross-validation is optimistic; "
    "`ctgen info` shows the model's scores on the search's test set."
)


class ModelOutputs(NamedTuple):
    """The first axis holds the integer model's outputs, and then the float model's."""

    results: Array
    probabilities: Array


def evaluate_model(
    experiment: Experiment[Any],
    model: Model,
    fold_count: int,
    steps: int | None,
    job_count: int,
    progress: Progress,
) -> tuple[Evaluation, EventTraces | None]:
    """Scores `model` itself if `fold_count` is 0, and otherwise retrains it in each fold."""
    if fold_count:
        check_fold_count(fold_count)
    elif steps is not None:
        raise InputError("--steps applies only with --folds")
    model = experiment.adapt_model(model)
    data = experiment.load_test_data(model, fold_count, progress)
    dataset, is_training_data = data.dataset, experiment.is_training_data(model, data.dataset)
    if not fold_count:
        progress("scoring", 0, 1)
        if is_training_data:
            description = f"{data.description} (its own training data)"
            data = replace(data, description=description, notes=(*data.notes, TRAINING_DATA_NOTE))
        return score_outputs(model, data, run_model(model, dataset))
    folds = dataset.split_folds(fold_count, experiment.seed)
    config, notes = experiment.read_fold_config(model, len(folds[0][0]), steps)
    if is_training_data and "search" in model.training:
        notes.append(TUNING_DATA_NOTE)
    calls = [(dataset, config, fold, experiment.seed) for fold in folds]
    parts = run_parallel(_run_fold, calls, job_count, "folds", progress)
    test_rows = [rows for _, rows in folds]
    order = np.argsort(np.concatenate(test_rows))
    outputs = ModelOutputs(*(np.concatenate(arrays, axis=1)[:, order] for arrays in zip(*parts, strict=True)))
    return score_outputs(model, replace(data, notes=(*data.notes, *notes)), outputs, test_rows)


def run_model(model: Model, dataset: Dataset[Any, Any]) -> ModelOutputs:
    graphs = quantize_model(model).graph, model.graph
    return ModelOutputs(
        np.stack([model.task.run(dataset.raw, graph) for graph in graphs]),
        np.stack([dataset.compute_probabilities(model.task, graph) for graph in graphs]),
    )


def score_outputs(
    model: Model, data: LoadedData, outputs: ModelOutputs, fold_rows: Sequence[Ints] = ()
) -> tuple[Evaluation, EventTraces | None]:
    dataset, task = data.dataset, model.task
    integer, floating = (dataset.convert_results(task, *arrays) for arrays in zip(*outputs, strict=True))
    evaluation = Evaluation(
        model.name,
        data.description,
        dataset.group_noun,
        compute_metrics(integer, dataset.class_names),
        compute_metrics(floating, dataset.class_names),
        float(np.mean(integer.predicted == floating.predicted)),
        [dataset[rows].convert_results(task, outputs.results[0][rows]).accuracy for rows in fold_rows],
        ct=None,
        dga=None,
        notes=data.notes,
        credits=model.credits,
    )
    return dataset.add_task_scores(evaluation, outputs.results, integer)


def _run_fold(dataset: Dataset[Any, Any], config: object, fold: Fold, seed: int) -> ModelOutputs:
    return run_model(dataset[fold[0]].train_model(config, seed), dataset[fold[1]])
