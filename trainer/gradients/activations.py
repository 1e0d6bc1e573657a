"""The derivative of each activation, computed from its outputs into `out`."""

from collections.abc import Callable

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.ir.activations import Activation


def _differentiate_linear(outputs: Floats, out: Floats) -> None:
    out.fill(1.0)


def _differentiate_relu(outputs: Floats, out: Floats) -> None:
    out[...] = outputs > 0


def _differentiate_sigmoid(outputs: Floats, out: Floats) -> None:
    np.subtract(outputs, np.square(outputs, out), out)


def _differentiate_tanh(outputs: Floats, out: Floats) -> None:
    np.subtract(1.0, np.square(outputs, out), out)


DERIVATIVES: dict[Activation, Callable[[Floats, Floats], None]] = {
    "linear": _differentiate_linear,
    "relu": _differentiate_relu,
    "sigmoid": _differentiate_sigmoid,
    "tanh": _differentiate_tanh,
}
