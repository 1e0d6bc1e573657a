"""Selection of a record's nominal frequency: the declared value, 50 Hz or 60 Hz."""

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.tasks.ct.records.record import Record

STANDARD_FREQUENCIES = (50.0, 60.0)
MIN_FREQUENCY, MAX_FREQUENCY = 10.0, 500.0
FIT_RATE_HZ = 1200
FIT_WINDOW_SAMPLES = 48
"""At least two cycles, over which the wrong frequency leaves about 0.4 of a sine's power unexplained."""
FIT_DURATION_S = 1.0
MAX_FITTED_CHANNELS = 24
MIN_SCORE, MIN_OVERRIDE_SCORE, MIN_OVERRIDE_MARGIN = 0.4, 0.9, 0.2


def select_nominal_frequency(record: Record) -> tuple[float, str | None]:
    """Returns the nominal frequency in Hz, and a note if the file does not declare that value."""
    declared = record.frequency if MIN_FREQUENCY <= (record.frequency or 0) <= MAX_FREQUENCY else None
    if declared and declared not in STANDARD_FREQUENCIES:
        return declared, None
    channels = record.channels[:MAX_FITTED_CHANNELS]
    scores = max((_score_frequencies(record.times, channel.values) for channel in channels), key=max)
    fitted = STANDARD_FREQUENCIES[scores[1] > scores[0]]
    if declared is None:
        basis = "from the waveforms" if max(scores) > MIN_SCORE else "by default; --frequency sets it"
        return fitted, f"the file declares no line frequency: using a nominal {fitted:g} Hz, {basis}"
    if fitted != declared and max(scores) > max(MIN_OVERRIDE_SCORE, min(scores) + MIN_OVERRIDE_MARGIN):
        return fitted, f"the file declares {declared:g} Hz, but the waveforms fit a nominal {fitted:g} Hz"
    return declared, None


def _score_frequencies(times: Floats, values: Floats) -> tuple[float, float]:
    """Returns the fractions of the power around the peak that a 50 Hz and a 60 Hz sine explain."""
    start = max(times[np.argmax(np.nan_to_num(np.abs(values)))] - FIT_DURATION_S / 2, 0)
    fit_times: Floats = np.arange(start, min(start + FIT_DURATION_S, times[-1]), 1 / FIT_RATE_HZ)
    size = min(FIT_WINDOW_SAMPLES, len(fit_times))
    if size < FIT_WINDOW_SAMPLES / 3:
        return 0.0, 0.0
    fit_times = fit_times[: len(fit_times) // size * size].reshape(-1, size)
    first, last = np.searchsorted(times, [start, start + FIT_DURATION_S])
    interval = slice(max(first - 1, 0), last + 1)
    windows = np.interp(fit_times, times[interval], values[interval])
    source_counts = np.searchsorted(times, fit_times[:, -1]) - np.searchsorted(times, fit_times[:, 0])
    windows = windows[(source_counts > size / 4) & ~np.isnan(windows).any(axis=1)].T
    offsets = np.arange(size) / FIT_RATE_HZ

    def compute_fit_error(*frequencies: float) -> float:
        sines = [wave(2 * np.pi * hertz * offsets) for hertz in frequencies for wave in (np.sin, np.cos)]
        basis, _ = np.linalg.qr(np.column_stack([np.ones(size), offsets, *sines]))
        return float(np.square(windows - basis @ (basis.T @ windows)).sum())

    total = compute_fit_error()
    if total <= 1e-9 * np.square(windows).sum():
        return 0.0, 0.0
    score_50, score_60 = (1 - compute_fit_error(hertz) / total for hertz in STANDARD_FREQUENCIES)
    return score_50, score_60
