"""Classification metrics, with confidence intervals from a bootstrap over groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import binomtest

from ctgen.common.arrays import Array, Bools, Floats, Ints
from ctgen.model.results.metrics import MEASURES, ClassMetrics, Estimate, Metrics, Roc

NO_PREDICTION = -1
BOOTSTRAP_RESAMPLES = 1000
MIN_GROUPS = 5
"""With fewer groups, no interval is reported."""
ROC_POINTS = 150


@dataclass(frozen=True, eq=False)
class Predictions:
    """A classifier's predictions with their labels, one row per sample."""

    allowed: Bools
    """Shape (samples, classes): the classes that each label allows."""
    predicted: Ints
    """A class index, or NO_PREDICTION, which counts as incorrect."""
    groups: Ints
    scores: Array | None = None
    """Shape (samples, classes): higher for a likelier class. Integer scores are not negative."""

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        scores = [part.scores for part in parts if part.scores is not None]
        return cls(
            np.concatenate([part.allowed for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            np.concatenate([part.groups for part in parts]),
            np.concatenate(scores) if scores else None,
        )

    @property
    def correct(self) -> Bools:
        correct: Bools = self.allowed[np.arange(len(self.predicted)), self.predicted]
        correct &= self.predicted != NO_PREDICTION
        return correct

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())


def compute_metrics(predictions: Predictions, class_names: Sequence[str]) -> Metrics:
    """A label that allows several classes counts as the predicted one if allowed, else as its first."""
    class_count = len(class_names)
    labels = np.where(predictions.correct, predictions.predicted, predictions.allowed.argmax(axis=1))
    # The last column counts the samples with no prediction.
    cells = labels.astype(np.int64) * (class_count + 1) + predictions.predicted % (class_count + 1)
    groups, size = _rank_values(predictions.groups), class_count * (class_count + 1)
    by_group = np.bincount(groups * size + cells, minlength=(groups.max() + 1) * size).reshape(-1, size)

    def compute_statistics(totals: Floats) -> Floats:
        confusion = totals.reshape(class_count, class_count + 1)
        return np.append(_compute_class_measures(confusion).T, np.trace(confusion) / confusion.sum())

    *class_estimates, accuracy = _bootstrap_estimates(by_group, compute_statistics)
    confusion, remaining = by_group.sum(axis=0).reshape(class_count, class_count + 1), iter(class_estimates)
    classes = {
        name: ClassMetrics(
            samples=int(confusion[index].sum()),
            roc=compute_roc(predictions, index),
            **{measure: next(remaining) for measure in MEASURES},
        )
        for index, name in enumerate(class_names)
    }
    unclassified = int(confusion[:, class_count].sum())
    return Metrics(
        len(cells), len(by_group), accuracy, confusion[:, :class_count].tolist(), unclassified, classes
    )


def _compute_class_measures(confusion: Floats) -> Floats:
    """Returns shape (MEASURES, classes), with NaN for 0 / 0."""
    total, true_positives = confusion.sum(), np.diagonal(confusion)
    actual, predicted = confusion.sum(axis=1), confusion.sum(axis=0)[: len(true_positives)]
    true_negatives = total - actual - predicted + true_positives
    return np.array(
        [
            (true_positives + true_negatives) / total,
            true_positives / predicted,
            true_positives / actual,
            true_negatives / (total - actual),
            2 * true_positives / (actual + predicted),
            (true_positives * total - actual * predicted)
            / np.sqrt(actual * predicted * (total - actual) * (total - predicted)),
        ]
    )


def _bootstrap_estimates(by_group: Array, compute_statistics: Callable[[Floats], Floats]) -> list[Estimate]:
    """Applies `compute_statistics` to the sum of the rows of `by_group`, and to resamples of those rows."""
    rows, group_count, rng = by_group.astype(float), len(by_group), np.random.default_rng(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        values = compute_statistics(rows.sum(axis=0))
        resamples = (
            np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)
            for _ in range(BOOTSTRAP_RESAMPLES)
        )
        replicates = np.array([compute_statistics(multiplicities @ rows) for multiplicities in resamples])

    def build_estimate(value: float, distribution: Floats) -> Estimate:
        if np.isnan(value) or group_count < MIN_GROUPS:
            return Estimate(None if np.isnan(value) else value)
        return Estimate(value, *np.nanpercentile(distribution, [2.5, 97.5]).tolist())

    return list(map(build_estimate, values.tolist(), replicates.T, strict=True))


def estimate_mean(values: Array, groups: Ints) -> Estimate:
    if not len(values):
        return Estimate(None)
    ranks = _rank_values(groups)
    totals_by_group = np.column_stack([np.bincount(ranks, values), np.bincount(ranks)])
    return _bootstrap_estimates(totals_by_group, lambda totals: totals[:1] / totals[1])[0]


def estimate_rare_rate(occurred: Bools, groups: Ints) -> Estimate:
    """An exact binomial interval with one trial per group; a bootstrap of zero occurrences has no width."""
    if not len(occurred):
        return Estimate(None)
    rate, trial_count = float(occurred.mean()), len(np.unique(groups))
    successes = (int(to_integer(round(rate * trial_count, 6))) for to_integer in (np.floor, np.ceil))
    lower, upper = (binomtest(success_count, trial_count).proportion_ci() for success_count in successes)
    return Estimate(rate, float(lower.low), float(upper.high))


def compute_roc(predictions: Predictions, index: int) -> Roc | None:
    """Samples whose label allows class `index` among others are excluded."""
    if predictions.scores is None:
        return None
    scores, allowed = predictions.scores[:, index], predictions.allowed[:, index]
    levels = scores if scores.dtype.kind in "iu" else _rank_values(scores)
    negatives = levels[~allowed]
    positives = levels[allowed][predictions.allowed[allowed].sum(axis=1) == 1]
    if not len(positives) or not len(negatives):
        return None
    false_rates, true_rates = (
        np.append(0, np.bincount(side, minlength=int(levels.max()) + 1)[::-1].cumsum() / len(side))
        for side in (negatives, positives)
    )
    area = float(np.diff(false_rates) @ (true_rates[1:] + true_rates[:-1]) / 2)
    indices = np.unique(np.searchsorted(false_rates + true_rates, np.linspace(0, 2, ROC_POINTS)))
    return Roc(area, false_rates[indices].round(6).tolist(), true_rates[indices].round(6).tolist())


def _rank_values(keys: Array) -> Ints:
    ranks: Ints = np.searchsorted(np.unique(keys), keys)
    return ranks
