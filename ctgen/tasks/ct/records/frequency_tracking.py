"""Measurement of the frequency over time, so that a model always receives its samples per cycle.

The period is the lag of the first autocorrelation peak. Unlike a sine fit, this is unbiased for periodic
distortion (inrush, steady saturation), and a low peak rejects the windows that contain a transient.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ctgen.common.arrays import Floats
from ctgen.tasks.ct.records.grid import Grid
from ctgen.tasks.ct.records.record import Channel

POINTS_PER_CYCLE = 16
MAX_PERIOD_CYCLES = 4
MAX_FREQUENCY_RATIO = 1.8
"""Relative to nominal. Anything faster is a harmonic or ringing."""
MIN_PEAK_CORRELATION, MIN_PERIODIC_CORRELATION = 0.25, 0.97
MIN_RELATIVE_AMPLITUDE = 0.005
"""Of the largest current. A smaller signal may be interference at another frequency."""
MIN_PERIODIC_FRACTION = 0.1
"""Of a channel's windows with current. Noise is periodic by chance in about 1%."""
MAX_WINDOW_DIFFERENCE = 0.025
MAX_SINE_FIT_ERROR, MAX_FIT_DEVIATION = 0.003, 0.015
MEDIAN_WINDOW_COUNT = 7
NOMINAL_TOLERANCE, HYSTERESIS, CHANNEL_TOLERANCE = 0.04, 0.05, 0.08
"""Relative frequency deviations. The built-in models are trained within 0.05, and changing saturation
biases the measurement by up to 0.04."""
BLOCK_WINDOW_COUNT = 4096


@dataclass(frozen=True, eq=False)
class FrequencyTrack:
    """A piecewise constant frequency."""

    start_times: Floats
    frequencies: Floats
    median: float

    def warp_times(self, times: Floats, *, inverse: bool = False) -> Floats:
        """Maps seconds to a time axis on which the frequency is constant at `median`, or back."""
        if (self.frequencies == self.median).all():
            return times
        slopes, starts = self.frequencies / self.median, self.start_times
        warped_starts = np.append(0, np.cumsum(np.diff(starts) * slopes[:-1]))
        if inverse:
            slopes, starts, warped_starts = 1 / slopes, warped_starts, starts
        segments = np.searchsorted(starts[1:], times)
        warped: Floats = warped_starts[segments] + (times - starts[segments]) * slopes[segments]
        return warped


class _Measurements(NamedTuple):
    """One value per window; windows start every half cycle."""

    frequency_ratios: Floats
    """Relative to nominal; NaN where the window is not periodic."""
    amplitudes: Floats


def track_frequency(currents: Mapping[Channel, Floats], grid: Grid) -> tuple[FrequencyTrack, list[Channel]]:
    """Returns the track of the largest periodic current, and the channels at another frequency.

    `currents` are sampled on `grid`, which is at the nominal frequency.
    """
    nominal = grid.rate / grid.samples_per_cycle
    stride = max(grid.samples_per_cycle // POINTS_PER_CYCLE, 1)
    half_cycle = round(grid.samples_per_cycle / stride / 2)
    measurements = [_measure_windows(current, stride, half_cycle) for current in currents.values()]
    frequencies = np.array([item.frequency_ratios for item in measurements]) * (
        grid.rate / (2 * half_cycle * stride)
    )
    amplitudes = np.array([item.amplitudes for item in measurements])
    amplitudes *= np.array([channel.amperes or 1 for channel in currents])[:, None]
    active = amplitudes > MIN_RELATIVE_AMPLITUDE * amplitudes.max(initial=0)
    valid = active & ~np.isnan(frequencies)
    valid[valid.sum(axis=1) < np.maximum(MIN_PERIODIC_FRACTION * active.sum(axis=1), 1)] = False
    windows = np.flatnonzero(valid.any(axis=0))
    if not len(windows):
        peaks = {
            channel: np.nan_to_num(np.abs(current)).max() * (channel.amperes or 1)
            for channel, current in currents.items()
        }
        ratio = _fit_single_cycle(currents[max(peaks, key=peaks.__getitem__)], grid.samples_per_cycle)
        return _build_track(np.zeros(1), np.array([nominal * ratio]), nominal), []

    frequencies, valid = frequencies[:, windows], valid[:, windows]
    largest = np.where(valid, amplitudes[:, windows], 0).argmax(axis=0)
    padded = np.pad(frequencies[largest, np.arange(len(windows))], MEDIAN_WINDOW_COUNT // 2, "reflect")
    smoothed = np.median(sliding_window_view(padded, MEDIAN_WINDOW_COUNT), axis=1)
    outliers = [
        channel
        for channel, ratios, mask in zip(currents, frequencies / smoothed, valid, strict=True)
        if mask.sum() >= MEDIAN_WINDOW_COUNT and abs(np.median(ratios[mask]) - 1) > CHANNEL_TOLERANCE
    ]
    times = grid.times[windows * half_cycle * stride]
    return _build_track(times, smoothed, nominal), outliers if len(outliers) < len(currents) else []


def _measure_windows(current: Floats, stride: int, half_cycle: int) -> _Measurements:
    cycle, max_lag = 2 * half_cycle, 2 * half_cycle * MAX_PERIOD_CYCLES
    points = current[: len(current) // stride * stride].reshape(-1, stride) @ np.ones(stride, np.float32)
    # This band-pass filter removes the decaying offset and the high harmonics.
    filtered = np.convolve(points, np.repeat([1.0, -1.0], half_cycle // 2), "valid")
    window_count = max((len(filtered) - cycle) // half_cycle + 1, 0)
    padded = np.append(filtered, np.full(max_lag + cycle, np.nan))
    norms = np.sqrt(np.convolve(np.square(padded), np.ones(cycle), "valid"))
    segments = sliding_window_view(padded, cycle + max_lag)[::half_cycle][:window_count]
    lagged_norms = sliding_window_view(norms, max_lag + 1)[::half_cycle][:window_count]
    ratios = np.full(window_count, np.nan)
    for start in range(0, window_count, BLOCK_WINDOW_COUNT):
        block = slice(start, start + BLOCK_WINDOW_COUNT)
        lagged = sliding_window_view(segments[block], cycle, axis=1)
        with np.errstate(all="ignore"):
            products = np.einsum("wk,wlk->wl", lagged[:, 0], lagged)
            ratios[block] = cycle / _find_periods(products / lagged_norms[block] / lagged_norms[block, :1])
    # A window across a phase jump can appear periodic, but then disagrees with both adjacent windows.
    agrees = np.abs(np.diff(ratios, prepend=np.nan, append=np.nan)) < MAX_WINDOW_DIFFERENCE
    ratios[~(agrees[:-1] | agrees[1:]) | (ratios > MAX_FREQUENCY_RATIO)] = np.nan
    return _Measurements(ratios, np.nan_to_num(lagged_norms[:, 0]))


def _find_periods(correlations: Floats) -> Floats:
    """Returns the interpolated lag of each row's first peak, or NaN if that peak is too low."""
    centre = correlations[:, 1:-1]
    peaks = (
        (centre > correlations[:, :-2]) & (centre >= correlations[:, 2:]) & (centre > MIN_PEAK_CORRELATION)
    )
    peaks &= np.logical_or.accumulate(centre < 0, axis=1)
    lags = peaks.argmax(axis=1) + 1
    before, peak, after = (correlations[np.arange(len(lags)), lags + offset] for offset in (-1, 0, 1))
    shifts = (after - before) / (2 * (2 * peak - before - after))
    periodic = peaks.any(axis=1) & (peak + shifts * (after - before) / 4 > MIN_PERIODIC_CORRELATION)
    periods: Floats = np.where(periodic, lags + shifts, np.nan)
    return periods


def _fit_single_cycle(current: Floats, samples_per_cycle: int) -> float:
    """Returns the frequency over nominal of a fault too short to repeat, or 1 if no cycle is a clean sine."""
    magnitudes = np.nan_to_num(np.abs(current))
    start = max(int(magnitudes.argmax()) - 2 * samples_per_cycle, 0)
    interval = current[start : start + 5 * samples_per_cycle].astype(np.float64)
    if len(interval) < samples_per_cycle:
        return 1.0
    windows = sliding_window_view(interval, samples_per_cycle)
    windows = windows[np.ptp(windows, axis=1) > magnitudes.max() / 2]
    if not len(windows):
        return 1.0
    ratios, cycles = np.arange(0.6, 1.6, 0.01), np.arange(samples_per_cycle) / samples_per_cycle
    angles = 2 * np.pi * np.outer(ratios, cycles)
    terms = np.broadcast_arrays(1.0, cycles, np.square(cycles), np.sin(angles), np.cos(angles))
    bases = np.linalg.qr(np.stack(terms, axis=-1))[0]
    powers = np.square(windows @ bases)
    errors = (np.square(windows).sum(axis=1) - powers.sum(axis=2)) / np.maximum(
        powers[..., 3:].sum(axis=2), 1e-30
    )
    # Soft saturation can also fit a sine, but at a frequency that changes from window to window.
    fitted = ratios[errors.argmin(axis=0)][errors.min(axis=0) < MAX_SINE_FIT_ERROR]
    if len(fitted) < samples_per_cycle / 8:
        return 1.0
    # The median absolute deviation ignores the biased windows that overlap the fault's start or end.
    median = float(np.median(fitted))
    return median if np.median(np.abs(fitted - median)) < MAX_FIT_DEVIATION else 1.0


def _build_track(times: Floats, measured: Floats, nominal: float) -> FrequencyTrack:
    """Holds each frequency until the measurement deviates from it by HYSTERESIS."""

    def round_frequency(frequency: float) -> float:
        return nominal if abs(frequency / nominal - 1) <= NOMINAL_TOLERANCE else float(f"{frequency:.3g}")

    median = round_frequency(float(np.median(measured)))
    start_times, frequencies = [0.0], [median]
    for index, frequency in enumerate(measured.tolist()):
        if abs(frequency / frequencies[-1] - 1) <= HYSTERESIS:
            continue
        if index:
            # An interval without measurements is a transient, and belongs to the frequency after it.
            start_times.append(min(times[index], times[index - 1] + 1 / frequencies[-1]) + 1 / frequency)
        else:
            frequencies.pop()
        frequencies.append(round_frequency(frequency))
    return FrequencyTrack(np.maximum.accumulate(start_times), np.array(frequencies), median)
