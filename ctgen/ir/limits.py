"""The size limits of a network, and checks of its parameters."""

import itertools
from collections.abc import Sequence

import numpy as np

from ctgen.common.errors import InputError
from ctgen.ir.operators.dense import Dense

MAX_LAYERS = 32
MAX_WIDTH = 4096
MAX_WEIGHTS = 1_000_000


def get_widths(layers: Sequence[Dense]) -> list[int]:
    return [layers[0].input_count, *(layer.output_count for layer in layers)]


def check_widths(widths: Sequence[int]) -> None:
    """Refuses a shape over the limits, before anything of that size is allocated."""
    if not 1 <= len(widths) - 1 <= MAX_LAYERS:
        raise InputError(f"the network has {len(widths) - 1} layers; it may have 1 to {MAX_LAYERS}")
    for width in widths:
        if not 1 <= width <= MAX_WIDTH:
            raise InputError(f"a layer is {width:,} wide; it may be 1 to {MAX_WIDTH:,}")
    weight_count = sum(inputs * outputs for inputs, outputs in itertools.pairwise(widths))
    if weight_count > MAX_WEIGHTS:
        raise InputError(f"the network has {weight_count:,} weights; the limit is {MAX_WEIGHTS:,}")


def check_layers(layers: Sequence[Dense]) -> None:
    if not layers:
        raise InputError("the network has no dense layer")
    for number, layer in enumerate(layers, 1):
        for parameter, values in (("weight", layer.weights), ("bias", layer.bias)):
            if not np.isfinite(values).all():
                index = np.argwhere(~np.isfinite(values))[0].tolist()
                value = "NaN" if np.isnan(values[*index]) else "infinite"
                raise InputError(f"layer {number}, {parameter} {index} is {value}; train the model again")
    check_widths(get_widths(layers))
