"""Backpropagation through a feedforward network. A sample is a column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.ir.operators.dense import Dense
from ctgen.trainer.gradients.layer import LayerBuffers

_MAX_CACHED_BATCH_SIZES = 8
_DROPOUT_POOL_MARGIN = 1 << 16


class TrainableNetwork:
    """Dense layers whose parameters are one flat vector; `gradient` and `is_weight` have the same layout."""

    def __init__(self, layers: Sequence[Dense], dtype: type[np.floating[Any]] = np.float32) -> None:
        matrices = [np.column_stack([layer.weights, layer.bias]) for layer in layers]
        self._shapes = [matrix.shape for matrix in matrices]
        self.parameters: Floats = np.concatenate([matrix.ravel() for matrix in matrices]).astype(dtype)
        self.gradient: Floats = np.zeros_like(self.parameters)
        self.is_weight: Floats = np.ones_like(self.parameters)
        for matrix in self.split_matrices(self.is_weight):
            matrix[:, -1] = 0
        self.weight_matrices = self.split_matrices(self.parameters)
        self.gradient_matrices = self.split_matrices(self.gradient)
        self.layers = tuple(
            Dense(matrix[:, :-1], matrix[:, -1], layer.activation)
            for matrix, layer in zip(self.weight_matrices, layers, strict=True)
        )
        """Views of `parameters`."""
        self.buffers: list[LayerBuffers] = []
        """Of the last forward pass."""
        self._buffers_by_size: dict[int, list[LayerBuffers]] = {}
        self._used_dropout = False

    def run_forward(self, inputs: Floats, dropout: Dropout | None = None) -> Floats:
        """Maps (samples, inputs) to (outputs, samples). The result is valid until the next call."""
        buffers = self.buffers = self._buffers_by_size.get(len(inputs)) or self._allocate_buffers(len(inputs))
        buffers[0].inputs.T[:, :-1] = inputs
        for layer in buffers:
            layer.run_forward()
            if dropout and layer is not buffers[-1]:
                layer.compute_derivative()
                mask = dropout.sample_mask(layer.outputs)
                layer.outputs *= mask
                layer.derivative *= mask
        self._used_dropout = dropout is not None
        return buffers[-1].outputs

    def run_backward(self, code_gradient: Floats | None = None) -> None:
        """Sets `gradient` from `buffers[-1].output_gradient`, which the caller fills.

        `code_gradient`, of shape (units, 1), is added to the first layer's output gradient.
        """
        buffers = self.buffers
        for layer, weight_gradient in zip(reversed(buffers), reversed(self.gradient_matrices), strict=True):
            if code_gradient is not None and layer is buffers[0]:
                layer.output_gradient += code_gradient
            has_derivative = self._used_dropout and layer is not buffers[-1]
            if not has_derivative and layer.activation != "linear":
                layer.compute_derivative()
                has_derivative = True
            layer.run_backward(has_derivative=has_derivative)
            layer.compute_weight_gradient(weight_gradient)

    def copy_layers(self) -> tuple[Dense, ...]:
        return tuple(
            Dense(layer.weights.copy(), layer.bias.copy(), layer.activation) for layer in self.layers
        )

    def split_matrices(self, flat: Floats) -> list[Floats]:
        """Views of `flat`, one (outputs, inputs + 1) matrix per layer."""
        ends = np.cumsum([rows * columns for rows, columns in self._shapes])
        return [part.reshape(shape) for part, shape in zip(np.split(flat, ends), self._shapes, strict=False)]

    def _allocate_buffers(self, batch_size: int) -> list[LayerBuffers]:
        dtype = self.parameters.dtype
        inputs: Floats = np.ones((batch_size, self.layers[0].input_count + 1), dtype).T
        input_gradient = None
        buffers = []
        for layer, weights in zip(self.layers, self.weight_matrices, strict=True):
            outputs, output_gradient = np.ones((2, layer.output_count + 1, batch_size), dtype)
            derivative, zeros = np.zeros((2, layer.output_count, batch_size), dtype)
            arrays = inputs, outputs[:-1], derivative, output_gradient[:-1], input_gradient
            buffers.append(LayerBuffers(layer.activation, weights, weights.T, zeros, *arrays))
            inputs, input_gradient = outputs, output_gradient
        if len(self._buffers_by_size) == _MAX_CACHED_BATCH_SIZES:
            self._buffers_by_size.clear()
        self._buffers_by_size[batch_size] = buffers
        return buffers


class Dropout:
    """Each mask is a random slice of one pool, since new random numbers would cost more than the layer."""

    def __init__(self, rate: float, rng: np.random.Generator) -> None:
        self._rate = rate
        self._rng = rng
        self._pool: Floats = np.empty(0, np.float32)

    def sample_mask(self, outputs: Floats) -> Floats:
        if len(self._pool) < outputs.size + _DROPOUT_POOL_MARGIN:
            is_active = self._rng.random(outputs.size + _DROPOUT_POOL_MARGIN) >= self._rate
            self._pool = (is_active / (1 - self._rate)).astype(outputs.dtype)
        start = int(self._rng.random() * _DROPOUT_POOL_MARGIN)
        return self._pool[start : start + outputs.size].reshape(outputs.shape)
