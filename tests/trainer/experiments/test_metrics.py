import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from ctgen.model.results.metrics import Estimate
from ctgen.trainer.experiments.metrics import (
    NO_PREDICTION,
    Predictions,
    compute_metrics,
    compute_roc,
    estimate_mean,
)

NAMES = ("none", "light", "heavy")
# Tables 7 and 10 of the CT paper, which truncates its values instead of rounding them.
TABLE_7 = [[2813, 0, 0], [0, 819, 3], [0, 0, 581]]
TABLE_10 = {
    "accuracy": ("100", "99.92", "99.92"),
    "precision": ("100", "100", "99.48"),
    "recall": ("100", "99.63", "100"),
    "specificity": ("100", "100", "99.9"),
    "f1": ("100", "99.81", "99.74"),
    "mcc": ("100", "99.77", "99.70"),
}


def build_predictions(labels, predicted, groups=None, scores=None):
    groups = np.arange(len(labels)) if groups is None else groups
    return Predictions(np.eye(3, dtype=bool)[labels], np.array(predicted), np.array(groups), scores)


def test_the_ct_papers_table_7_gives_its_table_10():
    labels, predicted = np.divmod(np.repeat(np.arange(9), np.ravel(TABLE_7)), 3)
    metrics = compute_metrics(build_predictions(labels, predicted), NAMES)
    assert metrics.confusion == TABLE_7
    assert round(100 * metrics.accuracy.value, 2) == 99.93
    for name, printed in TABLE_10.items():
        for class_metrics, text in zip(metrics.classes.values(), printed, strict=True):
            assert f"{100 * getattr(class_metrics, name).value:.6f}".startswith(text), name


@given(st.integers(0, 10_000), st.booleans())
def test_measures_and_auc_equal_scikit_learns(seed, is_integer):
    rng = np.random.default_rng(seed)
    labels = np.append(np.arange(3), rng.integers(3, size=60))
    scores = rng.integers(5, size=(63, 3)) + 2 * np.eye(3, dtype=int)[labels]
    scores = scores if is_integer else np.log(scores + rng.random(scores.shape).round(1) + 0.1)
    predicted = np.append(np.arange(3), scores[3:].argmax(axis=1))
    metrics = compute_metrics(build_predictions(labels, predicted, np.zeros(63, int), scores), NAMES)
    for index, item in enumerate(metrics.classes.values()):
        truth, is_predicted = labels == index, predicted == index
        assert item.precision.value == pytest.approx(reference.precision_score(truth, is_predicted))
        assert item.specificity.value == pytest.approx(reference.recall_score(~truth, ~is_predicted))
        assert item.mcc.value == pytest.approx(reference.matthews_corrcoef(truth, is_predicted))
        assert item.roc.auc == pytest.approx(reference.roc_auc_score(truth, scores[:, index]))
        ends = zip(item.roc.false_positive_rate, item.roc.true_positive_rate, strict=True)
        assert {(0, 0), (1, 1)} <= set(ends)


def test_copies_within_a_group_do_not_narrow_the_interval():
    labels, predicted = np.zeros(100, int), (np.arange(100) < 20).astype(int)
    once = compute_metrics(build_predictions(labels, predicted), NAMES).accuracy
    copied = [np.repeat(item, 50) for item in (labels, predicted, np.arange(100))]
    assert compute_metrics(build_predictions(*copied), NAMES).accuracy == once
    assert (once.low, once.high) == pytest.approx((0.8 - 1.96 * 0.04, 0.8 + 1.96 * 0.04), abs=0.012)


def test_undefined_metrics_are_none():
    metrics = compute_metrics(build_predictions([0, 0, 1], [0, 0, 0], scores=np.ones((3, 3))), NAMES)
    assert metrics.accuracy == Estimate(pytest.approx(2 / 3))
    assert metrics.classes["light"].precision == Estimate(None)
    assert metrics.classes["heavy"].roc is None
    assert estimate_mean(np.array([]), np.array([])) == Estimate(None)


def test_a_coarse_label_allows_either_class_and_a_missing_prediction_is_incorrect():
    allowed = np.array([[0, 1, 1], [0, 1, 1], [0, 0, 1], [1, 0, 0]], bool)
    scores = np.array([[0, 0, 0], [0, 0, 0], [0, 0, 5], [0, 0, 1]])
    predictions = Predictions(allowed, np.array([2, 0, NO_PREDICTION, 0]), np.arange(4), scores)
    metrics = compute_metrics(predictions, NAMES)
    assert (metrics.accuracy.value, metrics.unclassified) == (0.5, 1)
    assert metrics.confusion == [[1, 0, 0], [1, 0, 0], [0, 0, 1]]
    assert metrics.classes["heavy"].recall.value == 0.5
    assert compute_roc(predictions, 2).auc == 1
