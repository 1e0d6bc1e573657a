"""The training loop."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import ThreadpoolController

from ctgen.common.errors import CheckFailed, InputError
from ctgen.common.progress import Progress, ignore_progress
from ctgen.ir.operators.dense import Dense
from ctgen.model.results.training import History
from ctgen.trainer.gradients.network import Dropout, TrainableNetwork
from ctgen.trainer.optimization.batches import Batch, shuffle_batches
from ctgen.trainer.optimization.config import OptimizerConfig
from ctgen.trainer.optimization.conjugate_gradient import iterate_conjugate_gradient
from ctgen.trainer.optimization.losses import Loss
from ctgen.trainer.optimization.objective import LossAccumulator, Objective
from ctgen.trainer.optimization.optimizers import Optimizer
from ctgen.trainer.optimization.sparsity import Sparsity

_LOSS_SAMPLING_INTERVAL = 16


@dataclass(frozen=True)
class FitResult:
    layers: tuple[Dense, ...]
    history: History


def fit_layers(
    layers: Sequence[Dense],
    data: Batch,
    loss: Loss,
    config: OptimizerConfig,
    rng: np.random.Generator,
    validation: Batch | None = None,
    progress: Progress = ignore_progress,
    stage: str = "training",
    sparsity: Sparsity | None = None,
) -> FitResult:
    """Trains a copy of `layers`. `sparsity` applies to the first layer."""
    if config.patience and validation is None:
        raise InputError("early stopping (--patience) requires a validation set")
    network = TrainableNetwork(layers)
    objective = Objective(network, loss, config, sparsity)
    data = Batch(*(np.ascontiguousarray(part, np.float32) for part in data))
    if config.optimiser == "scg":
        epochs = iterate_conjugate_gradient(objective, data)
    else:
        epochs = _iterate_minibatch_epochs(objective, data, loss, config, rng)

    history = History()
    best_loss, best_epoch, best_parameters = math.inf, 0, network.parameters
    progress(stage, 0, config.epochs)
    # One BLAS thread is faster on matrices this small, and makes the result independent of the core count.
    with _get_thread_pools().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        for epoch, losses in zip(range(1, config.epochs + 1), epochs, strict=False):
            if not (math.isfinite(losses.loss) and np.isfinite(network.parameters).all()):
                raise CheckFailed(
                    f"{stage} diverged in epoch {epoch}; lower the learning rate or clip gradients"
                )
            _record_epoch(losses, history.loss, history.accuracy)
            progress(stage, epoch, config.epochs)
            if validation is None:
                continue
            validation_losses = objective.evaluate_loss(validation)
            _record_epoch(validation_losses, history.validation_loss, history.validation_accuracy)
            if config.patience and validation_losses.loss < best_loss:
                best_loss, best_epoch = validation_losses.loss, epoch
                best_parameters = network.parameters.copy()
            elif config.patience and epoch - best_epoch >= config.patience:
                break
    network.parameters[:] = best_parameters
    return FitResult(network.copy_layers(), history)


@functools.cache
def _get_thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _record_epoch(losses: LossAccumulator, loss_history: list[float], accuracies: list[float]) -> None:
    loss_history.append(losses.loss)
    if losses.correct_count is not None:
        accuracies.append(losses.correct_count / losses.sample_count)


def _iterate_minibatch_epochs(
    objective: Objective, data: Batch, loss: Loss, config: OptimizerConfig, rng: np.random.Generator
) -> Iterator[LossAccumulator]:
    network = objective.network
    optimizer = Optimizer(network.parameters, config)
    dropout = Dropout(config.dropout, rng) if config.dropout else None
    for epoch in range(config.epochs):
        learning_rate, losses = config.get_learning_rate(epoch), LossAccumulator()
        for step, batch in enumerate(shuffle_batches(data, config.batch_size, rng)):
            outputs = objective.compute_batch_gradient(batch, dropout)
            if step % _LOSS_SAMPLING_INTERVAL == 0:
                losses.add_batch(loss, outputs, batch)
            optimizer.update_parameters(network.gradient, learning_rate)
        yield losses
