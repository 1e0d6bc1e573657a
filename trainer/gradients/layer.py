"""The forward and backward pass of one dense layer and its activation, on preallocated buffers."""

from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.ir.activations import ACTIVATIONS, Activation
from ctgen.trainer.gradients.activations import DERIVATIVES


@dataclass(slots=True)
class LayerBuffers:
    """Arrays have shape ([time,] features, samples). With a time axis, run each `select_step(time)`.

    `inputs` ends in a row of ones and `weights` in a column of biases, so each pass is one matrix product.
    """

    activation: Activation
    weights: Floats
    transposed_weights: Floats
    """The rows of `weights.T` for the inputs whose gradient is needed."""
    zeros: Floats
    """One step's outputs, all 0."""
    inputs: Floats
    outputs: Floats
    derivative: Floats
    """Of the activation, at `outputs`."""
    output_gradient: Floats
    """The loss gradient by `outputs`; after `run_backward`, by the pre-activations."""
    input_gradient: Floats | None

    def select_step(self, time: int) -> LayerBuffers:
        steps = self.inputs[time], self.outputs[time], self.derivative[time], self.output_gradient[time]
        shared = self.activation, self.weights, self.transposed_weights, self.zeros
        input_gradient = None if self.input_gradient is None else self.input_gradient[time]
        return LayerBuffers(*shared, *steps, input_gradient)

    def run_forward(self) -> None:
        outputs, activate = self.outputs, ACTIVATIONS[self.activation]
        np.dot(self.weights, self.inputs, outputs)
        if self.activation == "relu":
            # In place and against an array, this takes a quarter of the time of `activate`.
            np.maximum(outputs, self.zeros, out=outputs)
        elif isinstance(activate, np.ufunc):
            activate(outputs, outputs)
        else:
            outputs[...] = activate(outputs)

    def compute_derivative(self) -> None:
        DERIVATIVES[self.activation](self.outputs, self.derivative)

    def run_backward(self, *, has_derivative: bool) -> None:
        """Writes `input_gradient`. Without `has_derivative`, the activation is taken as the identity."""
        if has_derivative:
            self.output_gradient *= self.derivative
        if self.input_gradient is not None:
            np.dot(self.transposed_weights, self.output_gradient, self.input_gradient)

    def compute_weight_gradient(self, out: Floats) -> None:
        if self.inputs.ndim == 2:
            np.dot(self.output_gradient, self.inputs.T, out)
        else:
            np.sum(self.output_gradient @ self.inputs.swapaxes(1, 2), axis=0, out=out)
