import numpy as np
import pytest

from ctgen.tasks.ct.events import Events
from ctgen.trainer.ct import third_difference
from ctgen.trainer.ct.scoring import score_detector, score_detector_by


def test_every_score_equals_its_closed_form_value():
    true = np.full((4, 35), 10.0)
    secondary = true.copy()
    secondary[:2, 20:25] = [8.8, 8, 7, 3, 3]
    events = Events.from_currents(true, secondary, 16, "made")
    classes = np.zeros(true.shape, int)
    classes[0, 22:25] = [1, 1, 2]
    classes[2, 30] = classes[3, 5] = 1
    scores = score_detector(events, classes, events.true - 20)
    assert (scores.healthy_events, scores.saturated_events) == (2, 2)
    assert scores.accuracy == 71 / 80
    assert scores.clear_cut_accuracy == 71 / 78
    assert (scores.light_recall, scores.heavy_recall) == (1 / 6, 1 / 4)
    assert (scores.false_alarm_rate, scores.miss_rate) == (0.5, 0.5)
    assert (scores.median_delay, scores.delay_95) == (1, 35)
    assert scores.residual == pytest.approx(0.01)
    halves = score_detector_by(np.array(["a", "a", "b", "b"]), events, classes)
    assert (halves["a"].false_alarm_rate, halves["b"].light_recall, halves["b"].residual) == (
        None,
        None,
        None,
    )


def test_the_third_difference_marks_a_collapse_and_not_a_sine():
    angle = 2 * np.pi * np.arange(192) / 64
    sine = 5000 * np.sin(angle)
    collapsed = np.where((angle > 14) & (angle < 5 * np.pi), 0.02 * sine, sine)
    flagged = third_difference.ThirdDifference().classify_samples(np.stack([sine, collapsed]), 64) > 0
    assert not flagged[0].any()
    assert set(np.flatnonzero(sine != collapsed)) <= set(np.flatnonzero(flagged[1]))
    assert flagged[1].sum() <= (sine != collapsed).sum() + 2


def test_tuning_the_third_difference_beats_never_flagging(events):
    subset = events[:120]
    classes = third_difference.tune_parameters(subset).classify_samples(subset.samples, 64)
    assert score_detector(subset, classes).accuracy > score_detector(subset, 0 * classes).accuracy
