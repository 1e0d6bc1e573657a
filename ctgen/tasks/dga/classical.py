"""The classical methods, keyed by output column name."""

from collections.abc import Callable
from typing import NamedTuple

from ctgen.common.arrays import Array, Floats, Ints
from ctgen.tasks.dga import duval, ratios
from ctgen.tasks.dga.gases import convert_to_ppb


class Method(NamedTuple):
    title: str
    apply: Callable[[Ints], Array]


METHODS = {
    "duval_triangle": Method("Duval triangle 1", duval.classify_triangle),
    "duval_pentagon": Method("Duval pentagon 1", duval.classify_pentagon),
    "iec_ratios": Method("IEC ratios", ratios.IEC_RATIOS),
    "rogers": Method("Rogers, four ratios", ratios.ROGERS),
    "rogers_ieee": Method("Rogers, IEEE", ratios.IEEE_ROGERS),
    "doernenburg": Method("Doernenburg", ratios.classify_doernenburg),
}


def apply_classical_methods(ppm: Floats) -> dict[str, Array]:
    """Each method's label for each sample, or "" where it is undetermined. No gate is applied."""
    ppb = convert_to_ppb(ppm)
    return {name: method.apply(ppb) for name, method in METHODS.items()}
