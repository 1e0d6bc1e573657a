"""Zero-delay resampling of currents to a model's rate.

Four-point cubic interpolation affects only the two intervals next to a slope discontinuity. A long sinc
filter would ring for a cycle around each fault inception, which resembles saturation.
"""

import math
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ctgen.common.arrays import Floats

MIN_SAMPLES_PER_CYCLE = 16
"""At a lower rate, a saturation pulse can fall between two samples."""

INTERPOLATION_POINTS = 4
MAX_UNFILTERED_RATE_RATIO = 1.05
"""Source rate over output rate, up to which no anti-alias filter is applied."""
CUTOFF = 0.42
"""The anti-alias filter's half-gain point, as a fraction of the output rate."""
FILTER_HALF_WIDTH = 3
"""In output samples."""
KAISER_BETA = 4.0
BLOCK_SAMPLES = 1 << 15


def resample(values: Floats, rate: float, new_rate: float) -> Floats:
    """Resamples uniformly sampled `values` along the last axis; both signals start at time 0.

    `rate` and `new_rate` may be in any common unit, such as samples per cycle.
    """
    times = np.arange(values.shape[-1]) / rate
    return resample_interval(times, values, 0.0, math.floor(times[-1] * new_rate + 1e-6) + 1, new_rate)


def resample_interval(
    times: Floats, values: Floats, start: float, sample_count: int, new_rate: float
) -> Floats:
    """Returns `sample_count` samples from time `start`; `times` must increase and have no gap."""
    factor = _select_oversampling_factor(times, sample_count, new_rate)
    oversampled = _interpolate_cubic(times, values, start, (sample_count - 1) * factor + 1, new_rate * factor)
    if factor == 1:
        return oversampled
    half_width = FILTER_HALF_WIDTH * factor
    offsets = np.arange(-half_width, half_width + 1) / factor
    taps = np.sinc(2 * CUTOFF * offsets) * np.kaiser(len(offsets), KAISER_BETA)
    # Odd reflection preserves the value and slope at both ends.
    padded = np.pad(
        oversampled,
        [(0, 0)] * (oversampled.ndim - 1) + [(half_width, half_width)],
        "reflect",
        reflect_type="odd",
    )
    windows = sliding_window_view(padded, len(taps), axis=-1)[..., ::factor, :]
    filtered: Floats = np.einsum("...k,k->...", windows, (taps / taps.sum()).astype(oversampled.dtype))
    return filtered


def _select_oversampling_factor(times: Floats, sample_count: int, new_rate: float) -> int:
    """Returns the multiple of `new_rate` that covers the source's highest rate."""
    if len(times) < 2 * INTERPOLATION_POINTS:
        return 1
    # Measured over several intervals, because recorders round their timestamps.
    rate = INTERPOLATION_POINTS / np.quantile(
        times[INTERPOLATION_POINTS:] - times[:-INTERPOLATION_POINTS], 0.02
    )
    max_factor = 8 * len(times) / sample_count
    return max(1, math.ceil(min(float(rate) / new_rate / MAX_UNFILTERED_RATE_RATIO, max_factor)))


def _interpolate_cubic(times: Floats, values: Floats, start: float, sample_count: int, rate: float) -> Floats:
    order = min(INTERPOLATION_POINTS, len(times))
    result = np.zeros((*values.shape[:-1], sample_count), np.result_type(values.dtype, np.float32))
    for block_start in range(0, sample_count, BLOCK_SAMPLES):
        output_times = start + np.arange(block_start, min(block_start + BLOCK_SAMPLES, sample_count)) / rate
        first = np.clip(np.searchsorted(times, output_times, "right") - order // 2, 0, len(times) - order)
        nodes = [times[first + offset] for offset in range(order)]
        distances = [output_times - node for node in nodes]
        weights = np.ones((order, len(output_times)))
        for lower, upper in combinations(range(order), 2):
            spacing = nodes[upper] - nodes[lower]
            weights[lower] *= distances[upper] / -spacing
            weights[upper] *= distances[lower] / spacing
        for offset, weight in enumerate(weights):
            node_values = np.take(values, first + offset, axis=-1)
            result[..., block_start : block_start + BLOCK_SAMPLES] += node_values * weight.astype(
                result.dtype
            )
    return result
