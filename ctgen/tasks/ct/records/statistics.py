"""Per-cycle statistics of a resampled channel."""

import math
from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Floats

STEADY_CYCLES = 3
MIN_FUNDAMENTAL_FRACTION, SINE_FUNDAMENTAL_FRACTION = 0.1, 0.7
"""Of a cycle's power. A signal of one sign, such as a magnitude, cannot reach the second."""
MIN_AC_FRACTION = 0.03
"""Of a cycle's power. The ripple of an RMS or phasor magnitude is smaller."""
MIN_CYCLE_CORRELATION = 0.9


@dataclass(frozen=True)
class SignalStatistics:
    """All values are in the channel's unit."""

    peak: float = 0.0
    load: float = 0.0
    """The RMS of the first cycles if they are steady, and otherwise 0."""
    noise: float = 0.0
    is_alternating: bool = False
    """Whether the signal alternates at the line frequency, which a magnitude does not."""
    is_sustained: bool = False
    """Whether at least two of its largest cycles alternate, which excludes a spike."""


def split_cycles(current: Floats, samples_per_cycle: int) -> Floats:
    """Returns the whole cycles, with shape (cycle_count, samples_per_cycle)."""
    return current[: len(current) // samples_per_cycle * samples_per_cycle].reshape(-1, samples_per_cycle)


def compute_statistics(current: Floats, samples_per_cycle: int) -> SignalStatistics:
    """`current` is NaN wherever it cannot be classified."""
    peak = float(np.nan_to_num(np.abs(current)).max())
    cycles = split_cycles(current, samples_per_cycle)
    cycles = cycles[~np.isnan(cycles).any(axis=1)] / (peak or 1)
    if not len(cycles) or not peak:
        return SignalStatistics(peak)
    initial_rms = cycles[:STEADY_CYCLES].std(axis=1)
    is_steady = len(initial_rms) > 1 and initial_rms.max() < 1.1 * initial_rms.min()
    is_steady = is_steady and np.ptp(cycles[:STEADY_CYCLES].mean(axis=1)) < 0.05 * initial_rms.min()
    load = peak * float(initial_rms.max()) if is_steady else 0.0
    return SignalStatistics(peak, load, peak * estimate_noise(cycles), *_detect_alternation(cycles))


def estimate_noise(cycles: Floats) -> float:
    """Returns the noise's standard deviation in the quietest cycles."""
    # This second difference cancels the fundamental, and its median ignores the edges of saturation.
    lag = cycles.shape[1] // 16
    subset = cycles[:: len(cycles) // 1000 + 1]
    gain = 2 * math.cos(2 * math.pi * lag / cycles.shape[1])
    differences = subset[:, 2 * lag :] - gain * subset[:, lag:-lag] + subset[:, : -2 * lag]
    return 0.6 * float(np.quantile(np.median(np.abs(differences), axis=1), 0.1))


def _detect_alternation(cycles: Floats) -> tuple[bool, bool]:
    """Returns `is_alternating` and `is_sustained`."""
    angles = 2 * np.pi * np.arange(cycles.shape[1]) / cycles.shape[1]
    sines = np.column_stack([np.sin(angles), np.cos(angles)])
    power = np.square(cycles).sum(axis=1)
    sine_power = np.square(cycles @ np.linalg.qr(sines)[0].astype(np.float32)).sum(axis=1)
    has_sines = np.count_nonzero(sine_power > SINE_FUNDAMENTAL_FRACTION * power) >= STEADY_CYCLES

    # A rising magnitude has a sawtooth's fundamental, so each cycle's linear trend is removed first.
    is_large = power >= power.max() / 9
    basis = np.linalg.qr(np.column_stack([np.ones_like(angles), angles, sines]))[0].astype(np.float32)
    coefficients = cycles @ basis
    fundamental = np.square(coefficients[:, 2:]).sum(axis=1)
    excess = (fundamental - MIN_FUNDAMENTAL_FRACTION * power)[is_large]
    if has_sines and np.count_nonzero(excess > 0) >= 2:
        return True, True

    # Inrush on an offset has a small fundamental, but repeats from cycle to cycle.
    detrended = cycles - coefficients[:, :2] @ basis[:, :2].T
    ac_power = np.square(detrended).sum(axis=1)
    products = (detrended[1:] * detrended[:-1]).sum(axis=1)
    repeats = products > MIN_CYCLE_CORRELATION * np.sqrt(ac_power[1:] * ac_power[:-1])
    has_ac = (ac_power > MIN_AC_FRACTION * power) & (fundamental > MIN_FUNDAMENTAL_FRACTION * ac_power)
    is_periodic = np.count_nonzero(repeats & (has_ac & is_large)[1:]) >= STEADY_CYCLES
    return (
        bool(has_sines or is_periodic or excess.sum() > 0),
        bool(is_periodic or np.count_nonzero(excess > 0) >= 2),
    )
