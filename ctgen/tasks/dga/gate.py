"""The low-gas gate: IEEE C57.104-2019 Table 1 for a transformer of unknown age, in ppm."""

from typing import NamedTuple

import numpy as np

from ctgen.common.arrays import Bools, Floats

LOW_OXYGEN_LIMITS = (80, 90, 90, 50, 1)
HIGH_OXYGEN_LIMITS = (40, 20, 15, 50, 2)
LOWER_LIMITS = tuple(map(min, LOW_OXYGEN_LIMITS, HIGH_OXYGEN_LIMITS, strict=True))
"""The limits where O2/N2 is unknown."""
CARBON_OXIDE_LIMITS = (900, 9000), (500, 5000)
"""CO and CO2 at low and at high O2/N2."""

_MAX_LOW_O2_N2 = 0.2


class GateResult(NamedTuple):
    gated: Bools
    """No fault gas exceeds its limit, so the diagnosis is normal."""
    borderline: Bools
    """Not gated, but within the low-oxygen limits with O2/N2 unknown: a fault needs a new sample."""

    @property
    def high(self) -> Bools:
        """A fault gas is known to exceed its limit: a normal diagnosis needs review."""
        return ~self.gated & ~self.borderline


def select_limits(
    o2_n2: Floats | float, limits: tuple[tuple[int, ...], ...] = (LOW_OXYGEN_LIMITS, HIGH_OXYGEN_LIMITS)
) -> Floats:
    """Each sample's row of `limits` (low, high O2/N2), or their minimum where `o2_n2` is NaN."""
    index = np.where(np.isnan(o2_n2), 2, np.round(o2_n2, 9) > _MAX_LOW_O2_N2)
    selected: Floats = np.array([*limits, np.min(limits, axis=0)], float).take(index, axis=0)
    return selected


def apply_gate(ppm: Floats, o2_n2: Floats | float = np.nan) -> GateResult:
    """Applies the gate to `ppm`, [samples, gases]. `o2_n2` is NaN where unknown."""
    gated = (ppm <= select_limits(o2_n2)).all(axis=1)
    return GateResult(gated, ~gated & np.isnan(o2_n2) & (ppm <= LOW_OXYGEN_LIMITS).all(axis=1))
