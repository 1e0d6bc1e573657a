"""The teacher for distillation: a kernel model that is too large for a relay.

It is ridge regression on the Laplacian kernel exp(-L1 distance), which approximates a large random forest.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.spatial.distance import cdist

from ctgen.common.arrays import Bools, Floats, Ints
from ctgen.common.progress import Progress
from ctgen.tasks.dga.faults import NORMAL
from ctgen.tasks.dga.front_end import FRONT_ENDS, TENTHS_IN_PPM
from ctgen.tasks.dga.gate import LOW_OXYGEN_LIMITS
from ctgen.trainer.dga.calibration import fit_logit_gain

MAX_CENTERS = 2000
_DECAY_AT_MEAN_DISTANCE = 2.0
_RIDGE = 0.3
_SCORE_FLOOR = 0.1
"""Added before the logarithm, since a score approximates a probability but may be negative."""
_CEILING_PENALTY = 3.0
_ABSENT_CLASS_PENALTY = 10.0
_INFERENCE_CHUNK_ROWS = 128
_FIT_CHUNK_ROWS = 2048

_extract_features = FRONT_ENDS["shares"]


@dataclass(frozen=True, eq=False)
class _Kernel:
    scales: Floats
    centers: Floats

    def __call__(self, features: Ints) -> Floats:
        distances = cdist(features * self.scales, self.centers, "cityblock")
        similarities: Floats = np.exp(-distances, dtype=np.float32)
        return similarities


@dataclass(frozen=True, eq=False)
class Teacher:
    kernel: _Kernel
    weights: Floats
    gain: float
    absent: Bools
    """The classes that no label allows."""
    normal_ceiling: Floats
    """Per gas, in tenths of a ppm. Above it the normal class is penalized, since distant scores tie."""

    def compute_logits(self, tenths: Ints, progress: Progress) -> Floats:
        features, scores = _extract_features(tenths), []
        for start in range(0, len(features), _INFERENCE_CHUNK_ROWS):
            progress("labelling synthetic samples", start, len(features))
            scores.append(self.kernel(features[start : start + _INFERENCE_CHUNK_ROWS]) @ self.weights)
        logits = self.gain * _to_logits(np.concatenate(scores))
        logits[:, self.absent] -= _ABSENT_CLASS_PENALTY
        excess = np.maximum((tenths / self.normal_ceiling).max(axis=1), 1)
        logits[:, NORMAL] -= _CEILING_PENALTY * np.log(excess)
        return logits


def fit_teacher(tenths: Ints, labels: Bools, folds: Ints, rng: np.random.Generator) -> Teacher:
    """Fits the teacher, and calibrates its confidence on out-of-fold predictions over `folds`."""
    features = _extract_features(tenths)
    centers = features[rng.permutation(len(features))[:MAX_CENTERS]]
    scales = 1 / np.maximum(features.std(axis=0), 1)
    mean_distance = cdist(centers * scales, centers * scales, "cityblock").mean()
    scales *= _DECAY_AT_MEAN_DISTANCE / (mean_distance or 1)
    kernel = _Kernel(scales, centers * scales)
    targets = labels / labels.sum(axis=1, keepdims=True)

    def split_chunks(rows: Ints) -> list[Ints]:
        return np.array_split(rows, 1 + len(rows) // _FIT_CHUNK_ROWS)

    # Accumulating the normal equations per fold gives every fold's fit from one pass over the rows.
    by_fold = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    grams = np.zeros((len(by_fold), len(centers), len(centers)))
    moments = np.zeros((len(by_fold), len(centers), labels.shape[1]))
    for gram, moment, rows in zip(grams, moments, by_fold, strict=True):
        for chunk in split_chunks(rows):
            similarities = kernel(features[chunk]).astype(float)
            gram += similarities.T @ similarities
            moment += similarities.T @ targets[chunk]
    total_gram = grams.sum(axis=0) + _RIDGE * (kernel(centers) + 1e-4 * np.eye(len(centers)))
    total_moment = moments.sum(axis=0)

    out_of_fold_scores = np.empty(labels.shape)
    for gram, moment, rows in zip(grams, moments, by_fold, strict=True):
        weights = solve(total_gram - gram, total_moment - moment, assume_a="pos")
        for chunk in split_chunks(rows):
            out_of_fold_scores[chunk] = kernel(features[chunk]) @ weights
    weights = solve(total_gram, total_moment, assume_a="pos").astype(np.float32)
    present = np.flatnonzero(labels.any(axis=0))
    gain = fit_logit_gain(_to_logits(out_of_fold_scores[:, present]), labels[:, present])
    return Teacher(kernel, weights, gain, ~labels.any(axis=0), _compute_ceiling(tenths[labels[:, NORMAL]]))


def _compute_ceiling(normal: Ints) -> Floats:
    limits = np.multiply(LOW_OXYGEN_LIMITS, TENTHS_IN_PPM, dtype=float)
    ceiling: Floats = np.maximum(np.percentile(normal, 99, axis=0), limits) if len(normal) else limits
    return ceiling


def _to_logits(scores: Floats) -> Floats:
    logits: Floats = np.log(np.maximum(scores, 0) + _SCORE_FLOOR)
    return logits
