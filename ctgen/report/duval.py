"""Plots samples on Duval's triangle and pentagon, with zones from the rule tables that classify them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ctgen.common.arrays import Array, Floats
from ctgen.tasks.dga import duval

ZONE_COLORS = {
    "PD": "#cdb9e6",
    "D1": "#cfe6f7",
    "D2": "#9fc5e8",
    "T1": "#fdf0c2",
    "T2": "#fbd5a5",
    "T3": "#f4ada0",
    "DT": "#dddddd",
    "S": "#d5ebd0",
}
MARKERS = (
    ("o", "#2e7d32"),
    ("P", "#6a1b9a"),
    ("v", "#0097c4"),
    ("^", "#0d3c91"),
    ("s", "#b59a00"),
    ("D", "#e06c00"),
    ("X", "#b71c1c"),
)
MAX_ANNOTATED_SAMPLES = 20
MAX_PLOTTED_SAMPLES = 20_000

# CH4 is at the top, C2H4 at the right and C2H2 at the left.
_VERTICES = np.array([[0.5, np.sqrt(0.75)], [1, 0], [0, 0]]) / 100
_TRIANGLE_LABELS = {
    "PD": (101, 5.5, -6.5),
    "D1": (35, 11, 54),
    "D2": (18, 40, 42),
    "T1": (92, 13, -5),
    "T2": (71, 34, -5),
    "T3": (22, 71, 7),
    "DT": (58, 33, 9),
}
_PENTAGON_LABELS = {"PD": (2.4, 29), "T3": (9, -22), "T2": (-9, -23), "T1": (-19, -9), "S": (-17, 14)}


def plot_duval(ppm: Floats, diagnoses: Array, class_names: Sequence[str], names: Sequence[str]) -> Figure:
    """Each sample's marker shows its diagnosis; a sample with no diagnosis is omitted."""
    figure = Figure(figsize=(12, 6), dpi=120)
    figure.subplots_adjust(0.01, 0.11, 0.99, 0.93, wspace=0.02)
    triangle, pentagon = figure.subplots(1, 2)
    _draw_triangle(triangle)
    _draw_pentagon(pentagon)
    rows = np.flatnonzero(np.isin(diagnoses, class_names))
    title = "Diagnosis"
    if len(rows) > MAX_PLOTTED_SAMPLES:
        title += f" (a random {MAX_PLOTTED_SAMPLES:,} of {len(rows):,} samples)"
        rows = np.random.default_rng(0).choice(rows, MAX_PLOTTED_SAMPLES, replace=False)
    triangle_ppm = ppm[rows][:, duval.TRIANGLE_GASES]
    total = triangle_ppm.sum(axis=1, keepdims=True)
    coordinates = (
        100 * triangle_ppm / np.where(total > 0, total, np.nan) @ _VERTICES,
        duval.compute_centroids(ppm[rows]),
    )
    size = float(np.clip(120 / np.sqrt(len(rows) + 1), 1.5, 7))
    handles = []
    for name, (marker, color) in zip(class_names, MARKERS, strict=False):
        mask = diagnoses[rows] == name
        for axes, points in zip((triangle, pentagon), coordinates, strict=True):
            axes.plot(*points[mask].T, marker, color=color, markersize=size, markeredgewidth=0, zorder=3)
        if sample_count := np.count_nonzero(diagnoses == name):
            handles.append(
                Line2D([], [], marker=marker, color=color, linestyle="", label=f"{name} ({sample_count:,})")
            )
    if len(rows) <= MAX_ANNOTATED_SAMPLES:
        for axes, points in zip((triangle, pentagon), coordinates, strict=True):
            for row, point in zip(rows.tolist(), points, strict=True):
                _annotate_point(axes, names[row], point)
    if handles:
        figure.legend(handles=handles, loc="lower center", ncols=len(handles), frameon=False, title=title)
    return figure


def _annotate_point(axes: Axes, name: str, point: Floats) -> None:
    # The bundled font has no Chinese, and a $ would start mathtext.
    if np.isfinite(point).all() and all(ord(letter) < 0x530 and letter.isprintable() for letter in name):
        axes.annotate(name[:16], tuple(point), (5, 4), textcoords="offset points", size=8, parse_math=False)


def clip_triangle(limits: Sequence[duval.Limit]) -> Floats:
    """The vertices, in percent of the three gases, of the part of the triangle that is within `limits`."""
    vertices = list(100 * np.eye(3))
    for gas, operator, percent in limits:
        sign = 1 if operator == ">=" else -1
        distances = [sign * (vertex[duval.TRIANGLE_GASES.index(gas)] - percent) for vertex in vertices]
        clipped = []
        for index, (vertex, distance) in enumerate(zip(vertices, distances, strict=True)):
            previous, previous_distance = vertices[index - 1], distances[index - 1]
            if distance * previous_distance < 0:
                clipped.append(
                    previous + (vertex - previous) * previous_distance / (previous_distance - distance)
                )
            if distance >= 0:
                clipped.append(vertex)
        vertices = clipped
    return np.array(vertices)


def _draw_triangle(axes: Axes) -> None:
    # The first matching rule takes precedence, so it is drawn last.
    for zone, limits in reversed(duval.TRIANGLE_RULES):
        axes.fill(*(clip_triangle(limits) @ _VERTICES).T, color=ZONE_COLORS[zone], linewidth=0.3)
    axes.fill(*(100 * _VERTICES).T, fill=False, edgecolor="0.3")
    for zone, position in _TRIANGLE_LABELS.items():
        _draw_label(axes, position @ _VERTICES, zone, weight="bold")
    for gas, name in enumerate(("CH$_4$", "C$_2$H$_4$", "C$_2$H$_2$")):
        start, end = 100 * _VERTICES[gas - 1], 100 * _VERTICES[gas]
        normal_vector = np.array([start[1] - end[1], end[0] - start[0]])
        for percent in range(20, 100, 20):
            edge = start + (end - start) * percent / 100
            _draw_label(axes, edge + 0.03 * normal_vector, str(percent), size=8)
        _draw_label(axes, (start + end) / 2 + 0.09 * normal_vector, f"% {name}", size=11)
    axes.set(title="Duval triangle 1", aspect="equal", xlim=(-0.05, 1.05), ylim=(-0.12, 0.93))
    axes.set_axis_off()


def _draw_pentagon(axes: Axes) -> None:
    for zone, vertices in duval.PENTAGON_ZONES.items():
        axes.fill(*np.transpose(vertices), facecolor=ZONE_COLORS[zone], edgecolor="0.3", linewidth=0.6)
        _draw_label(
            axes, np.array(_PENTAGON_LABELS.get(zone, np.mean(vertices, axis=0))), zone, weight="bold"
        )
    for gas, degrees in duval.PENTAGON_DEGREES.items():
        name = gas.name.translate(str.maketrans("246", "₂₄₆"))
        _draw_label(
            axes, 44 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]), name, size=11
        )
    axes.set(title="Duval pentagon 1", aspect="equal", xlim=(-47, 47), ylim=(-42, 47))
    axes.set_axis_off()


def _draw_label(axes: Axes, point: Floats, text: str, size: int = 9, weight: str = "normal") -> None:
    axes.text(point[0], point[1], text, ha="center", va="center", size=size, weight=weight, color="0.25")
