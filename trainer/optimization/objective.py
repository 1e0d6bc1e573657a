"""A network's loss with its penalties, on one batch or on the full data set."""

from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.trainer.gradients.network import Dropout, TrainableNetwork
from ctgen.trainer.optimization.batches import Batch
from ctgen.trainer.optimization.config import OptimizerConfig
from ctgen.trainer.optimization.losses import Loss
from ctgen.trainer.optimization.sparsity import Sparsity

_CHUNK_ROWS = 512


@dataclass
class LossAccumulator:
    """The mean loss, without penalties, and the number of correct predictions of the samples added."""

    sample_count: int = 0
    loss_sum: float = 0.0
    correct_count: int | None = None

    def add_batch(self, loss: Loss, outputs: Floats, batch: Batch) -> None:
        values = loss.compute_losses(outputs, batch.targets.T)
        self.sample_count += len(values)
        self.loss_sum += float(values.sum(dtype=float))
        if (correct := loss.find_correct(outputs, batch.targets.T)) is not None:
            self.correct_count = (self.correct_count or 0) + int(np.count_nonzero(correct))

    @property
    def loss(self) -> float:
        return self.loss_sum / self.sample_count


class Objective:
    def __init__(
        self, network: TrainableNetwork, loss: Loss, config: OptimizerConfig, sparsity: Sparsity | None = None
    ) -> None:
        self.network = network
        self._loss = loss
        self._sparsity = sparsity
        self._l1 = config.l1 * network.is_weight if config.l1 else None
        self._l2 = config.l2 * network.is_weight if config.l2 else None
        self._scratch = np.empty_like(network.parameters)

    def compute_batch_gradient(self, batch: Batch, dropout: Dropout | None = None) -> Floats:
        """Sets the network's gradient and returns its outputs."""
        network, sample_weight = self.network, 1 / len(batch.inputs)
        outputs = network.run_forward(batch.inputs, dropout)
        code_gradient = None
        if self._sparsity:
            code_means = network.buffers[0].outputs.sum(axis=1) * sample_weight
            _, code_gradient = self._sparsity.compute_penalty(code_means, network.layers[0].activation)
        self._backpropagate_loss(batch, sample_weight, code_gradient)
        self._add_penalty_gradient(network.gradient)
        return outputs

    def compute_full_gradient(
        self, data: Batch, losses: LossAccumulator | None = None
    ) -> tuple[float, Floats]:
        """Returns the total penalty and the gradient; adds the loss to `losses`."""
        network, sample_weight = self.network, 1 / len(data.inputs)
        penalty, code_gradient = 0.0, None
        if self._sparsity:
            encoder = TrainableNetwork(network.layers[:1], network.parameters.dtype.type)
            code_totals = [
                encoder.run_forward(chunk.inputs).sum(axis=1) for chunk in data.split_batches(_CHUNK_ROWS)
            ]
            means = np.sum(code_totals, axis=0, dtype=float) * sample_weight
            penalty, code_gradient = self._sparsity.compute_penalty(means, network.layers[0].activation)
            code_gradient = code_gradient.astype(network.parameters.dtype)
        gradient = np.zeros(len(network.parameters))
        for chunk in data.split_batches(_CHUNK_ROWS):
            outputs = network.run_forward(chunk.inputs)
            self._backpropagate_loss(chunk, sample_weight, code_gradient)
            gradient += network.gradient
            if losses is not None:
                losses.add_batch(self._loss, outputs, chunk)
        self._add_penalty_gradient(gradient)
        parameters = network.parameters.astype(float)
        if self._l1 is not None:
            penalty += float(self._l1 @ np.abs(parameters))
        if self._l2 is not None:
            penalty += float(self._l2 @ np.square(parameters)) / 2
        return penalty, gradient

    def evaluate_loss(self, data: Batch) -> LossAccumulator:
        losses = LossAccumulator()
        for chunk in data.split_batches(_CHUNK_ROWS):
            losses.add_batch(self._loss, self.network.run_forward(chunk.inputs), chunk)
        return losses

    def _backpropagate_loss(self, batch: Batch, sample_weight: float, code_gradient: Floats | None) -> None:
        """Sets the gradient of `sample_weight` x the summed loss, for the batch of the last forward pass."""
        last = self.network.buffers[-1]
        self._loss.compute_gradient(last.outputs, batch.targets.T, last.output_gradient)
        last.output_gradient *= sample_weight
        self.network.run_backward(None if code_gradient is None else sample_weight * code_gradient[:, None])

    def _add_penalty_gradient(self, gradient: Floats) -> None:
        if self._l2 is not None:
            gradient += np.multiply(self._l2, self.network.parameters, self._scratch)
        if self._l1 is not None:
            gradient += np.multiply(self._l1, np.sign(self.network.parameters, self._scratch), self._scratch)
