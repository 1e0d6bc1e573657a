"""Trains a DGA model on labelled samples."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from ctgen.common.arrays import Bools, Floats, Ints
from ctgen.common.errors import InputError
from ctgen.common.progress import Progress, ignore_progress
from ctgen.ir.operators.dense import Dense, run_layers
from ctgen.model.model import Model
from ctgen.model.results.training import History
from ctgen.tasks.dga.faults import convert_class_masks
from ctgen.tasks.dga.front_end import convert_to_tenths
from ctgen.tasks.dga.samples import GasSamples
from ctgen.trainer.dga.calibration import fit_logit_gain
from ctgen.trainer.dga.config import DgaTrainingConfig
from ctgen.trainer.dga.credits import NOTICE, find_credits
from ctgen.trainer.dga.folds import assign_folds
from ctgen.trainer.dga.synthetic import sample_gases, sample_gases_near
from ctgen.trainer.dga.teacher import fit_teacher
from ctgen.trainer.optimization.batches import Batch
from ctgen.trainer.optimization.config import check_seed
from ctgen.trainer.optimization.fit import fit_layers
from ctgen.trainer.optimization.initializers import initialize_layers
from ctgen.trainer.optimization.losses import CrossEntropy
from ctgen.trainer.optimization.scaling import fit_standardizer, fit_whitener, fold_scaling

MIN_GROUPS = 10
MAX_SAMPLES = 200_000
CALIBRATION_SAMPLES = 4000
TEST_VECTORS = 4000

_INNER_FOLDS = 5
_SYNTHETIC_VALIDATION_FRACTION = 0.05
_WHITENING_ROWS = 20_000
_WHITENING_FLOOR = 0.2
_SHARPENING = 3.0
"""Sharper targets concentrate the network's capacity on the decision boundaries."""


@dataclass(frozen=True)
class TrainedClassifier:
    model: Model
    history: History


class _TrainingData(NamedTuple):
    training: Batch
    validation: Batch
    scaling: Dense
    calibration_targets: Floats
    """Of the validation set: the targets to which the logit gain is fitted."""


def train_classifier(
    samples: GasSamples, config: DgaTrainingConfig, seed: int = 0, progress: Progress = ignore_progress
) -> TrainedClassifier:
    check_trainable(samples, config, seed)
    rng, task = np.random.default_rng(seed), config.task
    labels = convert_class_masks(samples.labels, task.class_names)
    folds = assign_folds(samples, _INNER_FOLDS, seed)
    # One thread makes the model independent of the core count.
    with threadpool_limits(1):
        if config.synthetic:
            data = _label_synthetic_samples(samples.ppm, labels, folds, config, rng, progress)
        else:
            data = _split_labelled_samples(samples.ppm, labels, folds, config)
        training, validation = (
            Batch(data.scaling.run(part.inputs), part.targets) for part in (data.training, data.validation)
        )
        layers = initialize_layers(config.widths, config.activation, rng, initializer=config.initialiser)
        loss = CrossEntropy(coarse=not config.synthetic)
        result = fit_layers(layers, training, loss, config.settings, rng, validation, progress)
        layers = fold_scaling(data.scaling, result.layers)
        gain = fit_logit_gain(run_layers(layers, data.validation.inputs), data.calibration_targets)
    *hidden, last = layers
    # Softmax is invariant to a common offset, and centered logits need a smaller integer range.
    weights, bias = (gain * (values - values.mean(axis=0)) for values in (last.weights, last.bias))
    credits = find_credits(samples.sources)
    synthetic_rng = np.random.default_rng(0)
    model = Model.from_layers(
        "dga",
        task,
        (*hidden, Dense(weights, bias, "linear")),
        calibration=np.concatenate(
            [task.generate_stress_inputs(synthetic_rng), sample_gases(CALIBRATION_SAMPLES, synthetic_rng)]
        ),
        vectors=sample_gases(TEST_VECTORS, synthetic_rng),
        training={"recipe": msgspec.to_builtins(config), "seed": seed, "samples": len(samples)},
        credits=credits,
        notice=NOTICE if credits else "",
    )
    return TrainedClassifier(model, result.history)


def check_trainable(samples: GasSamples, config: DgaTrainingConfig, seed: int) -> None:
    check_seed(seed)
    if len(samples) > MAX_SAMPLES:
        raise InputError(f"there are {len(samples):,} samples; the limit for training is {MAX_SAMPLES:,}")
    if (groups := len(np.unique(samples.groups))) < MIN_GROUPS:
        raise InputError(
            f"--data has {groups} groups of distinct samples; training needs at least {MIN_GROUPS} groups"
        )
    if convert_class_masks(samples.labels, config.task.class_names).all(axis=0).any():
        raise InputError("every label in --data allows the same class; training needs at least 2 classes")


def _label_synthetic_samples(
    ppm: Floats,
    labels: Bools,
    folds: Ints,
    config: DgaTrainingConfig,
    rng: np.random.Generator,
    progress: Progress,
) -> _TrainingData:
    """Distillation: the targets, and the calibrated confidence, are those of a teacher."""
    teacher = fit_teacher(convert_to_tenths(ppm), labels, folds, rng)
    tenths = sample_gases_near(ppm, config.synthetic, rng)
    logits = teacher.compute_logits(tenths, progress)
    inputs, targets = _extract_inputs(tenths, config), softmax(_SHARPENING * logits, axis=1)
    validation_size = int(_SYNTHETIC_VALIDATION_FRACTION * config.synthetic)
    scaling = fit_whitener(inputs[:_WHITENING_ROWS], _WHITENING_FLOOR)
    training = Batch(inputs[validation_size:], targets[validation_size:])
    validation = Batch(inputs[:validation_size], targets[:validation_size])
    return _TrainingData(training, validation, scaling, softmax(logits[:validation_size], axis=1))


def _split_labelled_samples(
    ppm: Floats, labels: Bools, folds: Ints, config: DgaTrainingConfig
) -> _TrainingData:
    """The smallest inner fold is the validation set, for early stopping and for the logit gain."""
    all_samples = Batch(_extract_inputs(convert_to_tenths(ppm), config), labels.astype(np.float32))
    is_validation = folds == np.bincount(folds).argmin()
    training = all_samples.select_rows(np.flatnonzero(~is_validation))
    validation = all_samples.select_rows(np.flatnonzero(is_validation))
    return _TrainingData(training, validation, fit_standardizer(training.inputs), validation.targets)


def _extract_inputs(tenths: Ints, config: DgaTrainingConfig) -> Floats:
    inputs: Floats = config.task.front_end(tenths) * np.float32(config.task.feature_scale)
    return inputs
