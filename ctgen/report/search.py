"""Plots of a search: error by trial, and accuracy against cycles."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from ctgen.common.arrays import Array, Bools, Floats
from ctgen.model.results.experiments import Tuning
from ctgen.report.figure import BLUE, GREY, RED, create_panels

MAX_BUDGET_RATIO = 3
"""The budget is not drawn if it exceeds this multiple of the slowest trial's cycles."""
MAX_ERROR_RATIO = 2
"""A trial is not drawn if its error exceeds this multiple of the winner's."""


def plot_minimum_error(result: Tuning[object]) -> Figure:
    figure, (axes,) = create_panels(1, 1, 3.6)
    errors, positions = _get_errors(result), np.arange(1, len(result.trials) + 1)
    _plot_trials(axes, result, positions, errors)
    axes.step(positions, np.fmin.accumulate(errors), where="post", color=BLUE, label="running minimum")
    _mark_winner(axes, result, positions, errors)
    axes.set(xlabel="trial", ylabel="validation error")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def plot_pareto_front(result: Tuning[object]) -> Figure:
    figure, (axes,) = create_panels(1, 1, 4.2)
    accuracies, cycles = 1 - _get_errors(result), np.array([trial.cost.cycles for trial in result.trials])
    is_shown = _plot_trials(axes, result, cycles, accuracies)
    front = [result.trials.index(trial) for trial in result.front]
    axes.step(cycles[front], accuracies[front], "o-", where="post", color=BLUE, ms=5, label="Pareto front")
    for trial, x, y in zip(result.front, cycles[front], accuracies[front], strict=True):
        axes.annotate(trial.shape, (x, y), (-7, 4), textcoords="offset points", size=8, ha="right")
    if result.max_cycles is not None and result.max_cycles < MAX_BUDGET_RATIO * cycles[is_shown].max():
        axes.axvline(result.max_cycles, color=RED, linestyle="--", linewidth=1, label="the budget")
    _mark_winner(axes, result, cycles, accuracies)
    axes.margins(0.12, 0.1)
    axes.set(
        xlabel="modelled cycles per inference, with wait states and margin", ylabel="validation accuracy"
    )
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return figure


def _get_errors(result: Tuning[object]) -> Floats:
    """NaN for a failed trial."""
    return np.array([trial.error for trial in result.trials], float)


def _plot_trials(axes: Axes, result: Tuning[object], x: Array, y: Array) -> Bools:
    """`x` and `y` have one value per trial. Returns a mask of the trials that are shown."""
    errors = _get_errors(result)
    max_error = MAX_ERROR_RATIO * (result.winner.error or 0)
    is_shown, outlier_count = errors <= max_error, np.count_nonzero(errors > max_error)
    label = f"trial (outliers not shown: {outlier_count})" if outlier_count else "trial"
    axes.plot(x[is_shown], y[is_shown], "o", color=GREY, markersize=5, label=label)
    return is_shown


def _mark_winner(axes: Axes, result: Tuning[object], x: Array, y: Array) -> None:
    index = result.trials.index(result.winner)
    axes.plot(x[index], y[index], "s", color=RED, fillstyle="none", markersize=11, label="the winner")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.figure.legend(loc="outside upper right", ncols=4, fontsize=9, frameon=False)
