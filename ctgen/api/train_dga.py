"""`ctgen train dga`"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ctgen.api.gas_samples import gas_samples
from ctgen.common.files import PathLike, check_outputs
from ctgen.common.progress import Progress, ignore_progress
from ctgen.model.results.training import DgaTraining
from ctgen.model.store import save_model
from ctgen.report.document import check_report_path, write_document
from ctgen.report.training_page import build_dga_training_page
from ctgen.trainer.dga.config import RECIPES, DgaTrainingConfig
from ctgen.trainer.dga.pipeline import describe_provenance, validate_and_train
from ctgen.trainer.dga.training import MIN_GROUPS
from ctgen.trainer.optimization.config import resolve_recipe


def train_dga(
    data: PathLike,
    output: PathLike = "dga.ctgen",
    *,
    recipe: str | DgaTrainingConfig = "default",
    folds: int = 5,
    seed: int = 0,
    label: str | None = None,
    leave_out: str | None = None,
    report: PathLike | None = None,
    progress: Progress = ignore_progress,
    **overrides: Any,
) -> DgaTraining:
    """Cross-validate a recipe on a table of labelled gas samples, and then train it on all of them.

    Parameters
    ----------
    data : path
        A CSV or xlsx table with the five gases and a label.
    output : path, default: "dga.ctgen"
        The model file to write.
    recipe : str or DgaTrainingConfig, default: "default"
        "default" or "paper".
    folds : int, default: 5
        The number of grouped folds; 0 skips the cross-validation.
    seed : int, default: 0
        Seeds the folds and training.
    label : str, default: "fault"
        The column of labels.
    leave_out : str, optional
        A column that marks rows to exclude.
    report, progress : optional
        As for `evaluate`.
    **overrides
        Replace the recipe's hyperparameters, named as the command's options: `hidden=(16, 8)`, `l2=1e-4`.

    Returns
    -------
    DgaTraining

    Raises
    ------
    InputError
        If an argument or the table is invalid, or the table is too small to train on.
    CheckFailed
        If training diverges.
    """
    config = resolve_recipe(recipe, RECIPES).apply_overrides(**overrides)
    check_report_path(report)
    check_outputs([output, report], [data])
    labelled = gas_samples(data, label=label, leave_out=leave_out, min_group_count=MIN_GROUPS)
    model, result = validate_and_train(labelled.samples, config, folds, seed, Path(output), progress)
    provenance = describe_provenance(labelled.samples, Path(data).name, leave_out)
    save_model(replace(model, training=model.training | provenance), output)
    result = replace(result, skipped=labelled.skipped)
    if report is not None:
        write_document(report, build_dga_training_page(result, is_distilled=bool(config.synthetic)))
    return result
