"""The components of primary currents, in multiples of the rated peak."""

from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.trainer.simulation.sampler import ParameterSampler

CYCLE = 2 * np.pi


@dataclass(frozen=True)
class FaultRanges:
    """The ranges from which fault parameters are sampled."""

    fault_level: tuple[float, float] = (1.0, 50.0)
    """Symmetrical fault current over the CT's rated current."""
    x_over_r: tuple[float, float] = (1.5, 60.0)


class WaveformBuilder:
    """Times are in radians of each event's own frequency, from its first stored sample."""

    def __init__(self, sampler: ParameterSampler, times: Floats, fault_ranges: FaultRanges) -> None:
        self.sampler, self.fault_ranges = sampler, fault_ranges
        is_disturbed = sampler.sample_bernoulli(0.25)
        large, small = sampler.sample_uniform(-0.05, 0.05), sampler.sample_uniform(-0.004, 0.004)
        self.times: Floats = times * (1 + np.where(is_disturbed, large, small))

    def sample_onset(self) -> Floats:
        return CYCLE * self.sampler.sample_uniform(1.1, 3.5)

    def sample_later_time(self, start: Floats, min_cycles: float, max_cycles: float) -> Floats:
        return start + CYCLE * self.sampler.sample_uniform(min_cycles, max_cycles)

    def compute_elapsed(self, start: Floats) -> Floats:
        return np.maximum(self.times - start, 0)

    def compute_decay(self, start: Floats, time_constant: Floats) -> Floats:
        return np.exp(-np.minimum(self.compute_elapsed(start) / time_constant, 30))

    def build_sine(self, amplitude: Floats) -> Floats:
        return amplitude * np.sin(self.times + self.sampler.sample_angle())

    def build_harmonics(self, amplitude: Floats, orders: tuple[int, ...]) -> Floats:
        total = np.zeros_like(self.times)
        for order in orders:
            fraction = self.sampler.sample_uniform(0, 1) ** 2
            harmonic_amplitude = amplitude * fraction * (3 / max(order, 3)) * (1 if order % 2 else 0.3)
            total += harmonic_amplitude * np.sin(order * self.times + self.sampler.sample_angle())
        return total

    def build_load(self) -> Floats:
        amplitude = self.sampler.sample_uniform(0.03, 1.2) * self.sampler.sample_bernoulli(0.85)
        return self.build_sine(amplitude) + self.build_harmonics(
            amplitude * self.sampler.sample_log_uniform(0.003, 0.08), (3, 5, 7)
        )

    def sample_fault_level(self) -> Floats:
        sampler, limits = self.sampler, self.fault_ranges.fault_level
        is_logarithmic = sampler.sample_bernoulli(0.5)
        return np.where(is_logarithmic, sampler.sample_log_uniform(*limits), sampler.sample_uniform(*limits))

    def get_value(self, current: Floats, time: Floats) -> Floats:
        index = np.minimum((self.times < time).sum(axis=1, keepdims=True), self.times.shape[1] - 1)
        return np.take_along_axis(current, index, axis=1)

    def switch_current(self, before: Floats, after: Floats, start: Floats, x_over_r: Floats) -> Floats:
        """Switches an inductive circuit at `start`; a decaying DC offset keeps the current continuous."""
        offset = self.get_value(before - after, start)
        return np.where(self.times < start, before, after + offset * self.compute_decay(start, x_over_r))

    def apply_fault(self, before: Floats, start: Floats, level: Floats) -> Floats:
        sampler = self.sampler
        near_generator = sampler.sample_uniform(0, 0.4) * sampler.sample_bernoulli(0.25)
        decay = self.compute_decay(start, CYCLE * sampler.sample_log_uniform(1, 10))
        amplitude = level * (1 - near_generator * (1 - decay))
        arcing = self.build_harmonics(
            level * sampler.sample_log_uniform(0.003, 0.06) * sampler.sample_bernoulli(0.4), (2, 3, 5)
        )
        steady = self.build_sine(amplitude) + arcing
        x_over_r = sampler.sample_log_uniform(*self.fault_ranges.x_over_r)
        # A meshed network's offset has a fast part too.
        fast = sampler.sample_uniform(0, 0.4) * sampler.sample_bernoulli(0.3)
        slow_part = self.switch_current(before, steady, start, x_over_r)
        return slow_part + fast * (self.switch_current(before, steady, start, 0.2 * x_over_r) - slow_part)

    def build_ringing(self, start: Floats, amplitude: Floats) -> Floats:
        """A line's or a capacitor bank's natural frequencies, 2.5 to 40 times the system's."""
        sampler, elapsed = self.sampler, self.compute_elapsed(start)
        order, damping = sampler.sample_log_uniform(2.5, 25), sampler.sample_log_uniform(0.4, 8)
        modes = np.sin(order * elapsed) + sampler.sample_uniform(-0.6, 0.6) * np.sin(
            order * sampler.sample_uniform(1.3, 3) * elapsed
        )
        polarity = sampler.sample_choice(-1, 1)
        current: Floats = amplitude * polarity * modes * self.compute_decay(start, damping)
        return current

    def find_current_zero(self, current: Floats, start: Floats) -> Floats:
        """Returns the first zero crossing of `current` after `start`, or a time past the end if none."""
        crossed = (self.times >= start) & (current * self.get_value(current, start) <= 0)
        first = np.take_along_axis(self.times, crossed.argmax(axis=1, keepdims=True), axis=1)
        return np.where(crossed.any(axis=1, keepdims=True), first, self.times[:, -1:] + 1)

    def clear_fault(self, current: Floats, start: Floats) -> tuple[Floats, Floats]:
        """Returns the interrupted current and the clearing time. Load continues after a remote fault."""
        sampler, end = self.sampler, self.find_current_zero(current, start)
        after = self.build_sine(sampler.sample_uniform(0.1, 2) * sampler.sample_bernoulli(0.35))
        after += self.build_ringing(
            end, sampler.sample_log_uniform(0.02, 0.6) * sampler.sample_bernoulli(0.25)
        )
        return self.switch_current(current, after, end, sampler.sample_log_uniform(0.2, 5)), end
