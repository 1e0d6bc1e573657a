import numpy as np
from matplotlib.path import Path

from ctgen.report.duval import clip_triangle, plot_duval
from ctgen.tasks.dga import duval


def test_plotted_zones_match_the_classifier():
    gases = np.random.default_rng(0).integers(1, 10**9, (5000, 5)) >> np.random.default_rng(1).integers(
        8, size=(5000, 5)
    )
    triangle_gases = gases[:, duval.TRIANGLE_GASES]
    points = (100 * triangle_gases / triangle_gases.sum(axis=1, keepdims=True))[:, 1:]
    plotted_zones = np.full(len(gases), "  ")
    for zone, limits in reversed(duval.TRIANGLE_RULES):
        plotted_zones[Path(clip_triangle(limits)[:, 1:]).contains_points(points)] = zone
    assert (plotted_zones == duval.classify_triangle(gases)).all()


def test_samples_are_plotted_at_their_coordinates():
    ppm = np.array([[0, 0, 0, 10, 0], [np.nan] * 5, [0, 0, 0, 0, 0]])
    figure = plot_duval(ppm, np.array(["T3", "", "N"]), ["N", "T3"], ["a", "b", "c"])
    np.testing.assert_allclose(figure.axes[0].lines[1].get_xydata(), [[1, 0]])
    assert [text.get_text() for text in figure.legends[0].texts] == ["N (1)", "T3 (1)"]
