"""Converts gases to features, all from logarithms of gas totals, so that the C needs no division."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np

from ctgen.common.arrays import Floats, Ints
from ctgen.ir.fixed_point import LOGIT_SCALE, compute_negative_exp
from ctgen.tasks.dga.duval import TRIANGLE_GASES
from ctgen.tasks.dga.gases import MAX_PPM, Gas
from ctgen.tasks.dga.ratios import IEEE_ROGERS, ROGERS

TENTHS_IN_PPM = 10
MAX_TENTHS = MAX_PPM * TENTHS_IN_PPM
UNKNOWN = 0xFFFFFFFF

FEATURE_BITS = 14
FEATURE_SCALE = LOGIT_SCALE
FRACTION_SHIFT = 3
"""A fraction of 1 is 4,096, about as large as the largest logarithm."""
STEP_HALF_WIDTH = 8
STEP_GAIN = 256
"""A step rises from -2,048 to 2,048 between 3% below its threshold and 3% above."""

LN2_Q15 = 22713
# ln(1 + f) / f on [0, 1) as a quadratic in Q15; the logarithm is within 0.001.
LOG_QUADRATIC = (32317, 13221, 3617)

Gases = tuple[Gas, ...]


def convert_to_tenths(ppm: Floats) -> Ints:
    """The C's input: UNKNOWN for NaN, and MAX_TENTHS + 1 for any other value out of range."""
    in_range = (ppm >= 0) & (ppm <= MAX_PPM)
    sentinel = np.where(np.isnan(ppm), UNKNOWN, MAX_TENTHS + 1)
    return np.where(in_range, np.rint(ppm.clip(0, MAX_PPM) * TENTHS_IN_PPM), sentinel).astype(np.uint32)


def compute_log(values: Ints) -> Ints:
    """The natural logarithm in units of FEATURE_SCALE, for values of 1 to 2^31."""
    mantissa, exponent = np.frexp(values)
    fraction = (mantissa * 0x10000).astype(np.int32) & 0x7FFF
    linear, square, cube = LOG_QUADRATIC
    value = square - ((cube * fraction) >> 15)
    value = linear - ((value * fraction) >> 15)
    result: Ints = ((exponent - 1) * LN2_Q15 + ((value * fraction) >> 15) + 64) >> 7
    return result


@dataclass(frozen=True)
class FrontEnd:
    """The features, in this order. Each gas is offset by a tenth of a ppm, so that none is zero."""

    levels: tuple[Gases, ...] = ()
    """The logarithm of a total."""
    ratios: tuple[tuple[Gases, Gases], ...] = ()
    """The logarithm of the ratio of two totals."""
    fractions: tuple[tuple[Gases, Gases], ...] = ()
    """One total divided by another that contains it."""
    steps: tuple[tuple[Gas, Gas, float], ...] = ()
    """Whether the ratio of two gases exceeds a threshold."""

    def __len__(self) -> int:
        return len(self.levels) + len(self.pairs)

    @property
    def pairs(self) -> tuple[tuple[Gases, Gases], ...]:
        return self.ratios + self.fractions + tuple(((step[0],), (step[1],)) for step in self.steps)

    @cached_property
    def totals(self) -> tuple[Gases, ...]:
        """The gases of every total whose logarithm is needed, the levels first."""
        return tuple(dict.fromkeys([*self.levels, *(gases for pair in self.pairs for gases in pair)]))

    @property
    def pair_indices(self) -> Ints:
        """The index in `totals` of each pair's numerator and denominator, [2, pairs]."""
        return np.array([[self.totals.index(gases) for gases in pair] for pair in self.pairs]).T

    @property
    def log_thresholds(self) -> list[int]:
        return [round(math.log(threshold) / FEATURE_SCALE) for *_, threshold in self.steps]

    def __call__(self, tenths: Ints) -> Ints:
        gases = np.minimum(tenths, MAX_TENTHS).T.astype(np.int32, order="C") + 1
        logs = np.array([compute_log(gases[list(terms)].sum(axis=0)) for terms in self.totals], np.int16)
        numerators, denominators = self.pair_indices
        ratios, fraction_logs, step_logs = np.split(
            logs[numerators] - logs[denominators], np.cumsum([len(self.ratios), len(self.fractions)])
        )
        fractions = [compute_negative_exp(np.maximum(-ratio, 0)) >> FRACTION_SHIFT for ratio in fraction_logs]
        steps = [
            np.clip(ratio - threshold, -STEP_HALF_WIDTH, STEP_HALF_WIDTH) * STEP_GAIN
            for ratio, threshold in zip(step_logs, self.log_thresholds, strict=True)
        ]
        return np.array([*logs[: len(self.levels)], *ratios, *fractions, *steps], np.int16).T.copy()


def _list_fractions(total: Gases) -> tuple[tuple[Gases, Gases], ...]:
    return tuple(((gas,), total) for gas in total)


_ALL = tuple(Gas)
FrontEndName = Literal["shares", "rogers"]
FRONT_ENDS: dict[FrontEndName, FrontEnd] = {
    "shares": FrontEnd(
        levels=(*((gas,) for gas in Gas), _ALL),
        fractions=_list_fractions(_ALL)
        + _list_fractions(TRIANGLE_GASES)
        + tuple((pair[:1], pair) for pair in combinations(Gas, 2)),
        steps=tuple(IEEE_ROGERS.thresholds),
    ),
    "rogers": FrontEnd(ratios=tuple(((ratio[0],), (ratio[1],)) for ratio in ROGERS.ratios)),
}
