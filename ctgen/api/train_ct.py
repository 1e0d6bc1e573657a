"""`ctgen train ct`"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from ctgen.api.data_source import FileSource
from ctgen.common.files import PathLike, check_outputs
from ctgen.common.progress import Progress, ignore_progress
from ctgen.formats.ct_events import ChannelPairing, is_training_set, read_events
from ctgen.model.results.training import CtTraining
from ctgen.model.store import save_model
from ctgen.report.document import check_report_path, write_document
from ctgen.report.training_page import build_ct_training_page
from ctgen.trainer.ct.config import RECIPES, CtTrainingConfig
from ctgen.trainer.ct.pipeline import split_events, train_and_test
from ctgen.trainer.optimization.config import check_seed, resolve_recipe
from ctgen.trainer.simulation.simulator import simulate_events


def train_ct(
    output: PathLike = "ct.ctgen",
    *,
    data: PathLike | Iterable[PathLike] = (),
    recipe: str | CtTrainingConfig = "default",
    events: int | None = None,
    steps: int | None = None,
    hidden: Sequence[int] | None = None,
    seed: int = 0,
    scenario: PathLike | None = None,
    cores: Sequence[str] = (),
    samples_per_cycle: int | None = None,
    true: Sequence[int | str] = (),
    secondary: Sequence[int | str] = (),
    ratio: str | None = None,
    report: PathLike | None = None,
    progress: Progress = ignore_progress,
) -> CtTraining:
    """Train a CT saturation detector on simulated events, the user's studies, or both.

    Parameters
    ----------
    output : path, default: "ct.ctgen"
        The model file to write.
    data : path or paths, optional
        Training sets (.npz), and COMTRADE or CSV studies or directories of them.
    recipe : str or CtTrainingConfig, default: "default"
        "default", "small" or "paper".
    events : int, default: the recipe's, or 0 with a training set
        The number of events to simulate in addition to `data`.
    steps : int, default: the recipe's
        Weight updates in fine-tuning.
    hidden : sequence of int, default: the recipe's
        The widths of the hidden layers.
    seed : int, default: 0
        Seeds the simulation, the splits and training.
    scenario, cores, samples_per_cycle : optional
        As for `simulate`. A training set in `data` supplies the default `samples_per_cycle`.
    true, secondary : sequence of int or str, default: paired by name
        The studies' channels of true current and of CT output, in the same order.
    ratio : str, default: the scenario's or the study's
        The studies' CT ratio, such as "1200:5".
    report, progress : optional
        As for `evaluate`.

    Returns
    -------
    CtTraining
        With the integer model's scores on a test set.

    Raises
    ------
    InputError
        If an argument or a file is invalid.
    CheckFailed
        If training diverges.
    """
    config = resolve_recipe(recipe, RECIPES)
    config = config if steps is None else config.replace_steps(steps)
    config = config if hidden is None else replace(config, hidden=tuple(hidden))
    source = FileSource.from_options({"data": data, "scenario": scenario, "cores": cores})
    check_seed(seed)
    check_report_path(report)
    check_outputs([output, report], source.list_event_files())
    simulation = source.plan_simulation(config.mix, samples_per_cycle)
    if ratio is None and simulation.scenario:
        ratio = "{:f}:{:f}".format(*simulation.ct_ratio)
    sets = [path for path in source.paths if is_training_set(path)]
    studies = [path for path in source.paths if not is_training_set(path)]
    if events is None:
        events = 0 if sets else config.events

    rate, pairing = simulation.samples_per_cycle, ChannelPairing(true, secondary, ratio)
    records = read_events(studies, rate, pairing, progress) if studies else None
    parts = [read_events(sets, rate, progress=progress)] if sets else []
    if events or not source.paths:
        parts.append(simulate_events(events, seed, simulation, progress))
    training_set, test_set = split_events(parts, records, seed)
    trained, result = train_and_test(training_set, test_set, config, seed, Path(output), progress)
    names = [path.name for path in source.paths]
    provenance = {"data": names, "simulated": events, "simulation": asdict(simulation)}
    save_model(replace(trained.model, training=trained.model.training | provenance), output)
    if report is not None:
        pretraining = trained.summarize_pretraining(config.front_end.peak_scaled)
        write_document(report, build_ct_training_page(result, pretraining))
    return result
