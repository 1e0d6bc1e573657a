"""Selects and augments the rows on which a float graph is calibrated."""

import numpy as np

from ctgen.common.arrays import Floats

CALIBRATION_ROWS = 2048


def sample_rows(rows: Floats, row_count: int, seed: int) -> Floats:
    """All `rows` if there are few enough; else a random `row_count` and each column's extreme rows."""
    if len(rows) <= row_count:
        return rows
    sampled = np.random.default_rng(seed).choice(len(rows), row_count, replace=False)
    return rows[np.union1d(sampled, [rows.argmin(axis=0), rows.argmax(axis=0)])]


def generate_mixed_rows(rows: Floats) -> Floats:
    """Random recombinations of `rows`, which in a small set show chance correlations and miss peaks."""
    rng, (row_count, column_count) = np.random.default_rng(0), rows.shape
    shape = (CALIBRATION_ROWS if row_count < 2 * CALIBRATION_ROWS else 0, column_count)
    is_swapped = rng.random(shape) < column_count / (column_count + row_count)
    sources = np.where(
        is_swapped, rng.integers(row_count, size=shape), rng.integers(row_count, size=(shape[0], 1))
    )
    mixed = rows[sources, np.arange(column_count)] + rng.normal(size=shape) * rows.std(axis=0) / np.sqrt(
        row_count
    )
    clipped: Floats = np.clip(mixed, rows.min(axis=0), rows.max(axis=0))
    return clipped
