"""Input scaling for training. Folded into the first layer, it has no cost at inference."""

from collections.abc import Sequence

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.ir.operators.dense import Dense

_MIN_DEVIATION = 1e-6


def fit_standardizer(inputs: Floats) -> Dense:
    """A linear layer that gives each input zero mean and unit variance."""
    deviation = inputs.std(axis=0, dtype=float)
    return _build_centering_layer(np.diag(1 / np.where(deviation > _MIN_DEVIATION, deviation, 1)), inputs)


def fit_whitener(inputs: Floats, floor: float = 1e-3) -> Dense:
    """A linear layer that also removes the inputs' correlations (ZCA).

    `floor` is added to each standardized variance; it bounds the gain, and so the folded weights.
    """
    standardizer = fit_standardizer(inputs)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(standardizer.run(inputs), rowvar=False)))
    whitening = (axes / np.sqrt(np.maximum(variances, 0) + floor)) @ axes.T
    return _build_centering_layer(whitening @ standardizer.weights, inputs)


def fit_min_max_scaler(inputs: Floats) -> Dense:
    """The CT paper's scaling: a linear layer that maps the minimum and maximum of all inputs to -1 and 1."""
    low, high, width = float(inputs.min()), float(inputs.max()), inputs.shape[1]
    gain = 2 / max(high - low, 1e-6)
    bias = np.full(width, -1 - gain * low, np.float32)
    return Dense(gain * np.eye(width, dtype=np.float32), bias, "linear")


def _build_centering_layer(matrix: Floats, inputs: Floats) -> Dense:
    bias = -matrix @ inputs.mean(axis=0, dtype=float)
    return Dense(matrix.astype(np.float32), bias.astype(np.float32), "linear")


def fold_scaling(scaling: Dense, layers: Sequence[Dense]) -> tuple[Dense, ...]:
    """Returns layers that take unscaled inputs and compute `layers` applied to `scaling`'s outputs."""
    first, *rest = layers
    first_weights = first.weights.astype(float)
    weights, bias = first_weights @ scaling.weights, first_weights @ scaling.bias + first.bias
    return (Dense(weights.astype(np.float32), bias.astype(np.float32), first.activation), *rest)
