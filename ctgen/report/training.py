"""Plots of learning curves, and of an autoencoder's reconstructions and weights."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ctgen.common.arrays import Floats
from ctgen.report.figure import BLUE, GREY, ORANGE, create_panels

COLUMNS = 3
FEATURE_ROWS, FEATURE_COLUMNS = 4, 6

Series = Mapping[str, Sequence[float]]


def plot_learning_curves(plots: Mapping[str, Series]) -> Figure:
    """A panel for each quantity; one named `accuracy` is in percent, and the rest are losses."""
    figure, grid = create_panels(1, len(plots), 3.4)
    for axes, (quantity, series) in zip(grid, plots.items(), strict=True):
        for (name, values), color in zip(series.items(), (BLUE, ORANGE), strict=False):
            marker = "." if len(values) <= 30 else ""
            axes.plot(range(1, len(values) + 1), values, color=color, marker=marker, label=name)
        axes.set(xlabel="epoch", ylabel=quantity)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if quantity == "accuracy":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        elif max(map(max, series.values())) > 10 * min(map(min, series.values())) > 0:
            axes.set_yscale("log")
        if len(series) > 1:
            axes.legend(fontsize=9, frameon=False)
    return figure


def plot_reconstructions(inputs: Floats, reconstructions: Mapping[str, Floats], axis: str) -> Figure:
    rows = -(-len(inputs) // COLUMNS)
    figure, grid = create_panels(rows, COLUMNS, 0.7 + 2 * rows)
    for index, (axes, window) in enumerate(zip(grid, inputs, strict=False)):
        axes.plot(window, color=GREY, linewidth=2.5, label="input")
        for (name, values), color in zip(reconstructions.items(), (BLUE, ORANGE), strict=False):
            axes.plot(values[index], color=color, linewidth=1, label=name)
    figure.supxlabel(axis, size=10)
    figure.legend(handles=list(grid[0].lines), loc="outside upper right", ncols=3, fontsize=9, frameon=False)
    return figure


def plot_features(weights: Floats, axis: str) -> Figure:
    """The units with the largest weights, each as its weight on every input."""
    figure, grid = create_panels(FEATURE_ROWS, FEATURE_COLUMNS, 4.6)
    order = np.argsort(-np.linalg.norm(weights, axis=1))
    for axes in grid:
        axes.set_axis_off()
    for axes, unit in zip(grid, order, strict=False):
        axes.axhline(0, color=GREY, linewidth=0.5)
        axes.fill_between(range(weights.shape[1]), weights[unit], step="mid", color=BLUE, linewidth=0.4)
        axes.set_title(f"unit {unit + 1}", size=8)
    figure.supxlabel(axis, size=10)
    return figure
