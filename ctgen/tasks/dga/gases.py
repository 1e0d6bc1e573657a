"""The five fault gases and their units."""

from enum import IntEnum

import numpy as np

from ctgen.common.arrays import Floats, Ints


class Gas(IntEnum):
    H2 = 0
    CH4 = 1
    C2H6 = 2
    C2H4 = 3
    C2H2 = 4


CARBON_OXIDES = ("CO", "CO2")
MAX_PPM = 1_000_000
PPB_IN_PPM = 1000


def convert_to_ppb(ppm: Floats) -> Ints:
    """Integer ppb, in which 0.3 / 3 is exactly 0.1, so rounding cannot move a sample off a zone boundary."""
    return np.rint(np.multiply(ppm, PPB_IN_PPM)).astype(np.int64)
