"""Chooses how each activation tensor is quantized."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.formats.tflite.graph import Tensor
from ctgen.formats.tflite.interpreter import compute_softmax

MIN_STEP = 1e-18
"""Keeps the product of two scales a normal float32."""
INT16_HEADROOM = 4
"""An int16 range is this many times the calibrated one."""
EQUALIZATION = {"int8": 0.25, "int16": 1.0}
"""The least ratio between two channels' weights per count in the next layer."""
RANGE_FRACTIONS = 0.8 ** np.arange(12)
SEARCH_VALUES = 20_000
SOFTMAX_INPUT_LIMIT = 200
SIGMOID_INPUT_LIMIT = 8
"""Past this input, the int8 output of a sigmoid or tanh no longer changes."""


@dataclass(frozen=True, eq=False)
class Encoding:
    """Each channel's real value = step x (integer - tensor.zero_point) + offset.

    The file states only `tensor`'s scale; the adjacent operators' constants absorb the rest.
    """

    tensor: Tensor
    steps: Floats
    offsets: Floats

    @classmethod
    def from_scale(cls, width: int, dtype: str, scale: float, zero_point: int = 0) -> Self:
        scales = np.array([scale], np.float32)
        return cls(
            Tensor((1, width), dtype, scales, zero_point), np.full(width, scales[0], float), np.zeros(width)
        )


def select_shared_range(
    values: Floats,
    min_step: float = 0,
    transform: Callable[[Floats], Floats] | None = None,
    headroom: float = 1,
) -> Encoding:
    """Choose one int8 scale for all channels.

    It covers `values`, unless `transform` (a softmax, sigmoid or tanh) follows: then it is the part of
    their range that gives the least error after `transform`. `headroom` then widens it.
    """

    def create_encoding(low: float, high: float) -> Encoding:
        scale = max((high - low) / 255, min_step, MIN_STEP)
        return Encoding.from_scale(values.shape[1], "int8", scale, round(-128 - low / scale))

    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if transform is None:
        return create_encoding(headroom * low, headroom * high)
    # The rows that clipping would change first: the lowest maximum and the highest runner-up.
    extremes = [values.max(axis=1).argmin(), np.sort(values)[:, -2:].min(axis=1).argmax()]
    sample = np.vstack([values[:: values.size // SEARCH_VALUES + 1], values[extremes]])
    expected = transform(sample)

    def measure_error(bounds: tuple[float, float]) -> float:
        tensor = create_encoding(*bounds).tensor
        errors = transform(tensor.dequantize_values(tensor.quantize_values(sample))) - expected
        # The fourth power weights large errors, which the accuracy check limits.
        return float(np.square(np.square(errors)).sum())

    limit = SOFTMAX_INPUT_LIMIT if transform is compute_softmax else SIGMOID_INPUT_LIMIT
    lows, highs = (np.unique(np.clip(bound, -limit, limit) * RANGE_FRACTIONS) for bound in (low, high))
    low, high = min(itertools.product(lows, highs), key=measure_error)
    return create_encoding(headroom * low, headroom * high)


def select_channel_ranges(
    values: Floats, dtype: str, is_relu: bool, next_weights: Floats | None, min_steps: Floats | float = 0
) -> Encoding:
    """Give each channel its own step and, unless a ReLU fixes its zero, its own offset."""
    low, high = values.min(axis=0), values.max(axis=0)
    offsets = np.zeros_like(low) if is_relu else (low + high) / 2
    zero_point = -128 if is_relu and dtype == "int8" else 0
    count_limit = 127 - zero_point if dtype == "int8" else 32767 / INT16_HEADROOM
    steps = np.maximum(high - offsets, 0) / count_limit
    if next_weights is not None:
        # Cross-layer equalization: a needlessly fine step would leave that channel's weights few bits.
        # Each row there has its own scale, so a weight's gain is relative to the row's largest term.
        magnitudes = np.abs(next_weights)
        gains = (magnitudes / (magnitudes * steps).max(axis=1, keepdims=True).clip(MIN_STEP)).max(axis=0)
        steps = np.maximum(
            steps, EQUALIZATION[dtype] * (steps * gains).max() / np.where(gains > 0, gains, np.inf)
        )
    tensor = Encoding.from_scale(len(steps), dtype, 1.0, zero_point).tensor
    return Encoding(tensor, np.maximum(steps, min_steps).clip(MIN_STEP), offsets)
