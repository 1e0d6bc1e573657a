from itertools import product

import numpy as np
import pytest
from matplotlib.path import Path

from ctgen.tasks.dga import duval


def classify_reference(ch4, c2h4, c2h2):
    zones = {
        "PD": ch4 >= 98,
        "T1": c2h2 < 4 and c2h4 < 20,
        "T2": c2h2 < 4 and c2h4 < 50,
        "T3": c2h2 < 15 and c2h4 >= 50,
        "D1": c2h2 >= 13 and c2h4 < 23,
        "D2": (c2h4 >= 23 and c2h2 >= 29) or (23 <= c2h4 < 40 and 13 <= c2h2 < 29),
    }
    return next((zone for zone in zones if zones[zone]), "DT")


def test_triangle_matches_reference_at_every_half_percent():
    halves = [(200 - a - b, a, b) for a, b in product(range(201), repeat=2) if a + b <= 200]
    zones = duval.classify_triangle(np.array([[7, ch4, 9, c2h4, c2h2] for ch4, c2h4, c2h2 in halves]))
    assert zones.tolist() == [classify_reference(*(half / 2 for half in row)) for row in halves]


def test_no_gas_has_no_zone():
    assert duval.classify_triangle(np.array([[50, 0, 50, 0, 0]])) == ""
    assert duval.classify_pentagon(np.zeros((1, 5), int)) == ""


def test_pentagon_point_is_the_polygons_centroid():
    gases = np.random.default_rng(0).uniform(1, 100, (20, 5))
    for row, point in zip(gases, duval.compute_centroids(gases), strict=True):
        vertices = 100 * row[[0, 2, 1, 3, 4]] / row.sum() * np.exp(1j * np.radians([90, 162, 234, 306, 18]))
        following = np.roll(vertices, -1)
        cross = (vertices.conj() * following).imag
        assert complex(*point) == pytest.approx(((vertices + following) * cross).sum() / (3 * cross.sum()))


def test_zero_area_polygon_has_the_limiting_centroid():
    degenerate = np.vstack([np.eye(5), [[3, 1, 0, 0, 0], [1, 0, 0, 2, 0], [0, 0, 5, 0, 1]]])
    np.testing.assert_allclose(
        duval.compute_centroids(degenerate), duval.compute_centroids(degenerate + 1e-6), atol=0.01
    )
    assert duval.classify_pentagon(degenerate[:5]).tolist() == ["S", "T1", "S", "T3", "D1"]


def test_pentagon_zones_leave_no_gap_or_overlap():
    points = duval.compute_centroids(np.random.default_rng(0).dirichlet([0.3] * 5, 50_000))
    inside = np.array([Path(vertices).contains_points(points) for vertices in duval.PENTAGON_ZONES.values()])
    assert (inside.sum(axis=0) == 1).all()
    assert (
        duval.classify_centroids(points) == np.array(list(duval.PENTAGON_ZONES))[inside.argmax(axis=0)]
    ).all()


@pytest.mark.parametrize(
    ("start", "end", "left", "right"),
    [
        ((0, 1.5), (0, 24.5), "S", "D1"),
        ((0, 24.5), (0, 33), "PD", "D1"),
        ((0, 33), (0, 40), "S", "D1"),
        ((-1, 24.5), (-1, 33), "S", "PD"),
        ((-1, 24.5), (0, 24.5), "S", "PD"),
        ((-1, 33), (0, 33), "PD", "S"),
        ((0, 1.5), (4, 16), "D1", "D2"),
        ((4, 16), (32, -6.1), "D2", "D1"),
        ((0, -3), (0, 1.5), "T1", "D2"),
        ((0, -3), (24.3, -30), "T3", "D2"),
        ((0, -3), (-6, -4), "T1", "T3"),
        ((-6, -4), (1, -32.4), "T2", "T3"),
        ((-6, -4), (-22.5, -32.4), "T1", "T2"),
        ((0, 1.5), (-35, 3.1), "T1", "S"),
    ],
)
def test_pentagon_assigns_each_inner_edge(start, end, left, right):
    offset = np.array([0, 0.01] if start[1] == end[1] else [0.01, 0])
    points = np.mean([start, end], axis=0) + np.outer([-1, 0, 1], offset)
    assert duval.classify_centroids(points).tolist() == [left, left, right]
