"""The ratio methods. x/0 exceeds every limit, and 0/0 matches only a rule that ignores that ratio."""

import operator
import re
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ctgen.common.arrays import Array, Bools, Ints
from ctgen.tasks.dga.gases import Gas, convert_to_ppb

H2, CH4, C2H6, C2H4, C2H2 = Gas
_LIMIT = re.compile(r"([<>]=?)([\d.]+)")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class RatioMethod:
    ratios: tuple[tuple[Gas, Gas], ...]
    rules: tuple[tuple[str, ...], ...]
    """A label, then the limits of each ratio. The first matching rule gives the label."""

    @property
    def thresholds(self) -> list[tuple[Gas, Gas, float]]:
        """Each ratio's gases, with each value of the ratio at which the label may change."""
        return [
            (*ratio, threshold)
            for column, ratio in enumerate(self.ratios, 1)
            for threshold in sorted(
                {float(value) for rule in self.rules for _, value in _LIMIT.findall(rule[column])}
            )
        ]

    def __call__(self, gases: Ints) -> Array:
        """Each sample's label, or "" where no rule matches."""
        pairs = [gases.T[list(ratio)] for ratio in self.ratios]
        matches = [np.all(list(map(_check_limits, pairs, rule[1:], strict=True)), 0) for rule in self.rules]
        return np.select(matches, [rule[0] for rule in self.rules], "")


def _check_limits(pair: Ints, limits: str) -> Bools:
    numerator, denominator = pair
    matches = np.ones(len(numerator), bool)
    for sign, number in _LIMIT.findall(limits):
        limit = Fraction(number)
        matches &= _COMPARISONS[sign](numerator * limit.denominator, denominator * limit.numerator)
        matches &= numerator + denominator > 0
    return matches


ROGERS = RatioMethod(
    ((CH4, H2), (C2H6, CH4), (C2H4, C2H6), (C2H2, C2H4)),
    (
        ("N", ">=0.1 <1", "<1", "<1", "<0.1"),
        ("T1", ">=1", "<1", "<1", "<0.1"),
        ("T1", ">=1", ">=1", "<1", "<0.1"),
        ("T1", ">=0.1 <1", ">=1", "<1", "<0.1"),
        ("T2", ">=0.1 <1", "<1", ">=1 <=3", "<0.1"),
        ("T2", ">=1 <=3", "<1", ">=1 <=3", "<0.1"),
        ("T3", ">=1 <=3", "<1", ">3", "<0.1"),
        ("PD", "<0.1", "<1", "<1", "<0.1"),
        ("PD", "<0.1", "<1", "<1", ">=0.1"),
        ("D1", ">=0.1 <1", "<1", "<1", ">=0.1 <=3"),
        # Continuous sparking comes before arcing, which contains it.
        ("D1", ">=0.1 <1", "<1", ">3", ">3"),
        ("D2", ">=0.1 <1", "<1", ">=1", ">=0.1"),
    ),
)

IEEE_ROGERS = RatioMethod(
    ((C2H2, C2H4), (CH4, H2), (C2H4, C2H6)),
    (
        ("N", "<0.1", ">=0.1 <=1", "<1"),
        ("PD", "<0.1", "<0.1", "<1"),
        ("D2", ">=0.1 <=3", ">=0.1 <=1", ">3"),
        ("T1", "<0.1", ">=0.1 <=1", ">=1 <=3"),
        ("T2", "<0.1", ">1", ">=1 <=3"),
        ("T3", "<0.1", ">1", ">3"),
    ),
)

IEC_RATIOS = RatioMethod(
    ((C2H2, C2H4), (CH4, H2), (C2H4, C2H6)),
    (
        ("PD", "any", "<0.1", "<0.2"),
        # The intersection of the next two rules.
        ("D1/D2", ">1 <=2.5", ">=0.1 <=0.5", ">2"),
        ("D1", ">1", ">=0.1 <=0.5", ">1"),
        ("D2", ">=0.6 <=2.5", ">=0.1 <=1", ">2"),
        ("T1", "any", ">1", "<1"),
        ("T2", "<0.1", ">1", ">=1 <=4"),
        ("T3", "<0.2", ">1", ">4"),
    ),
)

_DOERNENBURG = RatioMethod(
    ((CH4, H2), (C2H2, C2H4), (C2H2, CH4), (C2H6, C2H2)),
    (
        ("T1/T2/T3", ">1", "<0.75", "<0.3", ">0.4"),
        ("PD", "<0.1", "any", "<0.3", ">0.4"),
        ("D1/D2", ">=0.1 <=1", ">0.75", ">0.3", "<0.4"),
    ),
)
_L1_LIMITS_PPB = convert_to_ppb(np.array([100, 120, 65, 50, 1], float))


def classify_doernenburg(ppb: Ints) -> Array:
    """Each sample's label, or "" where it fails a validity step of IEEE C57.104.

    H2, CH4, C2H4 or C2H2 must exceed twice its L1 limit, and a gas of each ratio must exceed its L1 limit.
    The second condition implies the standard's remaining one, that a second gas exceeds its L1 limit.
    """
    is_gassing = (ppb > 2 * _L1_LIMITS_PPB)[:, [H2, CH4, C2H4, C2H2]].any(axis=1)
    is_significant = (ppb > _L1_LIMITS_PPB)[:, _DOERNENBURG.ratios].any(axis=2).all(axis=1)
    return np.where(is_gassing & is_significant, _DOERNENBURG(ppb), "")
