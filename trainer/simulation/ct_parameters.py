"""The CT and burden of each simulated event."""

from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.tasks.ct.scenario import Scenario
from ctgen.trainer.simulation.cores import CORES, ExcitationCurve, solve_secondary_current
from ctgen.trainer.simulation.sampler import ParameterSampler

SLOPE_RANGE = (10.0, 35.0)
LOSS_RANGE = (0.001, 0.01)
AIR_CORE_RANGE = (2e-4, 1e-2)
# A burden is the voltage across the loop at rated current over the saturation voltage: 1/20 for a CT that
# just meets its class.
BURDEN_RANGE = (1 / 200, 1 / 6)
MAX_OVERLOAD_RANGE = (2.5, 12.0)
"""Bounds the burden voltage at the current's peak, in multiples of the saturation voltage."""


@dataclass(frozen=True)
class CtParameters:
    """Each array has shape (event_count, 1), per unit as in `cores`."""

    current: Floats
    slope: Floats
    loss: Floats
    air_core: Floats
    resistance: Floats
    reactance: Floats
    remanence: Floats

    def __getitem__(self, rows: slice) -> CtParameters:
        return CtParameters(*(column[rows] for column in vars(self).values()))

    def simulate_secondary(self, primary: Floats, core: str, step: float) -> Floats:
        current, slope, loss, air_core, resistance, reactance, remanence = (
            np.ascontiguousarray(column[:, 0], np.float32) for column in vars(self).values()
        )
        excitation = ExcitationCurve(current, slope, loss, air_core)
        remanence = np.clip(remanence, -excitation.max_remanence, excitation.max_remanence)
        return solve_secondary_current(
            primary, CORES[core](excitation, remanence), resistance, reactance, remanence, step
        )


def _sample_remanence(sampler: ParameterSampler, limit: float) -> Floats:
    return sampler.sample_uniform(-limit, limit) * sampler.sample_bernoulli(0.7)


def sample_wide_cts(sampler: ParameterSampler, primary: Floats, step: float) -> CtParameters:
    """Samples oversized to severely undersized CTs. A quarter are sized to peak just below the knee."""
    peak = np.maximum(np.abs(primary).max(axis=1, keepdims=True), 1)
    remanence = _sample_remanence(sampler, 0.8)
    flux = np.maximum(np.abs(np.cumsum(primary, axis=1)).max(axis=1, keepdims=True) * step, 1)
    matched_burden = (1 - np.abs(remanence)) * sampler.sample_uniform(0.2, 0.9) / flux
    burden = sampler.sample_log_uniform(*BURDEN_RANGE)
    burden = np.minimum(burden, sampler.sample_log_uniform(*MAX_OVERLOAD_RANGE) / peak)
    burden = np.where(sampler.sample_bernoulli(0.25), np.minimum(matched_burden, BURDEN_RANGE[1]), burden)
    is_resistive = sampler.sample_bernoulli(0.65)
    angle = np.where(is_resistive, sampler.sample_uniform(0, 0.15), sampler.sample_uniform(0.15, np.pi / 3))
    return CtParameters(
        sampler.sample_log_uniform(0.7, 2.5),
        sampler.sample_log_uniform(*SLOPE_RANGE),
        sampler.sample_log_uniform(*LOSS_RANGE),
        sampler.sample_log_uniform(*AIR_CORE_RANGE),
        burden * np.cos(angle),
        burden * np.sin(angle),
        remanence,
    )


def sample_paper_cts(sampler: ParameterSampler) -> CtParameters:
    """A 1200:5 C400 CT with 0.5 to 8 ohms of burden."""
    burden = (0.6 + sampler.sample_log_uniform(0.5, 8)) * 5 / 460
    return CtParameters(
        sampler.sample_choice(2.0),
        sampler.sample_choice(22.0),
        sampler.sample_choice(0.005),
        sampler.sample_choice(5e-4),
        burden,
        burden * sampler.sample_uniform(0, 0.3),
        _sample_remanence(sampler, 0.8),
    )


def sample_scenario_cts(sampler: ParameterSampler, scenario: Scenario) -> CtParameters:
    """Samples the scenario's CT, allowing for data-sheet margin and for the return lead's burden."""
    per_ohm = scenario.secondary_amperes / scenario.saturation_volts * sampler.sample_log_uniform(0.6, 1.5)
    if scenario.slope is None:
        slope = sampler.sample_log_uniform(12, 30)
    else:
        slope = scenario.slope * sampler.sample_log_uniform(0.8, 1.25)
    return CtParameters(
        sampler.sample_choice(scenario.exciting_amperes / scenario.secondary_amperes),
        slope,
        sampler.sample_log_uniform(*LOSS_RANGE),
        sampler.sample_log_uniform(*AIR_CORE_RANGE),
        scenario.resistance_ohms * per_ohm,
        scenario.reactance_ohms * per_ohm,
        _sample_remanence(sampler, scenario.remanence),
    )
