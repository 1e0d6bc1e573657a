"""`ctgen tune`"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack, cast

from ctgen.api.build_costs import BuildCosts, ExportOptions
from ctgen.api.data_source import DataOptions, FileSource
from ctgen.codegen.targets import DEFAULT_TARGET
from ctgen.codegen.timing.profile import Profile
from ctgen.common.files import PathLike, check_outputs
from ctgen.common.progress import Progress, ignore_progress
from ctgen.model.results.experiments import Tuning
from ctgen.model.store import save_model
from ctgen.report.document import check_report_path, write_document
from ctgen.report.tuning_page import build_tuning_page
from ctgen.trainer.ct.config import CtTrainingConfig
from ctgen.trainer.dga.config import DgaTrainingConfig
from ctgen.trainer.experiments.registry import create_experiment
from ctgen.trainer.experiments.search import Method
from ctgen.trainer.experiments.space import Value
from ctgen.trainer.experiments.storage import get_sqlite_path, make_sqlite_url
from ctgen.trainer.experiments.tuning import SearchOptions, tune_model


def tune(
    kind: str,
    output: PathLike | None = None,
    *,
    method: str = "bayesian",
    trials: int = 20,
    vary: Mapping[str, Value | Sequence[Value]] | None = None,
    recipe: str | CtTrainingConfig | DgaTrainingConfig = "default",
    steps: int | None = None,
    final_steps: int | None = None,
    target: str = DEFAULT_TARGET,
    clock: str | float | None = None,
    rate: str | float | None = None,
    channels: int | None = None,
    weights: int = 16,
    max_load: str | float | None = None,
    max_flash: str | int | None = None,
    wait_states: int | None = None,
    multiplier_cycles: int = 1,
    cc: str | None = None,
    storage: str | None = None,
    seed: int = 0,
    report: PathLike | None = None,
    progress: Progress = ignore_progress,
    **data_options: Unpack[DataOptions],
) -> Tuning[Profile]:
    """Search for the most accurate model that fits a core, and save it.

    Parameters
    ----------
    kind : {"ct", "dga"}
        The task.
    output : path, default: KIND_tuned.ctgen
        The model file to write.
    method : {"bayesian", "random", "grid"}, default: "bayesian"
        The search method.
    trials : int, default: 20
        The total number of trials, including those already in `storage`.
    vary : mapping, optional
        Replaces ranges of the search space: a value, a sequence, or a string "low:high" per name.
    recipe : str or training configuration, default: "default"
        The starting point, which also sets the front end.
    steps, final_steps : int, default: 600 and 8000; 40 and 1000 for "paper"
        CT: weight updates in a trial, and for the winner.
    target, clock, rate, channels, weights, max_load, wait_states, multiplier_cycles, cc
        As for `export`, which the winner must pass with the same options.
    max_flash : str or int, optional
        The limit on code and weights, in bytes or as a string such as "8KB".
    storage : str, default: an SQLite file beside `output`
        The URL of the database of trials.
    seed, report, progress, **data_options
        As for `evaluate`, except that `events` defaults to 8000.

    Returns
    -------
    Tuning

    Raises
    ------
    InputError
        If an argument, a file or the storage is invalid.
    CheckFailed
        If no network fits the budget, or no finalist trains and exports.
    """
    experiment = create_experiment(kind, FileSource.from_options(data_options), seed)
    path = Path(f"{kind}_tuned.ctgen" if output is None else output)
    check_report_path(report)
    check_outputs([path], [])
    url = storage or make_sqlite_url(path.with_suffix(".search.db"))
    check_outputs([get_sqlite_path(url), path, report], experiment.list_input_files())
    search_options = SearchOptions(cast("Method", method), trials, vary or {}, url, path)
    plan = experiment.plan_search(recipe, steps, final_steps)
    export_options = ExportOptions(
        target, clock, rate, channels, weights, max_load, wait_states, multiplier_cycles, cc
    )
    costs = BuildCosts(plan.task, export_options, max_flash)
    model, result, traces = tune_model(experiment, plan, costs, search_options, progress)
    save_model(model, path)
    if report is not None:
        write_document(report, build_tuning_page(result, traces))
    return result
