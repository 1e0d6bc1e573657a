"""Fine-tuning of the recurrent detector by truncated backpropagation through time (BPTT)."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from ctgen.common.arrays import Floats
from ctgen.common.errors import CheckFailed
from ctgen.common.progress import Progress
from ctgen.ir.operators.dense import Dense
from ctgen.model.results.training import History
from ctgen.tasks.ct.front_end import FEEDBACK_START
from ctgen.tasks.ct.task import CtTask
from ctgen.trainer.ct.config import CtTrainingConfig
from ctgen.trainer.ct.loss import DetectorLoss
from ctgen.trainer.ct.sequences import SequenceBatch, SequenceSet
from ctgen.trainer.gradients.bptt import UnrolledNetwork
from ctgen.trainer.gradients.network import TrainableNetwork
from ctgen.trainer.optimization.fit import FitResult
from ctgen.trainer.optimization.optimizers import Optimizer
from ctgen.trainer.optimization.soap import SoapOptimizer

WARM_UP_STEPS = 100
LOSS_SAMPLING_INTERVAL = 16
VALIDATION_EVENTS = 256
MAX_GRADIENT_RATIO = 2.0
"""The gradient norm is clipped at this multiple of its running mean, since recurrence can explode it."""
MAX_STEPS_AT_FULL_RATE = 100_000
"""Longer runs scale the learning rate by the square root of this over their step count."""
ROLLBACK_LOSS_RATIO = 2.0
"""A validation loss of this multiple of the best triggers a rollback."""
LOSS = DetectorLoss()


def _flatten_time(by_time: Floats) -> Floats:
    return np.ascontiguousarray(by_time.swapaxes(0, 1)).reshape(by_time.shape[1], -1)


def _compute_metrics(outputs: Floats, targets: Floats, weights: Floats) -> tuple[float, float]:
    """Returns the weighted mean loss and accuracy."""
    sample_weights = np.resize(weights, outputs.shape[1])
    loss, correct = LOSS.compute_losses(outputs, targets), LOSS.find_correct(outputs, targets)
    return float(np.average(loss, weights=sample_weights)), float(np.average(correct, weights=sample_weights))


def _validate_network(
    network: TrainableNetwork, task: CtTask, sequences: SequenceSet, scaling: Dense
) -> Floats:
    """Returns the loss and accuracy on a fixed random sample of `sequences`."""
    unrolled = UnrolledNetwork(network, task.front_end, task.samples_per_cycle, VALIDATION_EVENTS)
    batch = SequenceBatch(sequences, unrolled, scaling, np.random.default_rng(0))
    metrics = []
    for _ in range(20):
        targets = batch.load_inputs()
        metrics.append(_compute_metrics(_flatten_time(unrolled.run_forward()), targets, batch.weights))
        batch.advance_positions(np.ones(VALIDATION_EVENTS))
    means: Floats = np.mean(metrics, axis=0)
    return means


class _BpttTrainer:
    """The batch and optimizer state, which a rollback discards."""

    def __init__(
        self,
        network: TrainableNetwork,
        task: CtTask,
        data: SequenceSet,
        scaling: Dense,
        config: CtTrainingConfig,
        rng: np.random.Generator,
    ) -> None:
        settings = config.training
        self._network, self._l2, self._step_count, self._mean_norm = network, settings.l2, 0, 1.0
        self._shape = task.samples_per_cycle, settings.batch_size
        self._unrolled = UnrolledNetwork(network, task.front_end, *self._shape)
        self._batch = SequenceBatch(data, self._unrolled, scaling, rng)
        self._optimizer = (
            SoapOptimizer(network, settings)
            if config.precondition
            else Optimizer(network.parameters, settings)
        )
        hidden_count = sum(layer.output_count * (layer.input_count + 1) for layer in network.layers[:-1])
        self._frozen_count = 0 if config.fine_tune else hidden_count
        self._gradient = np.empty((FEEDBACK_START, math.prod(self._shape)), np.float32)

    def run_epoch(self, steps: int, rate: float) -> Floats:
        """Returns the mean loss and accuracy of every LOSS_SAMPLING_INTERVAL-th batch."""
        (length, batch_size), batch, gradient, metrics = self._shape, self._batch, self._gradient, []
        for step in range(steps):
            targets = batch.load_inputs()
            outputs = _flatten_time(self._unrolled.run_forward())
            if step % LOSS_SAMPLING_INTERVAL == 0:
                metrics.append(_compute_metrics(outputs, targets, batch.weights))
            LOSS.compute_gradient(outputs, targets, gradient)
            by_time = gradient.reshape(FEEDBACK_START, length, batch_size).swapaxes(0, 1)
            np.multiply(by_time, batch.weights / (length * batch_size), self._unrolled.output_gradient)
            self._unrolled.run_backward()
            batch.advance_positions(np.abs(gradient).reshape(-1, batch_size).sum(axis=0))
            self._update_weights(rate)
        means: Floats = np.mean(metrics, axis=0)
        return means

    def _update_weights(self, rate: float) -> None:
        network = self._network
        network.gradient += self._l2 * network.is_weight * network.parameters
        network.gradient[: self._frozen_count] = 0
        norm = math.sqrt(network.gradient.dot(network.gradient))
        if not math.isfinite(norm):
            raise CheckFailed("training diverged; lower the learning rate")
        clipped_norm = min(norm, MAX_GRADIENT_RATIO * self._mean_norm)
        network.gradient *= clipped_norm / (norm + 1e-30)
        self._mean_norm += (clipped_norm - self._mean_norm) / 20
        self._step_count += 1
        self._optimizer.update_parameters(network.gradient, rate * min(1, self._step_count / WARM_UP_STEPS))


def fit_bptt(
    layers: Sequence[Dense],
    task: CtTask,
    data: tuple[SequenceSet, SequenceSet],
    scaling: Dense,
    config: CtTrainingConfig,
    rng: np.random.Generator,
    progress: Progress,
) -> FitResult:
    """`data` holds the training and validation sets; `scaling` maps their integer features to inputs.

    The recurrence can become chaotic, from which training does not recover. The best weights are then
    restored, and the learning rate is halved.
    """
    settings, network, history = config.training, TrainableNetwork(layers), History()
    create_trainer = partial(_BpttTrainer, network, task, data[0], scaling, config, rng)
    trainer, rate_factor = create_trainer(), min(1, math.sqrt(MAX_STEPS_AT_FULL_RATE / config.steps))
    best_loss, best_parameters = math.inf, network.parameters.copy()
    epochs = np.array_split(np.arange(config.steps), min(settings.epochs, config.steps))
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        for epoch, steps in enumerate(epochs):
            rate = rate_factor * settings.get_learning_rate(epoch * settings.epochs // len(epochs))
            training_metrics = trainer.run_epoch(len(steps), rate)
            loss, accuracy = _validate_network(network, task, data[1], scaling)
            metrics = *training_metrics, loss, accuracy
            for series, value in zip(vars(history).values(), metrics, strict=True):
                series.append(float(value))
            if loss < best_loss:
                best_loss, best_parameters = loss, network.parameters.copy()
            elif not loss < ROLLBACK_LOSS_RATIO * best_loss:
                network.parameters[:] = best_parameters
                trainer, rate_factor = create_trainer(), rate_factor / 2
            progress("fine-tuning", int(steps[-1]) + 1, config.steps)
    return FitResult(network.copy_layers(), history)
