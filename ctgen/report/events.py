"""Plots CT events with their labels above and a model's predictions below."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ctgen.common.arrays import Array
from ctgen.report.figure import GREY, create_panels
from ctgen.report.record import RECORDED, RESTORED, SHADES
from ctgen.tasks.ct.events import RATED_COUNTS, Events
from ctgen.tasks.ct.runs import find_runs
from ctgen.tasks.ct.saturation import HEAVY, LIGHT

MAX_CYCLES = 12
STRIP_HEIGHT = 0.06


def plot_events(events: Events, results: Array, titles: Sequence[str]) -> Figure:
    figure, grid = create_panels(len(events), 1, 0.7 + 1.75 * len(events))
    labels, scored, rate = events.labels, events.scored, events.samples_per_cycle
    for row, axes in enumerate(grid):
        predictions = results["saturation"][row] * scored[row]
        end = int(np.flatnonzero(scored[row])[-1]) + 1
        first_error = int(np.argmax(scored[row] & (predictions != labels[row])))
        start = max(0, min(first_error - 3 * rate, end - MAX_CYCLES * rate))
        window = slice(start, min(end, start + MAX_CYCLES * rate))
        cycles = np.arange(events.length) / rate
        for name, counts, color, width in (
            ("true", events.true, GREY, 2.2),
            ("compensated", results["compensated"], RESTORED, 0.9),
            ("CT's output", events.samples, RECORDED, 0.9),
        ):
            axes.plot(
                cycles[window], counts[row, window] / RATED_COUNTS, color=color, linewidth=width, label=name
            )
        for name, classes, bottom in (
            ("label", labels[row], 1 - STRIP_HEIGHT),
            ("predicted", predictions, 0.0),
        ):
            for code in (LIGHT, HEAVY):
                bars = [
                    ((first - 0.5) / rate, (stop - first) / rate)
                    for first, stop in zip(*find_runs(classes == code), strict=True)
                ]
                axes.broken_barh(
                    bars, (bottom, STRIP_HEIGHT), transform=axes.get_xaxis_transform(), color=SHADES[code][1]
                )
            axes.text(1.005, bottom + STRIP_HEIGHT / 2, name, transform=axes.transAxes, va="center", size=8)
        axes.margins(y=0.16)
        axes.set(xlim=cycles[window][[0, -1]], ylabel="x rated")
        axes.set_title(titles[row], loc="left", size=10, parse_math=False)
    grid[-1].set_xlabel("cycles")
    shades = [Patch(label=SHADES[code][0], color=SHADES[code][1]) for code in (LIGHT, HEAVY)]
    figure.legend(
        handles=[*grid[0].lines, *shades], loc="outside upper right", ncols=5, fontsize=9, frameon=False
    )
    return figure
