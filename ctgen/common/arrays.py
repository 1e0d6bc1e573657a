"""Type aliases and helpers for numpy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def pad_to_multiple(values: Array, multiple: int, axis: int = -1) -> Array:
    """Appends zeros along `axis` until its length is a multiple of `multiple`."""
    padding = [(0, 0)] * values.ndim
    padding[axis] = (0, -values.shape[axis] % multiple)
    return np.pad(values, padding)
