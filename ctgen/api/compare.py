"""`ctgen compare`"""

from collections.abc import Sequence
from typing import Unpack

from ctgen.api.data_source import DataOptions, FileSource
from ctgen.api.evaluate import load_classifier
from ctgen.api.load import ModelLike
from ctgen.common.files import PathLike, check_outputs
from ctgen.common.progress import Progress, ignore_progress
from ctgen.model.results.experiments import Comparison
from ctgen.report.comparison_page import build_comparison_page
from ctgen.report.document import check_report_path, write_document
from ctgen.trainer.ct.config import CtTrainingConfig
from ctgen.trainer.dga.config import DgaTrainingConfig
from ctgen.trainer.experiments.comparison import ComparisonOptions, compare_classifiers, filter_specs
from ctgen.trainer.experiments.parallel import check_fold_count, resolve_job_count
from ctgen.trainer.experiments.registry import create_experiment


def compare(
    kind: str,
    *,
    recipe: str | CtTrainingConfig | DgaTrainingConfig = "default",
    model: ModelLike | None = None,
    only: Sequence[str] = (),
    folds: int | None = None,
    steps: int | None = None,
    windows: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    report: PathLike | None = None,
    progress: Progress = ignore_progress,
    **data_options: Unpack[DataOptions],
) -> Comparison:
    """Train and score ctgen's network and the papers' baselines on the same folds.

    Parameters
    ----------
    kind : {"ct", "dga"}
        The task.
    recipe : str or training configuration, default: "default"
        "default" or "paper"; for CT also "small".
    model : str, path or Model, default: the recipe's built-in
        CT: a trained model to score with the others.
    only : sequence of str, default: all
        Selects classifiers by name, or by a part of it.
    folds : int, default: 4 for CT and 5 for DGA
        The number of grouped folds.
    steps : int, default: 2000, or 150 for "paper"
        CT: the autoencoders' weight updates in each fold.
    windows : int, default: 80000
        CT: the baselines' training windows in each fold.
    seed, jobs, report, progress, **data_options
        As for `evaluate`.

    Returns
    -------
    Comparison

    Raises
    ------
    InputError
        If an argument or a file is invalid.
    CheckFailed
        If training diverges.
    """
    experiment = create_experiment(kind, FileSource.from_options(data_options), seed)
    job_count, fold_count = resolve_job_count(jobs), experiment.comparison_folds if folds is None else folds
    check_fold_count(fold_count)
    check_report_path(report)
    check_outputs([report], [model, *experiment.list_input_files()])
    trained = None if model is None else load_classifier(model)
    options = ComparisonOptions(fold_count, trained, steps, windows, load_classifier)
    data, specs = experiment.prepare_comparison(recipe, options, progress)
    result = compare_classifiers(data, filter_specs(specs, only), fold_count, seed, job_count, progress)
    if report is not None:
        write_document(report, build_comparison_page(result, kind))
    return result
