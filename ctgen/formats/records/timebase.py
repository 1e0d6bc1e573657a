"""Sample times from declared rates and timestamps, either of which may be wrong."""

from itertools import pairwise

import numpy as np

from ctgen.common.arrays import Bools, Floats
from ctgen.common.errors import InputError
from ctgen.formats.records.configuration import Configuration
from ctgen.formats.records.samples import RawSamples

GAP_RATIO = 1.6
"""A step that exceeds the adjacent steps by this factor is a gap."""
NEIGHBOR_OFFSETS = np.arange(1, 6)
MIN_LINEARIZED_SAMPLES = 32
MIN_STEP_S = 1e-9
MAX_DURATION_S = 1e7

TimeAxis = tuple[Floats, tuple[int, ...]]
"""Seconds from the first sample, and the indices of the samples that follow a gap or a join."""


def build_comtrade_time_axis(samples: RawSamples, configuration: Configuration, source: str) -> TimeAxis:
    if configuration.rates:
        return _build_axis_from_rates(samples, configuration, source)
    valid_indices = np.flatnonzero(~np.isnan(samples.timestamps))
    steps, _ = _unwrap_steps(np.diff(samples.timestamps[valid_indices]), samples.timestamps)
    if not (steps > 0).any() and len(samples.timestamps) > 1:
        raise InputError(
            f"{source} has neither a sample rate nor timestamps; put the rate in its configuration"
        )
    sample_steps = np.full(len(samples.timestamps) - 1, np.nan)
    if len(valid_indices) > 1:
        sample_steps[valid_indices[0] : valid_indices[-1]] = np.repeat(
            steps / np.diff(valid_indices), np.diff(valid_indices)
        )
    joins = ~(sample_steps >= 0)
    if joins.any():
        sample_steps[joins] = np.median(sample_steps[sample_steps > 0])
    times, breaks = build_time_axis(
        np.concatenate([[0], np.cumsum(sample_steps * configuration.timestamp_unit_s)]), source
    )
    return times, tuple(sorted({*breaks, *_list_break_indices(joins)}))


def _build_axis_from_rates(samples: RawSamples, configuration: Configuration, source: str) -> TimeAxis:
    """Uses the declared rates, except where sample numbers or timestamps show a gap."""
    rates, ends = np.array(configuration.rates).T
    indices = np.arange(1, len(samples.numbers))
    skips = np.diff(samples.numbers)
    skipped = np.zeros(len(indices), bool)
    if len(indices) and np.mean(skips == 1) > 0.8:
        # A jump that the next sample number reverses is a corrupt number, not a gap.
        skipped = (skips > 1) & (skips < configuration.sample_count) & ~(np.append(skips[1:], 1) < 1)
        skipped &= ~(np.append(1, skips[:-1]) < 1)
        indices = indices + np.append(0, np.cumsum(np.where(skipped, skips - 1, 0))[:-1]).astype(np.int64)
    period = 1 / rates[np.minimum(np.searchsorted(ends, indices), len(rates) - 1)]
    steps, breaks = period * np.where(skipped, skips, 1), skipped

    timestamp_steps, wrapped = _unwrap_steps(np.diff(samples.timestamps), samples.timestamps)
    unit_s = _estimate_timestamp_unit(timestamp_steps, steps)
    if unit_s:
        error = timestamp_steps * unit_s - steps
        deviates = np.abs(error) > np.maximum(period / 2, 1.5 * unit_s)
        corrupt = deviates[:-1] & deviates[1:] & (np.abs(error[:-1] + error[1:]) < period[1:] / 2)
        deviates &= ~(np.append(corrupt, False) | np.append(False, corrupt))
        accepted = deviates & (timestamp_steps > 0) & ~wrapped
        steps = np.where(accepted, timestamp_steps * unit_s, steps)
        # Recorders differ on which rate the step between two rates has.
        max_periods = np.maximum(period, np.append(period[1:], 0))
        breaks = (deviates & ~accepted) | (steps > GAP_RATIO * max_periods)
    times = np.concatenate([[0], np.cumsum(steps)])
    _check_times(times, source)
    return times, _list_break_indices(breaks)


def _unwrap_steps(steps: Floats, timestamps: Floats) -> tuple[Floats, Bools]:
    """Returns the steps of a counter that may overflow at 16 or 32 bits, and a mask of the overflows."""
    modulus = 2.0**32 if (np.abs(timestamps) >= 2**16).any() else 2.0**16
    wrapped = steps < -modulus / 2
    return np.where(wrapped, steps + modulus, steps), wrapped


def _estimate_timestamp_unit(timestamp_steps: Floats, steps: Floats) -> float | None:
    """Returns seconds per timestamp unit if the timestamps match the rates; headers often misstate it."""
    rising = timestamp_steps > 0
    if not rising.any() or np.mean(rising) < 0.8:
        return None
    unit_s = float(np.median(steps[rising] / timestamp_steps[rising]))
    steady = np.abs(timestamp_steps * unit_s - steps) < steps / 2
    return float(steps[steady].sum() / timestamp_steps[steady].sum()) if np.mean(steady) > 0.8 else None


def build_time_axis(times: Floats, source: str) -> TimeAxis:
    """Takes non-decreasing times and removes their rounding, which would appear as noise."""
    times = times - times[0]
    steps = np.diff(times)
    if len(steps) < 2:
        _check_times(times, source)
        return times, ()
    # Coarse rounding also produces long steps, but more often than gaps occur.
    if np.count_nonzero(steps > 0.9 * steps.max()) > max(3, len(steps) / 200) and _linearize_times(times):
        breaks: tuple[int, ...] = ()
    else:
        breaks = _list_break_indices(_find_gaps(steps))
        for start, end in pairwise((0, *breaks, len(times))):
            if end - start >= MIN_LINEARIZED_SAMPLES:
                _linearize_times(times[start:end])
    _check_times(times, source)
    return times - times[0], breaks


def _find_gaps(steps: Floats) -> Bools:
    padded = np.pad(steps, len(NEIGHBOR_OFFSETS), "reflect")
    gaps: Bools = steps > GAP_RATIO * np.minimum(
        np.append(steps[1], steps[:-1]), np.append(steps[1:], steps[-2])
    )
    indices = np.flatnonzero(gaps)[:, None] + len(NEIGHBOR_OFFSETS)
    median_steps = np.maximum(
        np.median(padded[indices - NEIGHBOR_OFFSETS], axis=1),
        np.median(padded[indices + NEIGHBOR_OFFSETS], axis=1),
    )
    gaps[gaps] = steps[gaps] > GAP_RATIO * median_steps
    return gaps


def _linearize_times(times: Floats) -> bool:
    """Makes `times` uniform in place, and returns True, if rounding explains every deviation."""
    indices = np.arange(len(times)) - (len(times) - 1) / 2
    line = times.mean() + indices * (indices @ times) / (indices @ indices)
    steps = np.diff(times)
    step_range = np.ptp(steps)
    # Rounding gives steps of two lengths; a variable-step solver gives more.
    has_two_lengths = np.minimum(steps - steps.min(), steps.max() - steps).max() < step_range / 100
    is_uniform = bool(
        np.abs(times - line).max() <= 0.6 * step_range and (has_two_lengths or step_range < steps.mean() / 4)
    )
    if is_uniform:
        times[:] = line
    return is_uniform


def _check_times(times: Floats, source: str) -> None:
    increases = np.diff(times) >= MIN_STEP_S / 2
    if not increases.all():
        index = int(np.argmin(increases))
        raise InputError(f"{source}: sample {index + 2} is no later than the one before it; check the times")
    if not times[-1] <= MAX_DURATION_S:
        raise InputError(f"{source} would last {times[-1]:.3g} s; check its sample rate and time multiplier")


def _list_break_indices(steps: Bools) -> tuple[int, ...]:
    return tuple((np.flatnonzero(steps) + 1).tolist())
