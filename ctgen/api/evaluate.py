"""`ctgen evaluate`"""

from typing import Unpack

from ctgen.api.data_source import DataOptions, FileSource
from ctgen.api.load import ModelLike, load_for_task
from ctgen.common.files import PathLike, check_outputs
from ctgen.common.progress import Progress, ignore_progress
from ctgen.model.model import Model
from ctgen.model.results.experiments import Evaluation
from ctgen.report.document import check_report_path, write_document
from ctgen.report.evaluation_page import build_evaluation_page
from ctgen.tasks.task import FixedPointTask
from ctgen.trainer.experiments.evaluation import evaluate_model
from ctgen.trainer.experiments.parallel import resolve_job_count
from ctgen.trainer.experiments.registry import create_experiment


def evaluate(
    model: ModelLike,
    *,
    folds: int = 0,
    steps: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    report: PathLike | None = None,
    progress: Progress = ignore_progress,
    **data_options: Unpack[DataOptions],
) -> Evaluation:
    """Score a CT or DGA model on labelled data, or cross-validate its recipe.

    Parameters
    ----------
    model : str, path or Model
        A built-in's name, a model file or a loaded model.
    folds : int, default: 0
        With 2 or more, the model's recipe is retrained and scored in this many grouped folds.
    steps : int, default: as many per event as the model had
        CT: weight updates in each fold.
    seed : int, default: 0
        Seeds the simulation, the folds and training.
    jobs : int, default: one per core, up to 8
        Processes that train concurrently.
    report : path, optional
        An .html file to write, with plots.
    progress : callable, optional
        Called with a stage's name, its completed steps and its total steps.
    data : path or paths
        DGA: a table of labelled samples. CT: training sets or studies; by default, events are simulated.
    events : int, default: 4000
        CT: the number of events to simulate.
    cores, scenario, true, secondary, ratio : optional
        CT: as for `train_ct`.
    label, leave_out : str, optional
        DGA: as for `train_dga`.
    classes : {5, 7}, default: as labelled
        DGA: score in the classes F1 to F5, or in IEC's seven.

    Returns
    -------
    Evaluation

    Raises
    ------
    InputError
        If an argument or a file is invalid.
    CheckFailed
        If training diverges in a fold.
    """
    classifier = load_classifier(model)
    experiment = create_experiment(classifier.task.kind, FileSource.from_options(data_options), seed)
    check_report_path(report)
    check_outputs([report], [model, *experiment.list_input_files()])
    result, traces = evaluate_model(experiment, classifier, folds, steps, resolve_job_count(jobs), progress)
    if report is not None:
        write_document(report, build_evaluation_page(result, traces))
    return result


def load_classifier(model: ModelLike) -> Model:
    return load_for_task(model, FixedPointTask)[0]  # type: ignore[type-abstract]
