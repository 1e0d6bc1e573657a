"""The hyperparameter search space. Saved searches store the parameter names, so they cannot change."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from ctgen.common.errors import InputError
from ctgen.ir.activations import Activation

Value = int | float | str
INTEGER_PARAMETERS = ("depth", "width", "batch_size")
LINEAR_PARAMETERS = ("depth", "taper", "momentum")
"""The other ranges are searched on a logarithmic scale."""
SHAPE_PARAMETERS = ("depth", "width", "taper", "activation")
MIN_WIDTH = 4
MAX_DEPTH, MAX_WIDTH = 6, 400
"""The largest shape is then within the limit on a network's weights."""
LIMITS = {
    "depth": (1, MAX_DEPTH),
    "width": (MIN_WIDTH, MAX_WIDTH),
    "taper": (0.05, 2),
    "learning_rate": (1e-9, 10),
    "l2": (0, 10),
    "momentum": (0, 0.9999),
    "batch_size": (1, 65_536),
}
GRID_POINTS = 3


@dataclass(frozen=True)
class Range:
    low: float
    high: float


Dimension = Range | tuple[Value, ...]
Space = dict[str, Dimension]

DGA_SPACE: Space = {
    "depth": Range(1, 4),
    "width": Range(8, 128),
    "taper": Range(0.4, 1),
    "activation": ("relu", "tanh", "sigmoid"),
    "learning_rate": Range(0.001, 0.1),
    "l2": Range(1e-8, 1e-2),
    "momentum": Range(0.5, 0.99),
    "batch_size": Range(32, 4096),
}
CT_SPACE: Space = DGA_SPACE | {
    "depth": Range(1, 3),
    "width": Range(12, 96),
    "learning_rate": Range(0.002, 0.016),
    "l2": Range(1e-8, 1e-4),
    "batch_size": (64, 128, 256),
}


def override_space(space: Space, overrides: Mapping[str, str | Value | Sequence[Value]]) -> Space:
    """Each override is a value, a sequence of values, or a string: `a,b,c` or the range `low:high`."""
    result = dict(space)
    for key, values in overrides.items():
        if (name := key.strip().lower().replace("-", "_")) not in space:
            raise InputError(f"--vary: {key!r} is not searched here; choose from {', '.join(space)}")
        text = ",".join(map(str, values)) if isinstance(values, list | tuple) else str(values)
        result[name] = _parse_dimension(name, text)
    return result


def _parse_dimension(name: str, text: str) -> Dimension:
    parts = [part.strip().lower() for part in text.split(":" if ":" in text else ",")]
    if name == "activation":
        names = ["linear" if part == "none" else part for part in parts]
        if not set(names) <= set(get_args(Activation)):
            raise InputError(f"--vary activation={text}: choose from relu, tanh, sigmoid and none")
        return tuple(dict.fromkeys(names))
    minimum, maximum = LIMITS[name]
    number_type = "integers" if name in INTEGER_PARAMETERS else "numbers"
    range_error = InputError(
        f"--vary {name}={text}: give {number_type} from {minimum:g} to {maximum:g}, as a,b,c or low:high"
    )
    try:
        numbers = [int(part) if name in INTEGER_PARAMETERS else float(part) for part in parts]
    except ValueError:
        raise range_error from None
    if not all(minimum <= number <= maximum for number in numbers):
        raise range_error
    if ":" not in text:
        return tuple(dict.fromkeys(numbers))
    if len(numbers) != 2 or numbers[0] >= numbers[1]:
        raise range_error
    if numbers[0] == 0 and name not in LINEAR_PARAMETERS:
        raise InputError(f"--vary {name}={text}: this range is logarithmic, so it must start above 0")
    return Range(*numbers)


def build_grid(space: Space) -> dict[str, list[Value]]:
    def list_points(name: str, dimension: Dimension) -> list[Value]:
        if not isinstance(dimension, Range):
            return list(dimension)
        spacing: Any = np.linspace if name in LINEAR_PARAMETERS else np.geomspace
        values = spacing(dimension.low, dimension.high, GRID_POINTS).tolist()
        return list(dict.fromkeys(map(round, values) if name in INTEGER_PARAMETERS else values))

    return {name: list_points(name, dimension) for name, dimension in space.items()}


def compute_hidden_widths(point: Mapping[str, Any]) -> tuple[int, ...]:
    """Each width is `taper` times the previous one, rounded to even since the kernels take rows in pairs."""
    widths = (point["width"] * point["taper"] ** layer for layer in range(point["depth"]))
    return tuple(min(MAX_WIDTH, max(MIN_WIDTH, 2 * round(width / 2))) for width in widths)


def find_nearest_point(space: Space, hidden: Sequence[int], values: Mapping[str, Any]) -> dict[str, Value]:
    """The point of `space` that is closest to the widths `hidden` and the hyperparameters `values`."""
    taper = math.pow(hidden[-1] / hidden[0], 1 / max(len(hidden) - 1, 1))
    targets = {**values, "depth": len(hidden), "width": hidden[0], "taper": taper}

    def find_nearest_value(dimension: Dimension, value: Any) -> Any:
        if isinstance(dimension, Range):
            return min(max(value, dimension.low), dimension.high)
        return min(
            dimension, key=lambda choice: choice != value if isinstance(choice, str) else abs(choice - value)
        )

    return {name: find_nearest_value(dimension, targets[name]) for name, dimension in space.items()}
