"""Detection and compensation scores on a set of events."""

import numpy as np

from ctgen.common.arrays import Array, Bools, Floats, Ints
from ctgen.model.results.metrics import CtScores
from ctgen.tasks.ct.events import Events
from ctgen.tasks.ct.saturation import HEAVY, LIGHT, NONE, ONSET_ERROR, is_clear_cut


def _compute_mean(values: Array) -> float | None:
    return float(values.mean()) if values.size else None


def _compute_percentile(delays: Ints, percent: float) -> int | None:
    return int(np.percentile(delays, percent, method="inverted_cdf")) if delays.size else None


def compute_delays(events: Events, flagged: Bools) -> Ints:
    """For each event that reaches ONSET_ERROR, the samples until a flag, or `events.length` if missed."""
    scored = events.scored
    has_started = np.logical_or.accumulate((events.error >= ONSET_ERROR) & scored, axis=1)
    detected = flagged & has_started & scored
    onsets = has_started.argmax(axis=1)
    delays = np.where(detected.any(axis=1), detected.argmax(axis=1) - onsets, events.length)
    onset_delays: Ints = delays[has_started[:, -1]]
    return onset_delays


def compute_residuals(events: Events, current: Array) -> Floats:
    """Each event's RMS error in `current`, as a fraction of its true peak."""
    is_valid = ~np.isnan(events.error)
    errors = (events.true - current.astype(np.float32)) * is_valid
    squares = np.square(errors).sum(axis=1) / is_valid.sum(axis=1)
    fractions: Floats = np.sqrt(squares) / np.maximum(np.abs(events.true).max(axis=1), 1)
    return fractions


def score_detector(events: Events, classes: Ints, compensated: Array | None = None) -> CtScores:
    """`classes` and `compensated` have shape (events, samples), as in a model's results."""
    labels, scored, healthy, saturated = events.labels, events.scored, events.healthy, events.saturated
    correct, flagged = classes == labels, (classes != NONE) & scored
    delays = compute_delays(events, flagged)
    return CtScores(
        len(events),
        int(healthy.sum()),
        int(saturated.sum()),
        _compute_mean(correct[scored]),
        _compute_mean(correct[scored & is_clear_cut(events.error)]),
        _compute_mean(correct[labels == LIGHT]),
        _compute_mean(correct[labels == HEAVY]),
        _compute_mean(flagged[healthy].any(axis=1)),
        _compute_mean(delays == events.length),
        _compute_percentile(delays, 50),
        _compute_percentile(delays, 95),
        None if compensated is None else _compute_mean(compute_residuals(events, compensated)[saturated]),
        _compute_mean(compute_residuals(events, events.samples)[saturated]),
    )


def score_detector_by(
    keys: Array, events: Events, classes: Ints, compensated: Array | None = None
) -> dict[str, CtScores]:
    """Scores the events of each distinct value in `keys`, such as `events.kind`."""
    masks = {str(name): keys == name for name in np.unique(keys)}
    return {
        name: score_detector(events[rows], classes[rows], None if compensated is None else compensated[rows])
        for name, rows in masks.items()
    }
