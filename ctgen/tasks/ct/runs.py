"""Run-length encoding of boolean masks."""

import numpy as np

from ctgen.common.arrays import Bools, Ints


def find_runs(mask: Bools) -> tuple[Ints, Ints]:
    """Returns the start index and the exclusive end index of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]
