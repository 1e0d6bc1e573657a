"""Uniform resampling of a record at a model's rate, with NaN where the record has no data."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ctgen.common.arrays import Bools, Floats, Ints
from ctgen.common.errors import InputError
from ctgen.tasks.ct.records.record import MAX_SAMPLES, Channel, Record
from ctgen.tasks.ct.resampling import (
    FILTER_HALF_WIDTH,
    INTERPOLATION_POINTS,
    MAX_UNFILTERED_RATE_RATIO,
    MIN_SAMPLES_PER_CYCLE,
    resample_interval,
)
from ctgen.tasks.ct.runs import find_runs

MIN_RATE_FRACTION = 0.9
"""A recorder that tracks the frequency samples more slowly when the frequency falls."""
MIN_INTERPOLATED_SAMPLES_PER_CYCLE = 8
MAX_GAP_S = 60.0
"""Only this much of a gap has grid points."""
TOLERANCE = 1e-3
"""For rounding, in sample intervals."""
FAST, SLOW, SPARSE, BREAK = range(4)
"""The kinds of sample interval. Only the first two are interpolated."""


@dataclass(frozen=True)
class _Segment:
    source_slice: slice
    start_time: float
    grid_slice: slice


@dataclass(frozen=True, eq=False)
class Grid:
    record: Record
    samples_per_cycle: int
    rate: float
    times: Floats
    slow: Bools
    """True where the record has too few samples per cycle to show saturation."""
    segments: tuple[_Segment, ...]

    def resample_channel(self, channel: Channel) -> Floats:
        """Returns the channel at `times`: NaN in gaps, next to missing values, and once at each join."""
        resampled = np.full(len(self.times), np.nan, np.float32)
        for segment in self.segments:
            times, values = self.record.times[segment.source_slice], channel.values[segment.source_slice]
            missing = np.isnan(values)
            if missing.all():
                continue
            if missing.any():
                values = np.where(missing, np.interp(times, times[~missing], values[~missing]), values)
            output = resampled[segment.grid_slice]
            start_time = segment.start_time - channel.skew_s
            # The skew must not extrapolate by more than one source interval.
            limits = np.array([2 * times[0] - times[1], 2 * times[-1] - times[-2]])
            first, end = np.clip(np.ceil((limits - start_time) * self.rate), 0, len(output)).astype(int)
            if end > first:
                start_time += first / self.rate
                output[first:end] = resample_interval(times, values, start_time, end - first, self.rate)
        resampled[self.resample_mask(np.isnan(channel.values), channel.skew_s)] = np.nan
        return resampled

    def resample_mask(self, mask: Bools, skew_s: float) -> Bools:
        """Returns which grid points depend on a source sample where `mask` is true."""
        if not mask.any():
            return np.zeros(len(self.times), bool)
        times = self.record.times
        firsts, ends = find_runs(mask)
        intervals = np.minimum(self._get_intervals(firsts), self._get_intervals(ends - 1))
        is_filtered = intervals * self.rate * MAX_UNFILTERED_RATE_RATIO < 1
        radii = (
            intervals * (INTERPOLATION_POINTS / 2 - TOLERANCE) + FILTER_HALF_WIDTH / self.rate * is_filtered
        )
        edges = np.zeros(len(self.times) + 1, np.int32)
        np.add.at(edges, np.searchsorted(self.times, times[firsts] + skew_s - radii), 1)
        np.add.at(edges, np.searchsorted(self.times, times[ends - 1] + skew_s + radii), -1)
        return np.cumsum(edges[:-1], dtype=np.int32) > 0

    def _get_intervals(self, indices: Ints) -> Floats:
        times = self.record.times
        inner = np.clip(indices, 1, len(times) - 2)
        intervals: Floats = np.minimum(times[inner] - times[inner - 1], times[inner + 1] - times[inner])
        return intervals


def build_grid(record: Record, samples_per_cycle: int, frequency: float) -> Grid:
    """Returns a grid at `samples_per_cycle` x `frequency` Hz from the record's first sample to its last."""
    rate = samples_per_cycle * frequency
    intervals = np.diff(record.times)
    if len(intervals) < 2 or record.times[-1] + intervals[-1] < (1 - TOLERANCE) / frequency:
        raise InputError(
            f"{record.source} is shorter than a cycle: {len(record.times):,} samples in "
            f"{record.times[-1] * 1e3:.3g} ms, at {frequency:g} Hz"
            + "".join(f"; {note}" for note in record.notes)
        )
    max_cycle = 1 / (MIN_RATE_FRACTION * frequency)
    kinds = (intervals > max_cycle / MIN_SAMPLES_PER_CYCLE).astype(np.int8)
    kinds[intervals > max_cycle / MIN_INTERPOLATED_SAMPLES_PER_CYCLE] = SPARSE
    kinds[np.array(record.breaks, int) - 1] = BREAK
    bounds = [0, *(np.flatnonzero(np.diff(kinds)) + 1).tolist(), len(kinds)]
    ranges: list[tuple[int, int, bool]] = []
    segments = []
    next_step = size = 0
    for start, end in pairwise(bounds):
        kind, end_step = kinds[start], math.floor(record.times[end] * rate + TOLERANCE) + 1
        if kind >= SPARSE and end < len(kinds):
            end_step = max(math.ceil(record.times[end] * rate - TOLERANCE), next_step + 1)
        step_count = max(end_step - next_step, 0)
        if kind >= SPARSE:
            step_count = min(step_count, round(MAX_GAP_S * rate))
        elif step_count:
            segments.append(_Segment(slice(start, end + 1), next_step / rate, slice(size, size + step_count)))
        ranges.append((next_step, step_count, kind in (SLOW, SPARSE)))
        next_step, size = max(end_step, next_step), size + step_count
        if size > MAX_SAMPLES:
            raise InputError(
                f"{record.source} lasts {record.times[-1]:,.0f} s, and the limit is "
                f"{MAX_SAMPLES / rate:,.0f} s at {frequency:g} Hz; export a shorter interval"
            )
    first_steps, sizes, slow = map(np.array, zip(*ranges, strict=True))
    times = (np.arange(size) + np.repeat(first_steps - (np.cumsum(sizes) - sizes), sizes)) / rate
    return Grid(record, samples_per_cycle, rate, times, np.repeat(slow, sizes), tuple(segments))
