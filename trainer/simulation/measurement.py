"""From the CT's terminals to the detector: input transformer, anti-alias filter, ADC and resampling."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from ctgen.common.arrays import Floats
from ctgen.tasks.ct.events import RATED_PEAK
from ctgen.tasks.ct.resampling import resample
from ctgen.trainer.simulation.sampler import ParameterSampler

RECORDER_RATES = (16, 20, 24, 32, 36, 40, 48)
RESAMPLED_FRACTION = 0.3
# Each is a design function, its order, and its cutoff as a fraction of the sampling rate.
FILTERS = (
    (signal.butter, 2, 0.25),
    (signal.butter, 2, 0.4),
    (signal.butter, 3, 0.33),
    (signal.butter, 4, 0.4),
    (signal.bessel, 2, 0.3),
    (signal.bessel, 4, 0.45),
    (signal.butter, 1, 0.3),
    (signal.butter, 1, 1.0),
)
INPUT_TRANSFORMER_CYCLES = (20, 50, 150)
"""Time constants, in cycles, of the high-pass response of a relay's input transformer."""


@dataclass(frozen=True)
class MeasurementChain:
    """One relay's filter, sampling rate and ADC."""

    rate: int
    """In samples per cycle."""
    anti_alias: int = 0
    """An index into FILTERS."""
    droop_cycles: float | None = None
    has_errors: bool = False
    """Whether it adds noise, offset, coarse quantization and clipping."""

    @classmethod
    def sample_random(cls, rng: np.random.Generator, samples_per_cycle: int) -> MeasurementChain:
        return cls(
            int(rng.choice(RECORDER_RATES)) if rng.random() < RESAMPLED_FRACTION else samples_per_cycle,
            int(rng.integers(len(FILTERS))),
            float(rng.choice(INPUT_TRANSFORMER_CYCLES)) if rng.random() < 0.12 else None,
            has_errors=True,
        )

    def sample_currents(self, currents: Floats, simulation_rate: int) -> Floats:
        """Filters `currents` (rated peaks at `simulation_rate`), and returns counts at `self.rate`."""
        design, order, corner = FILTERS[self.anti_alias]
        cutoff = min(corner * self.rate, 0.3 * simulation_rate)
        sections = design(order, cutoff, fs=simulation_rate, output="sos")
        filtered = signal.sosfilt(sections, currents)
        positions = np.arange(0, currents.shape[-1] - 1, simulation_rate / self.rate)
        indices = positions.astype(int)
        before, after = filtered[..., indices], filtered[..., indices + 1]
        interpolated = before + (positions - indices) * (after - before)
        return np.asarray(interpolated * RATED_PEAK, np.float32)

    def digitize_counts(self, counts: Floats, sampler: ParameterSampler) -> Floats:
        if not self.has_errors:
            return np.rint(counts + 0.5 * sampler.sample_noise(counts.shape[1]))
        if self.droop_cycles:
            droop = signal.butter(1, 1 / (2 * np.pi * self.droop_cycles), "high", fs=self.rate, output="sos")
            counts = signal.sosfilt(droop, counts).astype(np.float32)
        peak = np.abs(counts).max(axis=1, keepdims=True)
        noise = RATED_PEAK * sampler.sample_log_uniform(0.001, 0.03)
        noise += peak * sampler.sample_log_uniform(3e-4, 0.01) * sampler.sample_bernoulli(0.25)
        offset = RATED_PEAK * sampler.sample_log_uniform(0.001, 0.08) * sampler.sample_choice(-1, 1)
        resolution = np.where(sampler.sample_bernoulli(0.2), sampler.sample_log_uniform(1, 10), 1)
        analog = counts + offset + noise * sampler.sample_noise(counts.shape[1])
        quantized = resolution * np.rint(analog / resolution)
        clipped = sampler.sample_bernoulli(0.04) & (peak > 8 * RATED_PEAK)
        limit = np.where(clipped, peak * sampler.sample_uniform(0.6, 1), np.inf)
        digitized: Floats = np.clip(quantized, -limit, limit)
        return digitized

    def measure_currents(
        self, currents: Floats, simulation_rate: int, samples_per_cycle: int, sampler: ParameterSampler
    ) -> Floats:
        """Returns the true current, the secondary current and the ADC's output at `samples_per_cycle`."""
        true, secondary = self.sample_currents(currents, simulation_rate)
        measured = np.stack([true, secondary, self.digitize_counts(secondary, sampler)])
        return (
            measured if self.rate == samples_per_cycle else resample(measured, self.rate, samples_per_cycle)
        )
