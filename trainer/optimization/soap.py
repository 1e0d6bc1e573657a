"""The SOAP optimizer: runs an inner optimizer in the eigenbasis of each layer's gradient covariance."""

from dataclasses import replace

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.trainer.gradients.network import TrainableNetwork
from ctgen.trainer.optimization.config import OptimizerConfig
from ctgen.trainer.optimization.optimizers import Optimizer

BASIS_UPDATE_INTERVAL = 20
DECAY = 0.99


class _Eigenbasis:
    """Tracks the eigenvectors of a running covariance, preserving their order and sign."""

    def __init__(self, size: int) -> None:
        self.covariance = np.zeros((size, size))
        self.vectors: Floats = np.eye(size, dtype=np.float32)

    def accumulate_covariance(self, rows: Floats) -> None:
        self.covariance *= DECAY
        self.covariance += rows @ rows.T

    def update_vectors(self) -> None:
        ridge = 1e-9 * np.trace(self.covariance) + 1e-30
        vectors, triangle = np.linalg.qr(self.covariance @ self.vectors + ridge * self.vectors)
        self.vectors = (vectors * np.copysign(1, np.diag(triangle))).astype(np.float32)


class SoapOptimizer:
    def __init__(self, network: TrainableNetwork, config: OptimizerConfig) -> None:
        self._network, self._step_count = network, 0
        self._rotated_gradient, self._update = np.zeros((2, len(network.parameters)), np.float32)
        self._optimizer = Optimizer(self._update, replace(config, clip=0.0))
        self._bases = [
            (_Eigenbasis(layer.output_count), _Eigenbasis(layer.input_count + 1)) for layer in network.layers
        ]
        self._views = [
            network.split_matrices(flat)
            for flat in (network.parameters, self._rotated_gradient, self._update)
        ]

    def update_parameters(self, gradient: Floats, rate: float) -> None:
        weights, rotated, updates = self._views
        for (left, right), layer_gradient, out in zip(
            self._bases, self._network.split_matrices(gradient), rotated, strict=True
        ):
            left.accumulate_covariance(layer_gradient)
            right.accumulate_covariance(layer_gradient.T)
            if self._step_count < BASIS_UPDATE_INTERVAL or self._step_count % BASIS_UPDATE_INTERVAL == 0:
                left.update_vectors()
                right.update_vectors()
            out[:] = left.vectors.T @ layer_gradient @ right.vectors
        self._step_count += 1
        self._update[:] = 0
        self._optimizer.update_parameters(self._rotated_gradient, rate)
        for (left, right), matrix, update in zip(self._bases, weights, updates, strict=True):
            matrix += left.vectors @ update @ right.vectors.T
