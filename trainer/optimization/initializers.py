"""Random initial weights."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from ctgen.ir.activations import Activation
from ctgen.ir.operators.dense import Dense

Initializer = Literal["auto", "xavier", "he"]
"""`auto` is He for a ReLU layer and Xavier for any other."""


def initialize_layers(
    sizes: Sequence[int],
    activation: Activation,
    rng: np.random.Generator,
    *,
    initializer: Initializer = "auto",
    output: Activation = "linear",
) -> tuple[Dense, ...]:
    """`sizes` lists the widths from input to output; `activation` applies to the hidden layers."""
    layers = []
    for number, (inputs, outputs) in enumerate(pairwise(sizes), 2):
        layer_activation = output if number == len(sizes) else activation
        if initializer == "he" or (initializer == "auto" and layer_activation == "relu"):
            weights = rng.normal(0, np.sqrt(2 / inputs), (outputs, inputs))
        else:
            weights = rng.uniform(-1, 1, (outputs, inputs)) * np.sqrt(6 / (inputs + outputs))
        layers.append(Dense(weights.astype(np.float32), np.zeros(outputs, np.float32), layer_activation))
    return tuple(layers)
