"""Seeded, vectorized simulation of CT events."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.common.errors import InputError
from ctgen.common.progress import Progress, ignore_progress
from ctgen.model.results.training import SimulationSummary
from ctgen.tasks.ct.events import RATED_PEAK, SAMPLES_PER_CYCLE, Events, check_size, to_counts
from ctgen.tasks.ct.saturation import CLASS_NAMES, compute_saturation_error
from ctgen.tasks.ct.scenario import Scenario
from ctgen.trainer.optimization.config import check_choice, check_seed
from ctgen.trainer.simulation.cores import CORES
from ctgen.trainer.simulation.ct_parameters import (
    CtParameters,
    sample_paper_cts,
    sample_scenario_cts,
    sample_wide_cts,
)
from ctgen.trainer.simulation.currents import KINDS
from ctgen.trainer.simulation.line import RATED_AMPERES
from ctgen.trainer.simulation.measurement import MeasurementChain
from ctgen.trainer.simulation.sampler import ParameterSampler
from ctgen.trainer.simulation.waveforms import CYCLE, FaultRanges, WaveformBuilder

Mix = Literal["wide", "paper"]

CYCLES = 11
# The filters settle before the stored cycles, and resampling needs samples after them.
CYCLES_BEFORE, CYCLES_AFTER = 0.25, 0.25
MIN_STEPS_PER_CYCLE = 256
STEPS_PER_BATCH = 18_000_000
MAX_EVENTS_PER_CHAIN = 16
EVENTS_PER_CHUNK = 64
EXAMPLE_CANDIDATES = 64


@dataclass(frozen=True)
class Simulation:
    """Simulation options. The `paper` mix is faults on a 230 kV line, through one Lucas CT."""

    mix: Mix = "wide"
    kinds: tuple[str, ...] = ()
    """Empty selects all kinds of the mix."""
    cores: tuple[str, ...] = ()
    samples_per_cycle: int = SAMPLES_PER_CYCLE
    scenario: Scenario | None = None

    def __post_init__(self) -> None:
        check_choice("--mix", self.mix, get_args(Mix))
        for kind in self.kinds:
            check_choice("--kind", kind, KINDS)
        for core in self.cores:
            check_choice("--core", core, CORES)
        if self.scenario and (self.mix == "paper" or "line-fault" in self.kinds):
            raise InputError("--scenario cannot be combined with the paper's mix or --kind line-fault")

    @property
    def selected_kinds(self) -> Sequence[str]:
        if self.mix == "paper":
            return self.kinds or ("line-fault",)
        return self.kinds or [kind for kind in KINDS if not (self.scenario and kind == "line-fault")]

    @property
    def selected_cores(self) -> Sequence[str]:
        return self.cores or (("lucas",) if self.mix == "paper" else tuple(CORES))

    @property
    def fault_ranges(self) -> FaultRanges:
        if not self.scenario:
            return FaultRanges()
        level, x_over_r = self.scenario.fault_amperes / self.scenario.primary_amperes, self.scenario.x_over_r
        return FaultRanges((min(1.0, level / 2), level), (min(2.0, x_over_r / 2), x_over_r))

    @property
    def ct_ratio(self) -> tuple[float, float]:
        """The CT's primary and secondary rating in amperes."""
        scenario = self.scenario
        return (scenario.primary_amperes, scenario.secondary_amperes) if scenario else (RATED_AMPERES, 5.0)

    @property
    def frequency_hz(self) -> float:
        return self.scenario.frequency_hz if self.scenario else 60.0

    @property
    def steps_per_cycle(self) -> int:
        """A multiple of the sampling rate."""
        return self.samples_per_cycle * max(2, math.ceil(MIN_STEPS_PER_CYCLE / self.samples_per_cycle))

    def sample_cts(self, sampler: ParameterSampler, primary: Floats) -> CtParameters:
        if self.scenario:
            return sample_scenario_cts(sampler, self.scenario)
        if self.mix == "paper":
            return sample_paper_cts(sampler)
        return sample_wide_cts(sampler, primary, CYCLE / self.steps_per_cycle)

    def sample_measurement_chain(self, rng: np.random.Generator) -> MeasurementChain:
        if self.mix == "paper":
            return MeasurementChain(self.samples_per_cycle)
        return MeasurementChain.sample_random(rng, self.samples_per_cycle)


WIDE = Simulation()


def create_simulation(
    mix: Mix,
    kinds: Sequence[str],
    cores: Sequence[str],
    samples_per_cycle: int | None,
    scenario: Scenario | None,
) -> Simulation:
    """Normalizes the user's options. `samples_per_cycle` defaults to the scenario's, or else to 64."""
    if samples_per_cycle is None:
        samples_per_cycle = scenario.samples_per_cycle if scenario else SAMPLES_PER_CYCLE
    return Simulation(mix, _normalize_names(kinds), _normalize_names(cores), samples_per_cycle, scenario)


def _normalize_names(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.lower() for name in ([names] if isinstance(names, str) else names)))


def simulate_example(seed: int, simulation: Simulation, healthy: bool) -> Events:
    """Returns the first saturated event, or the first healthy one, among EXAMPLE_CANDIDATES."""
    candidates = simulate_events(EXAMPLE_CANDIDATES, seed, simulation)
    rows = np.flatnonzero(candidates.healthy if healthy else candidates.saturated)
    if not len(rows):
        state, remedy = ("healthy", "omit --healthy") if healthy else ("saturated", "pass --healthy")
        raise InputError(f"none of {len(candidates)} such events is {state}; {remedy}, or try another --seed")
    return candidates[rows[:1]]


def simulate_events(
    event_count: int, seed: int, simulation: Simulation = WIDE, progress: Progress = ignore_progress
) -> Events:
    """Returns `event_count` independent events in random order."""
    check_size(event_count, CYCLES * simulation.samples_per_cycle, simulation.samples_per_cycle)
    check_seed(seed)
    rng = np.random.default_rng(seed)
    batch_count = math.ceil(event_count * CYCLES * simulation.steps_per_cycle / STEPS_PER_BATCH)
    parts: list[Events] = []
    progress("simulating", 0, event_count)
    for batch in np.array_split(np.arange(event_count), batch_count):
        parts.append(_simulate_batch(len(batch), simulation, rng))
        progress("simulating", int(batch[-1]) + 1, event_count)
    return Events.concatenate(parts)


def summarize_events(events: Events, output: Path) -> SimulationSummary:
    kinds, kind_counts = np.unique(events.kind, return_counts=True)
    class_counts = np.bincount(events.labels[events.scored], minlength=len(CLASS_NAMES))
    return SimulationSummary(
        output,
        len(events),
        events.samples_per_cycle,
        int(events.saturated.sum()),
        int(events.healthy.sum()),
        dict(zip(kinds.tolist(), kind_counts.tolist(), strict=True)),
        dict(zip(CLASS_NAMES, class_counts.tolist(), strict=True)),
    )


def _simulate_batch(event_count: int, simulation: Simulation, rng: np.random.Generator) -> Events:
    steps, rate = simulation.steps_per_cycle, simulation.samples_per_cycle
    lead_samples = round(CYCLES_BEFORE * rate)
    indices = np.arange(-lead_samples * steps // rate, (CYCLES + CYCLES_AFTER) * steps)
    times = (indices * CYCLE / steps).astype(np.float32)
    currents = np.empty((2, event_count, len(times)), np.float32)
    primary, secondary = currents

    fractions = np.array([KINDS[kind][1] for kind in simulation.selected_kinds])
    kinds = rng.choice(simulation.selected_kinds, event_count, p=fractions / fractions.sum())
    for kind in dict.fromkeys(simulation.selected_kinds):
        rows = np.flatnonzero(kinds == kind)
        for start in range(0, len(rows), EVENTS_PER_CHUNK):
            batch_indices = rows[start : start + EVENTS_PER_CHUNK]
            sampler = ParameterSampler(rng, len(batch_indices))
            primary[batch_indices] = KINDS[kind][0](WaveformBuilder(sampler, times, simulation.fault_ranges))

    cts = simulation.sample_cts(ParameterSampler(rng, event_count), primary)
    cores = np.sort(np.resize(rng.permutation(simulation.selected_cores), event_count))
    for core in np.unique(cores):
        span = slice(np.searchsorted(cores, core), np.searchsorted(cores, core, "right"))
        secondary[span] = cts[span].simulate_secondary(primary[span], core, CYCLE / steps)

    measured = np.empty((3, event_count, CYCLES * rate), np.float32)
    # Cap events per measurement chain so that small data sets still cover many chains.
    events_per_chain = min(MAX_EVENTS_PER_CHAIN, 1 + event_count // 400)
    for start in range(0, event_count, events_per_chain):
        span = slice(start, min(start + events_per_chain, event_count))
        chain_outputs = simulation.sample_measurement_chain(rng).measure_currents(
            currents[:, span], steps, rate, ParameterSampler(rng, span.stop - start)
        )
        measured[:, span] = chain_outputs[..., lead_samples : lead_samples + CYCLES * rate]
    error = compute_saturation_error(measured[0], measured[1], rate, RATED_PEAK)
    events = Events(to_counts(measured[2]), measured[0], error, kinds, cores, np.arange(event_count), rate)
    return events[rng.permutation(event_count)]
