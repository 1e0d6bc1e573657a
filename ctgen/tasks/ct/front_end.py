"""The network's input features; `firmware_templates/ct/` holds the equivalent C.

Currents are divided by the last cycle's peak, and their polarity is normalized so that the core's flux is
positive. The features then do not depend on a fault's magnitude or sign, and saturation always reduces
the current.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctgen.common.arrays import Array, Bools, Ints
from ctgen.common.errors import InputError
from ctgen.ir.operators.feedback import FINE_BITS, GAIN_BITS, MAX_LEAK, UNIT_BITS, normalize_counts

FEATURE_BITS = 14
OCTAVE = 64
"""Steps of `compute_log_level` per factor of 2."""
RECIPROCALS = tuple(round(2 ** (GAIN_BITS + 3) / (OCTAVE + step + 0.5)) for step in range(OCTAVE))
PEAK_BLOCKS = 5
AVERAGE_LENGTH = 4
# (leak, shift) of each leaky integral: its time constant is 2^leak samples, and it is shifted right by shift.
FLUXES = ((5, 1), (7, 2), (9, 3))
SWING_LEAK = 9
ROUGHNESS_LEAK = 6
MAX_AGE = 127
MAX_LAG = 511
FIXED_PEAK = 64
"""Without peak scaling, currents are divided by this many rated peaks."""

# Output indices after the three class logits, with peak scaling only.
MISSING, EVIDENCE, FEEDBACK_START = 3, 4, 5
MISSING_BITS = 10
"""A MISSING output of 2^MISSING_BITS equals one peak of missing current."""


def compute_log_level(value: Ints) -> Ints:
    """OCTAVE x log2(value / 8), interpolated linearly between powers of two, for values of 8 to 65,535."""
    fraction, exponent = np.frexp(value.astype(np.float32))
    steps: Ints = (exponent - 5) * OCTAVE + (fraction * (2 * OCTAVE)).astype(np.int32)
    return steps


def compute_gain(level: Ints) -> Ints:
    """2^GAIN_BITS divided by the peak whose `compute_log_level` is `level`."""
    gain: Ints = np.array(RECIPROCALS, np.int32)[level % OCTAVE] >> (level // OCTAVE)
    return gain


class Features(NamedTuple):
    """The front end's outputs. All but `values` have shape (sample_count, event_count)."""

    values: Ints
    """Shape (sample_count, extracted_count, event_count); excludes the feedback features."""
    peak: Ints
    gain: Ints
    """Negative where the polarity was inverted."""
    energized: Bools
    """False where the current has stayed within the noise floor for the timeout."""
    retained: Bools
    """False where the feedback state is cleared after the sample."""

    @property
    def signed_peak(self) -> Ints:
        return self.peak * np.sign(self.gain)


@dataclass(frozen=True)
class FrontEnd:
    """The features, in the order of the fields."""

    taps: tuple[int, ...]
    """Lags of single samples, in samples."""
    averages: tuple[int, ...] = ()
    """Lags of four-sample means; each is the lag of its newest sample."""
    peak_scaled: bool = True
    """Whether to normalize magnitude and polarity, and to add three fluxes and the peak's log level."""
    history: bool = False
    """Whether to add the flux's distances from its recent minimum and maximum, the time since the last zero
    crossing, and the mean magnitude of the current's second difference."""
    current_memory: tuple[int, ...] = ()
    """For each output that is averaged over 2^n samples and fed back as an input, its n. The averages are
    stored in counts, so that they are normalized like a current."""
    plain_memory: tuple[int, ...] = ()
    """As `current_memory`, but stored and fed back unscaled."""

    def __post_init__(self) -> None:
        lags = (*self.taps, *self.averages)
        if not self.taps or not all(0 <= lag <= MAX_LAG for lag in lags) or len(lags) > MAX_LAG:
            raise InputError(
                f"the front end needs 1 to {MAX_LAG} taps, each with a lag of 0 to {MAX_LAG} samples"
            )
        if not all(0 <= leak <= MAX_LEAK for leak in self.feedback_leaks):
            raise InputError(f"each entry of current_memory and plain_memory must be 0 to {MAX_LEAK}")
        if not self.peak_scaled and (self.averages or self.history or self.feedback_leaks):
            raise InputError("a front end with peak_scaled=False cannot have averages, history or memory")

    @property
    def feedback_leaks(self) -> tuple[int, ...]:
        return self.current_memory + self.plain_memory

    @property
    def extracted_count(self) -> int:
        return len(self.taps) + len(self.averages) + (len(FLUXES) + 1) * self.peak_scaled + 4 * self.history

    @property
    def max_lag(self) -> int:
        return max(*self.taps, *(lag + AVERAGE_LENGTH - 1 for lag in self.averages), 2)

    def get_block_length(self, samples_per_cycle: int) -> int:
        """The peak spans the current block and the four before it, which cover every tap and one cycle."""
        return -(-max(self.max_lag, samples_per_cycle) // (PEAK_BLOCKS - 1))

    def extract_features(
        self, inputs: Array, rated_peak: int, samples_per_cycle: int
    ) -> tuple[Ints, Ints, Ints]:
        """The features, peak and gain for `inputs` (event_count, sample_count), from a zero state."""
        event_count, sample_count = inputs.shape
        padded = np.zeros((self.max_lag + sample_count, event_count), np.int32)
        padded[self.max_lag :] = inputs.T

        def get_delayed(lag: int) -> Ints:
            return padded[self.max_lag - lag :][:sample_count]

        features = np.empty((sample_count, self.extracted_count, event_count), np.int16)
        columns = iter(features.transpose(1, 0, 2))
        if not self.peak_scaled:
            peak = np.full((sample_count, event_count), FIXED_PEAK * rated_peak, np.int32)
            gain = (1 << GAIN_BITS) // peak
            for lag in self.taps:
                next(columns)[:] = normalize_counts(get_delayed(lag) << FINE_BITS, peak, gain)
            return features, peak, gain

        current = get_delayed(0)
        peak = np.maximum(_compute_block_peak(current, self.get_block_length(samples_per_cycle)), rated_peak)
        level = compute_log_level(peak)
        fluxes = [_integrate_leaky(current, leak) >> shift for leak, shift in FLUXES]
        inverted, unsigned_gain = fluxes[0] < 0, compute_gain(level)
        gain = np.where(inverted, -unsigned_gain, unsigned_gain)
        for lag in self.taps:
            next(columns)[:] = (get_delayed(lag) * gain) >> (GAIN_BITS - UNIT_BITS)
        for lag in self.averages:
            mean = (sum(get_delayed(lag + offset) for offset in range(AVERAGE_LENGTH)) + 2) >> 2
            next(columns)[:] = (mean * gain) >> (GAIN_BITS - UNIT_BITS)
        for flux in fluxes:
            next(columns)[:] = normalize_counts(flux, peak, gain)
        next(columns)[:] = (level - compute_log_level(np.array(rated_peak))) * 8
        if self.history:
            rise, fall = (_integrate_leaky(signed, SWING_LEAK, minimum=0) for signed in (current, -current))
            next(columns)[:] = normalize_counts(np.where(inverted, fall, rise) >> 2, peak, unsigned_gain)
            next(columns)[:] = normalize_counts(np.where(inverted, rise, fall), peak, unsigned_gain)
            next(columns)[:] = _count_samples_since((current < 0) != (get_delayed(1) < 0)) * 64
            second_difference = current - 2 * get_delayed(1) + get_delayed(2)
            roughness = _integrate_leaky(np.abs(second_difference), ROUGHNESS_LEAK)
            next(columns)[:] = compute_log_level(normalize_counts(roughness, peak, unsigned_gain) + 8) * 8
        return features, peak, gain


def _integrate_leaky(values: Ints, leak: int, minimum: int | None = None) -> Ints:
    integrals, accumulator = np.empty_like(values), np.zeros_like(values[0])
    for row, value in zip(integrals, values, strict=True):
        accumulator = np.add(accumulator, value - (accumulator >> leak), out=row)
        if minimum is not None:
            np.maximum(accumulator, minimum, out=accumulator)
    return integrals


def _compute_block_peak(current: Ints, block_length: int) -> Ints:
    sample_count, event_count = current.shape
    magnitudes = np.pad(np.abs(current), ((0, -sample_count % block_length), (0, 0)))
    peaks = np.maximum.accumulate(magnitudes.reshape(-1, block_length, event_count), axis=1)
    block_peaks = peaks[:, -1:].copy()
    for block_lag in range(1, PEAK_BLOCKS):
        np.maximum(peaks[block_lag:], block_peaks[:-block_lag], out=peaks[block_lag:])
    return peaks.reshape(-1, event_count)[:sample_count]


def _count_samples_since(restarts: Array) -> Ints:
    indices = np.arange(len(restarts), dtype=np.int32)[:, None]
    ages: Ints = np.minimum(indices - np.maximum.accumulate(np.where(restarts, indices, -1), axis=0), MAX_AGE)
    return ages
