"""The detector's training targets, their weights, and its loss."""

import numpy as np

from ctgen.common.arrays import Bools, Floats
from ctgen.tasks.ct.events import RATED_PEAK, Events
from ctgen.tasks.ct.front_end import EVIDENCE, MISSING, Features
from ctgen.tasks.ct.saturation import (
    HEALTHY_ERROR,
    HEAVY_ERROR,
    LIGHT_ERROR,
    compute_trailing_peak,
    is_clear_cut,
)
from ctgen.trainer.optimization.losses import CrossEntropy, Loss

# The target columns are the five outputs, followed by the weight of each of the three loss terms.
CLASSES = slice(0, 3)
CLASS_WEIGHT, MISSING_WEIGHT, EVIDENCE_WEIGHT = 5, 6, 7
TARGET_COLUMN_COUNT = 8

MISSING_GAIN = 4.0
"""The MISSING output for one peak of lost current."""
LABEL_SMOOTHING_WIDTH = 0.03
"""Class targets change linearly over this range of saturation error around a class boundary."""
ONSET_CYCLES = 0.16
HUBER_DELTA = 0.1


def compute_targets(events: Events, features: Features) -> Floats:
    """Returns an array of shape (TARGET_COLUMN_COUNT, events, samples)."""
    scored, error = events.scored, np.nan_to_num(events.error)
    peak, sign = features.peak.T.astype(np.float32), np.sign(features.gain.T).astype(np.float32)
    true_peak = np.maximum(compute_trailing_peak(events.true, events.samples_per_cycle), RATED_PEAK)
    has_started = np.logical_or.accumulate(error >= LIGHT_ERROR, axis=1)
    onset = has_started & (
        np.cumsum(has_started, axis=1, dtype=np.int32) <= ONSET_CYCLES * events.samples_per_cycle
    )
    saturated = error >= LIGHT_ERROR
    light = np.clip((error - LIGHT_ERROR) / LABEL_SMOOTHING_WIDTH + 0.5, 0, 1)
    heavy = np.clip((error - HEAVY_ERROR) / (2 * LABEL_SMOOTHING_WIDTH) + 0.5, 0, 1)

    def weight_mask(mask: Bools, weight: float) -> Floats:
        return mask * np.float32(weight)

    columns = np.empty((TARGET_COLUMN_COUNT, *error.shape), np.float32)
    columns[0], columns[1], columns[2] = 1 - light, light - heavy, heavy
    columns[MISSING] = MISSING_GAIN * (events.true - events.samples) * sign / peak
    columns[EVIDENCE] = saturated
    columns[CLASS_WEIGHT] = (
        (1 + weight_mask(is_clear_cut(error), 1))
        * (1 + weight_mask(onset, 1.5))
        * (1 + weight_mask(saturated, 0.3))
    )
    # The residual is scored relative to the true peak, and only flagged samples are compensated.
    columns[MISSING_WEIGHT] = weight_mask(error >= LIGHT_ERROR / 2, 2) * peak / true_peak
    # Evidence is penalized most while the CT is healthy, and rewarded most at the onset of saturation.
    healthy = compute_trailing_peak(error, 2 * events.samples_per_cycle) < HEALTHY_ERROR
    columns[EVIDENCE_WEIGHT] = (
        weight_mask(healthy, 25) + weight_mask(saturated, 0.15) + weight_mask(saturated & onset, 4)
    )
    columns[CLASS_WEIGHT:] *= scored
    return columns


class DetectorLoss(Loss):
    """Cross-entropy for the class and the evidence, and a pseudo-Huber loss for the missing current."""

    _class_loss = CrossEntropy()

    def compute_losses(self, outputs: Floats, targets: Floats) -> Floats:
        residual, evidence = outputs[MISSING] - targets[MISSING], outputs[EVIDENCE]
        losses: Floats = (
            targets[CLASS_WEIGHT] * self._class_loss.compute_losses(outputs[CLASSES], targets[CLASSES])
            + targets[MISSING_WEIGHT] * (np.hypot(residual, HUBER_DELTA) - HUBER_DELTA)
            + targets[EVIDENCE_WEIGHT] * (np.logaddexp(0, evidence) - targets[EVIDENCE] * evidence)
        )
        return losses

    def compute_gradient(self, outputs: Floats, targets: Floats, out: Floats) -> None:
        self._class_loss.compute_gradient(outputs[CLASSES], targets[CLASSES], out[CLASSES])
        out[CLASSES] *= targets[CLASS_WEIGHT]
        residual = outputs[MISSING] - targets[MISSING]
        out[MISSING] = targets[MISSING_WEIGHT] * residual / np.sqrt(residual * residual + HUBER_DELTA**2)
        probability = 0.5 + 0.5 * np.tanh(0.5 * outputs[EVIDENCE])
        out[EVIDENCE] = targets[EVIDENCE_WEIGHT] * (probability - targets[EVIDENCE])

    def find_correct(self, outputs: Floats, targets: Floats) -> Bools:
        return self._class_loss.find_correct(outputs[CLASSES], targets[CLASSES])
