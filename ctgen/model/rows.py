"""Reads and checks the arrays of inputs and labels that a user supplies."""

import os

import numpy as np

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.common.errors import InputError
from ctgen.common.files import PathLike
from ctgen.common.npy import NUMERIC_KINDS, read_array
from ctgen.tasks.task import Task

type ArraySource = PathLike | Array
"""A .npy file, or an array-like."""


def _load_array(source: ArraySource, argument: str, kinds: str) -> tuple[Array, str]:
    """Returns the array, and the name by which errors refer to it."""
    if isinstance(source, str | os.PathLike):
        return read_array(source, kinds), str(source)
    array = np.asarray(source)
    if array.dtype.kind == "O":  # as from a data frame's column
        array = np.array(array.tolist())
    if array.dtype.kind not in kinds:
        raise InputError(f"{argument} holds {array.dtype}, not plain numbers")
    return array, argument


def read_rows(source: ArraySource, argument: str, width: int | None) -> tuple[Floats, str]:
    """Returns shape (row_count, width), and the source's name. A 1-D array is one row unless `width` is 1."""
    array, name = _load_array(source, argument, NUMERIC_KINDS)
    rows = array[None] if array.ndim == 1 and width != 1 else array
    if not array.ndim or not array.size or (rows.size != len(rows) * width if width else rows.ndim != 2):
        raise InputError(
            f"{name} has shape {array.shape}; it needs rows of {width or 'any number of'} values"
        )
    return rows.reshape(len(rows), -1).astype(np.float64), name


def read_calibration_rows(source: ArraySource, width: int) -> Floats:
    rows, name = read_rows(source, "calibration", width)
    if not np.isfinite(rows).all():
        raise InputError(
            f"{name}: row {np.argwhere(~np.isfinite(rows))[0, 0]} holds NaN or infinity; remove it"
        )
    if not np.ptp(rows, axis=0).any():
        raise InputError(f"{name} needs at least two different rows, to show the inputs' ranges")
    return rows


def read_labels(source: ArraySource, task: Task, shape: tuple[int, ...]) -> Ints:
    """Class indices of the given `shape`, from class names or indices."""
    labels, name = _load_array(source, "labels", NUMERIC_KINDS + "U")
    if labels.squeeze().shape != tuple(size for size in shape if size != 1):
        raise InputError(f"{name} has shape {labels.shape}; it needs one label per result, shape {shape}")
    try:
        return task.encode_labels(labels.reshape(shape))
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
