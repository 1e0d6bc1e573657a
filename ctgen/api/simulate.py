"""`ctgen simulate`"""

from collections.abc import Sequence
from pathlib import Path

from ctgen.common.errors import InputError
from ctgen.common.files import PathLike, check_outputs
from ctgen.common.progress import Progress, ignore_progress
from ctgen.formats import training_set
from ctgen.formats.ct_events import write_event_record
from ctgen.formats.scenario import read_scenario
from ctgen.model.results.training import SimulationSummary
from ctgen.trainer.simulation.simulator import (
    Mix,
    create_simulation,
    simulate_events,
    simulate_example,
    summarize_events,
)

DEFAULT_EVENT_COUNT = 2000


def simulate(
    output: PathLike = "events.npz",
    *,
    events: int | None = None,
    seed: int = 0,
    mix: Mix = "wide",
    kinds: Sequence[str] = (),
    cores: Sequence[str] = (),
    samples_per_cycle: int | None = None,
    scenario: PathLike | None = None,
    healthy: bool = False,
    progress: Progress = ignore_progress,
) -> SimulationSummary:
    """Simulate CT events: many as a training set, or one as a COMTRADE record.

    Parameters
    ----------
    output : path, default: "events.npz"
        A training set (.npz), or a record (.cfg, written with its .dat).
    events : int, default: 2000
        The number of events in a training set.
    seed : int, default: 0
        Seeds the simulation.
    mix : {"wide", "paper"}, default: "wide"
        All kinds of event, or only faults on the paper's 230 kV line.
    kinds, cores : sequence of str, default: all of the mix
        The kinds of event, and the core models ("lucas", "psrc", "jiles-atherton").
    samples_per_cycle : int, default: the scenario's, or 64
        The sampling rate, 16 to 256.
    scenario : path, optional
        A TOML file that describes the CT and the system.
    healthy : bool, default: False
        Whether a record holds a healthy event instead of a saturated one.
    progress : callable, optional
        As for `evaluate`.

    Returns
    -------
    SimulationSummary

    Raises
    ------
    InputError
        If an argument or the scenario is invalid, or the record's .dat exists and ctgen did not write it.
    """
    path = Path(output)
    is_record = path.suffix.lower() == ".cfg"
    if not is_record and path.suffix.lower() != training_set.SUFFIX:
        raise InputError(f"{path}: name a .npz file for a training set, or a .cfg file for one event")
    if is_record and events not in (None, 1):
        raise InputError(f"{path} holds one event; name a .npz file for {events}")
    if healthy and not is_record:
        raise InputError("--healthy applies only to a .cfg file; a training set includes healthy events")
    check_outputs([path], [scenario])
    installation = None if scenario is None else read_scenario(scenario)
    simulation = create_simulation(mix, kinds, cores, samples_per_cycle, installation)
    if is_record:
        simulated = simulate_example(seed, simulation, healthy)
        write_event_record(simulated, path, simulation.ct_ratio, simulation.frequency_hz)
    else:
        simulated = simulate_events(
            DEFAULT_EVENT_COUNT if events is None else events, seed, simulation, progress
        )
        training_set.write_training_set(simulated, path)
    return summarize_events(simulated, path)
