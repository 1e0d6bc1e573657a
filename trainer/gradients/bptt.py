"""Backpropagation through time (BPTT): the differentiable form of the CT detector's recurrence.

The network's last outputs update leaky averages, the memory, which are its last inputs at the next sample.
Unlike the detector, training does not clear the memory when the current is interrupted.
"""

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.ir.operators.feedback import UNIT_BITS
from ctgen.tasks.ct.front_end import FEATURE_BITS, FEEDBACK_START, FrontEnd
from ctgen.trainer.gradients.layer import LayerBuffers
from ctgen.trainer.gradients.network import TrainableNetwork

MEMORY_GAIN = 2.0
"""The memory's scale in training over its scale in the detector; it suits newly initialized weights."""
MEMORY_LIMIT = MEMORY_GAIN * 2 ** (FEATURE_BITS - 1 - UNIT_BITS)


class UnrolledNetwork:
    """Runs `batch_size` sequences of `length` samples. Arrays have shape (time, features, batch_size)."""

    def __init__(self, network: TrainableNetwork, front_end: FrontEnd, length: int, batch_size: int) -> None:
        dtype, self._network = network.parameters.dtype, network
        self._current_count = len(front_end.current_memory)
        self._memory_rows = slice(front_end.extracted_count, -1)
        rates = 0.5 ** np.array(front_end.feedback_leaks, dtype)
        self._rates = np.repeat(rates[:, None], batch_size, axis=1)
        self._limit = np.full_like(self._rates, MEMORY_LIMIT)
        self._layers: list[LayerBuffers] = []
        inputs: Floats = np.ones((length, network.layers[0].input_count + 1, batch_size), dtype)
        self._memory_gradient = input_gradient = np.zeros((length, len(rates), batch_size), dtype)
        for layer, weights in zip(network.layers, network.weight_matrices, strict=True):
            outputs = np.ones((length, layer.output_count + 1, batch_size), dtype)
            derivative, output_gradient = np.zeros((2, length, layer.output_count, batch_size), dtype)
            transposed = np.empty((input_gradient.shape[1], layer.output_count), dtype)
            zeros = np.zeros((layer.output_count, batch_size), dtype)
            arrays = inputs, outputs[:, :-1], derivative, output_gradient, input_gradient
            self._layers.append(LayerBuffers(layer.activation, weights, transposed, zeros, *arrays))
            inputs, input_gradient = outputs, output_gradient
        self._steps = [[layer.select_step(time) for layer in self._layers] for time in range(length)]
        self.memory = np.zeros_like(self._rates)
        """The state, which persists between calls of `run_forward`."""
        self.features = self._layers[0].inputs[:, : front_end.extracted_count]
        """Fill before `run_forward`."""
        self.gain_ratios = np.ones((length, batch_size), dtype)
        """Fill before `run_forward`: each sample's front-end gain over that of the previous sample."""
        self.output_gradient = self._layers[-1].output_gradient[:, :FEEDBACK_START]
        """Fill before `run_backward`: the loss gradient by each output of `run_forward`."""

    def run_forward(self) -> Floats:
        memory, current_memory, lower_limit = self.memory, self.memory[: self._current_count], -self._limit
        for layers, gain_ratio in zip(self._steps, self.gain_ratios, strict=True):
            current_memory *= gain_ratio
            np.minimum(np.maximum(memory, lower_limit), self._limit, out=layers[0].inputs[self._memory_rows])
            for layer in layers:
                layer.run_forward()
            memory += self._rates * (layers[-1].outputs[FEEDBACK_START:] - memory)
        return self._layers[-1].outputs[:, :FEEDBACK_START]

    def run_backward(self) -> None:
        """Sets the network's gradient, truncated at the sequence's first sample. The last layer is linear."""
        for layer in self._layers:
            columns = slice(-1 - len(layer.transposed_weights), -1)
            layer.transposed_weights[...] = layer.weights[:, columns].T
        for layer in self._layers[:-1]:
            layer.compute_derivative()
        unclipped = np.abs(self._layers[0].inputs[:, self._memory_rows]) < MEMORY_LIMIT
        clip_derivative, decay = unclipped.astype(self.memory.dtype), 1 - self._rates
        state_gradient = np.zeros_like(self.memory)
        for time in reversed(range(len(self._steps))):
            layers = self._steps[time]
            np.multiply(state_gradient, self._rates, layers[-1].output_gradient[FEEDBACK_START:])
            for layer in reversed(layers):
                layer.run_backward(has_derivative=layer is not layers[-1])
            state_gradient *= decay
            state_gradient += self._memory_gradient[time] * clip_derivative[time]
            state_gradient[: self._current_count] *= self.gain_ratios[time]
        for layer, weight_gradient in zip(self._layers, self._network.gradient_matrices, strict=True):
            layer.compute_weight_gradient(weight_gradient)
