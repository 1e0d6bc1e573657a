"""Duval's triangle 1 and pentagon 1."""

from itertools import starmap
from typing import Literal, NamedTuple

import numpy as np

from ctgen.common.arrays import Array, Bools, Floats, Ints
from ctgen.tasks.dga.faults import parse_label
from ctgen.tasks.dga.gases import Gas

H2, CH4, C2H6, C2H4, C2H2 = Gas


class Limit(NamedTuple):
    """A bound on one gas, in percent of the triangle's three gases."""

    gas: Gas
    operator: Literal[">=", "<"]
    percent: int


TRIANGLE_GASES = (CH4, C2H4, C2H2)
TRIANGLE_ZONES = ("PD", "D1", "D2", "T1", "T2", "T3", "DT")
TRIANGLE_RULES: tuple[tuple[str, tuple[Limit, ...]], ...] = (
    ("PD", (Limit(CH4, ">=", 98),)),
    ("T1", (Limit(C2H2, "<", 4), Limit(C2H4, "<", 20))),
    ("T2", (Limit(C2H2, "<", 4), Limit(C2H4, "<", 50))),
    ("T3", (Limit(C2H2, "<", 15), Limit(C2H4, ">=", 50))),
    ("D1", (Limit(C2H2, ">=", 13), Limit(C2H4, "<", 23))),
    ("D2", (Limit(C2H2, ">=", 29),)),
    ("D2", (Limit(C2H2, ">=", 13), Limit(C2H4, "<", 40))),
    ("DT", ()),
)
"""The first matching rule gives the zone."""


def classify_triangle(gases: Ints) -> Array:
    """Each sample's zone, or "" where the three gases are zero."""
    total = gases[:, TRIANGLE_GASES].sum(axis=1)

    def check_limit(gas: Gas, operator: str, percent: int) -> Array:
        return np.equal(100 * gases[:, gas] >= percent * total, operator == ">=")

    matches = [np.all([total > 0, *starmap(check_limit, limits)], axis=0) for _, limits in TRIANGLE_RULES]
    return np.select(matches, [zone for zone, _ in TRIANGLE_RULES], "")


def get_compatible_classes(zone: str) -> Bools:
    """The classes that a zone of the triangle does not contradict."""
    return parse_label("D/T" if zone == "DT" else zone)


PENTAGON_DEGREES = {H2: 90, C2H6: 162, CH4: 234, C2H4: 306, C2H2: 18}
PENTAGON_ZONES: dict[str, tuple[tuple[float, float], ...]] = {
    "PD": ((0, 33), (-1, 33), (-1, 24.5), (0, 24.5)),
    "D1": ((0, 40), (38, 12.4), (32, -6.1), (4, 16), (0, 1.5)),
    "D2": ((4, 16), (32, -6.1), (24.3, -30), (0, -3), (0, 1.5)),
    "T3": ((0, -3), (24.3, -30), (23.5, -32.4), (1, -32.4), (-6, -4)),
    "T2": ((-6, -4), (1, -32.4), (-22.5, -32.4)),
    "T1": ((-6, -4), (-22.5, -32.4), (-23.5, -32.4), (-35, 3.1), (0, 1.5), (0, -3)),
    "S": ((0, 1.5), (-35, 3.1), (-38, 12.4), (0, 40), (0, 33), (-1, 33), (-1, 24.5), (0, 24.5)),
}
"""S is stray gassing."""

_TRACE_PERCENT = 1e-10
_TIE_BREAK_OFFSET = (-1e-6, -1e-8)


def compute_centroids(gases: Array) -> Floats:
    """The centroid of each sample's polygon, [samples, 2]; NaN where there is no gas.

    A polygon of zero area gets the limit of the centroid as equal traces of the absent gases tend to zero.
    """
    total = gases.sum(axis=1, keepdims=True)
    radii = 100 * gases[:, list(PENTAGON_DEGREES)] / np.where(total > 0, total, np.nan) + _TRACE_PERCENT
    angles = np.radians(list(PENTAGON_DEGREES.values()))
    # The polygon is five triangles about the origin, and each vertex belongs to two of them.
    areas = radii * np.roll(radii, -1, axis=1)
    moments = (radii * (areas + np.roll(areas, 1, axis=1))) @ np.column_stack(
        [np.cos(angles), np.sin(angles)]
    )
    centroids: Floats = moments / (3 * areas.sum(axis=1, keepdims=True))
    return centroids


def classify_centroids(centroids: Floats) -> Array:
    """A point on an edge belongs to the zone on its left, or below it if the edge is horizontal."""
    x, y = np.ascontiguousarray((centroids + _TIE_BREAK_OFFSET).T)
    inside = np.zeros((len(PENTAGON_ZONES), len(centroids)), bool)
    for odd_crossings, vertices in zip(inside, PENTAGON_ZONES.values(), strict=True):
        for (x1, y1), (x2, y2) in zip(vertices, vertices[1:] + vertices[:1], strict=True):
            if y1 != y2:
                odd_crossings ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * ((x2 - x1) / (y2 - y1)))
    return np.select(list(inside), list(PENTAGON_ZONES), "")


def classify_pentagon(gases: Ints) -> Array:
    return classify_centroids(compute_centroids(gases))
