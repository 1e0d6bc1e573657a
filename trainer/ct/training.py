"""Trains a CT detector: pre-training, fine-tuning and the evidence threshold."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from ctgen.common.arrays import Floats, Ints
from ctgen.common.errors import InputError
from ctgen.common.progress import Progress, ignore_progress
from ctgen.ir.operators.dense import Dense, run_layers
from ctgen.ir.operators.feedback import UNIT_BITS
from ctgen.model.model import Model
from ctgen.model.results.training import History, Pretraining
from ctgen.tasks.ct.events import Events
from ctgen.tasks.ct.front_end import EVIDENCE, FEEDBACK_START, MISSING, MISSING_BITS
from ctgen.tasks.ct.saturation import CLASS_NAMES, NONE, compute_trailing_peak
from ctgen.tasks.ct.task import BATCH_SAMPLE_COUNT, CtTask
from ctgen.trainer.ct.config import CtTrainingConfig
from ctgen.trainer.ct.fine_tuning import fit_bptt
from ctgen.trainer.ct.loss import MISSING_GAIN
from ctgen.trainer.ct.sequences import SequenceSet
from ctgen.trainer.gradients.bptt import MEMORY_GAIN
from ctgen.trainer.optimization.autoencoder import Autoencoder, pretrain_autoencoders, reconstruct_inputs
from ctgen.trainer.optimization.batches import Batch
from ctgen.trainer.optimization.fit import FitResult, fit_layers
from ctgen.trainer.optimization.initializers import initialize_layers
from ctgen.trainer.optimization.losses import CrossEntropy
from ctgen.trainer.optimization.scaling import fit_min_max_scaler, fit_whitener, fold_scaling

VALIDATION_FRACTION = 0.12
MAX_VALIDATION_EVENTS = 12_000
VECTOR_SAMPLES = 70_000
CALIBRATION_SAMPLES = 85_000
WHITENING_FLOOR = 1e-4
PLOTTED_QUANTILES = (0.3, 0.6, 0.8, 0.9, 0.95, 0.99)
NOTICE = (
    "The compensated current is an estimate. Validate it, and the flags, on your own CTs and records "
    "before either drives or blocks a trip."
)


@dataclass(frozen=True)
class TrainedDetector:
    model: Model
    """Without scores, which need a test set."""
    history: History
    autoencoders: tuple[Autoencoder, ...]
    windows: Floats
    """A subset of the scaled inputs on which the autoencoders were trained."""

    def summarize_pretraining(self, peak_scaled: bool) -> Pretraining | None:
        """Reconstructs the windows at PLOTTED_QUANTILES of amplitude."""
        if not (stack := self.autoencoders):
            return None
        order = np.argsort(self.windows.std(axis=1))
        windows = self.windows[order[(np.array(PLOTTED_QUANTILES) * len(order)).astype(int)]]
        reconstructions = [reconstruct_inputs(stack[:depth], windows) for depth in sorted({1, len(stack)})]
        losses = [autoencoder.history.loss for autoencoder in stack]
        return Pretraining(losses, windows, reconstructions, stack[0].encoder.weights, peak_scaled)


def sample_windows(
    events: Events, task: CtTask, window_count: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Samples about `window_count` scored samples uniformly; returns features (no memory) and labels."""
    fraction = window_count / max(int(events.scored.sum()), 1)
    chunk_size = max(1, BATCH_SAMPLE_COUNT // events.length)
    features, labels = [], []
    for first in range(0, len(events), chunk_size):
        chunk = events[first : first + chunk_size]
        rows, times = np.nonzero(chunk.scored & (rng.random(chunk.error.shape) < fraction))
        values = task.extract_features(chunk.samples).values[times, :, rows]
        features.append(values * np.float32(task.feature_scale))
        labels.append(chunk.labels[rows, times])
    return np.concatenate(features), np.concatenate(labels)


def train_detector(
    events: Events,
    config: CtTrainingConfig,
    seed: int,
    progress: Progress = ignore_progress,
    name: str = "ct",
) -> TrainedDetector:
    """Splits off a validation set for monitoring, the evidence threshold and the test vectors."""
    rng, task = np.random.default_rng(seed), config.create_task(events.samples_per_cycle)
    validation_fraction = min(VALIDATION_FRACTION, MAX_VALIDATION_EVENTS / len(events))
    training_set, validation_set = events.split_groups(validation_fraction, rng)
    if not (training_set.saturated.any() and training_set.scored.any()):
        raise InputError("no training event saturates its CT; add events that do with --data or --events")
    features, labels = sample_windows(training_set[:10_000], task, config.windows, rng)
    scaling = fit_whitener(features, WHITENING_FLOOR) if task.compensates else fit_min_max_scaler(features)
    windows = scaling.run(features)

    layers = list(initialize_layers(config.list_widths(task), config.activation, rng))
    stack: tuple[Autoencoder, ...] = ()
    if config.pretrain:
        stack = pretrain_autoencoders(
            windows, config.hidden, config.activation, config.pretraining, config.sparsity, rng, progress
        )
        # The memory inputs are absent in pre-training, so their weights keep their initial values.
        weights = np.hstack([stack[0].encoder.weights, layers[0].weights[:, windows.shape[1] :]])
        layers[:-1] = (autoencoder.encoder for autoencoder in stack)
        layers[0] = replace(layers[0], weights=weights)

    if task.compensates:
        layers[-1] = replace(layers[-1], weights=0.3 * layers[-1].weights)
        sequences = SequenceSet(training_set, task, progress), SequenceSet(validation_set[:1000], task)
        integer_scaling = replace(scaling, weights=scaling.weights * np.float32(task.feature_scale))
        result = fit_bptt(layers, task, sequences, integer_scaling, config, rng, progress)
        final_layers = convert_to_task_units(result.layers, scaling, task)
    else:
        validation = _build_batch(scaling, *sample_windows(validation_set, task, config.windows // 8, rng))
        data = _build_batch(scaling, features, labels)
        result = _fit_windows(layers, data, validation, config, rng, progress)
        final_layers = fold_scaling(scaling, result.layers)

    vectors = _take_first_events(validation_set, VECTOR_SAMPLES)
    model = Model.from_layers(
        name,
        task,
        final_layers,
        calibration=_take_first_events(training_set, CALIBRATION_SAMPLES).samples,
        vectors=vectors.samples,
        labels=vectors.labels,
        training={"recipe": asdict(config), "seed": seed, "events": len(events)},
        notice=NOTICE if task.compensates else "",
    )
    if task.compensates:
        model = _calibrate_threshold(model, task, validation_set[validation_set.healthy], config.false_alarms)
    return TrainedDetector(model, result.history, stack, windows[:2000])


def _take_first_events(events: Events, max_samples: int) -> Events:
    return events[: max(1, max_samples // events.length)]


def _build_batch(scaling: Dense, features: Floats, labels: Ints) -> Batch:
    return Batch(scaling.run(features), np.eye(len(CLASS_NAMES), dtype=np.float32)[labels])


def _fit_windows(
    layers: list[Dense],
    data: Batch,
    validation_set: Batch,
    config: CtTrainingConfig,
    rng: np.random.Generator,
    progress: Progress,
) -> FitResult:
    """Trains the softmax layer on the autoencoders' codes, and then fine-tunes all layers."""

    def fit_top_layers(top: list[Dense], frozen: list[Dense], stage: str) -> FitResult:
        codes, validation_codes = (
            Batch(run_layers(frozen, part.inputs), part.targets) for part in (data, validation_set)
        )
        return fit_layers(top, codes, CrossEntropy(), config.training, rng, validation_codes, progress, stage)

    if config.pretrain or not config.fine_tune:
        result = fit_top_layers(layers[-1:], layers[:-1], "training the softmax layer")
        layers = [*layers[:-1], *result.layers]
        if not config.fine_tune:
            return FitResult(tuple(layers), result.history)
    return fit_top_layers(layers, [], "fine-tuning")


def convert_to_task_units(layers: tuple[Dense, ...], scaling: Dense, task: CtTask) -> tuple[Dense, ...]:
    """Folds the whitening into the first layer, and the outputs' units into the last."""
    feature_count, memory_count = scaling.input_count, len(task.front_end.feedback_leaks)
    input_weights = MEMORY_GAIN * np.eye(feature_count + memory_count, dtype=np.float32)
    input_weights[:feature_count, :feature_count] = scaling.weights
    input_scaling = Dense(input_weights, np.pad(scaling.bias, (0, memory_count)), "linear")
    *hidden, last = fold_scaling(input_scaling, layers)
    gains = np.ones(last.output_count, np.float32)
    gains[MISSING] = 2**MISSING_BITS * task.output_scale / MISSING_GAIN
    gains[FEEDBACK_START:] = 2**UNIT_BITS * task.output_scale / MEMORY_GAIN
    return (*hidden, Dense(last.weights * gains[:, None], last.bias * gains, last.activation))


def _calibrate_threshold(model: Model, task: CtTask, healthy: Events, false_alarm_rate: float) -> Model:
    """Raises the evidence threshold until at most `false_alarm_rate` of the `healthy` events is flagged."""
    peak_evidence: list[Floats] = [np.zeros(1)]
    for _, features, outputs in task.iterate_outputs(healthy.samples, model.graph):
        armed = compute_trailing_peak(task.compute_evidence(features, outputs).T, task.armed_samples + 1)
        flagged = outputs[..., : len(CLASS_NAMES)].argmax(axis=-1).T != NONE
        peak_evidence.append((armed * flagged).max(axis=1))
    threshold = np.quantile(np.concatenate(peak_evidence), 1 - false_alarm_rate, method="higher")
    return raise_evidence_threshold(model, float(threshold * task.output_scale))


def raise_evidence_threshold(model: Model, logits: float) -> Model:
    """Lowers the evidence output by `logits`, which trades detection delay for security."""
    *hidden, last = model.layers
    bias = last.bias - np.float32(logits) * (np.arange(last.output_count) == EVIDENCE)
    return replace(model, graph=model.task.build_graph([*hidden, replace(last, bias=bias)]))
