"""Confusion matrices, ROC curves and rankings."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from ctgen.model.results.experiments import ClassifierResult
from ctgen.model.results.metrics import Metrics, Roc
from ctgen.report.figure import BLUE, GREY, ORANGE, create_panels

MIN_ZOOM_AUC = 0.98
FAMILY_COLORS = {"ctgen": BLUE, "baseline": GREY, "baseline with ctgen's front end": ORANGE}


def get_roc_curves(metrics: Metrics) -> dict[str, Roc]:
    return {name: class_metrics.roc for name, class_metrics in metrics.classes.items() if class_metrics.roc}


def plot_classifier(metrics: Metrics) -> Figure:
    figure, (left, right) = create_panels(1, 2, 4.5)
    _draw_confusion(left, list(metrics.classes), metrics.confusion)
    rocs = get_roc_curves(metrics)
    for name, roc in rocs.items():
        label = f"{name}, AUC {roc.auc:.4f}"
        right.plot(roc.false_positive_rate, roc.true_positive_rate, label=label)
    right.set(xlabel="false positive rate", ylabel="true positive rate", xlim=(-0.01, 1), ylim=(0, 1.01))
    if rocs and min(roc.auc for roc in rocs.values()) > MIN_ZOOM_AUC:
        right.set(xlim=(-0.002, 0.2), ylim=(0.8, 1.002), title="The ROC's upper left corner")
    else:
        right.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="chance")
    right.legend(loc="lower right", fontsize=9, frameon=False)
    return figure


def _draw_confusion(axes: Axes, names: Sequence[str], confusion: Sequence[Sequence[int]]) -> None:
    counts = np.array(confusion)
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
    for (row, column), cell in np.ndenumerate(counts):
        fraction = fractions[row, column]
        if cell:
            color = "white" if fraction > 0.55 else "black"
            axes.text(column, row, f"{cell:,}\n{fraction:.1%}", ha="center", va="center", color=color, size=8)
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="predicted", ylabel="label")


def plot_ranking(classifiers: Sequence[ClassifierResult]) -> Figure:
    figure, (axes,) = create_panels(1, 1, 1.2 + 0.26 * len(classifiers))
    families = {classifier.family for classifier in classifiers}
    colors = {family: color for family, color in FAMILY_COLORS.items() if family in families}
    for row, classifier in enumerate(classifiers):
        axes.barh(row, classifier.error, color=colors[classifier.family], height=0.7)
        fold_errors = 1 - np.array(classifier.fold_accuracies)
        axes.plot(fold_errors, [row] * len(fold_errors), "k.", markersize=4)
    axes.set_yticks(
        range(len(classifiers)), [classifier.name for classifier in classifiers], parse_math=False
    )
    axes.set(xlabel="error", ylim=(len(classifiers) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    handles = [Patch(color=color, label=family) for family, color in colors.items()]
    figure.legend(handles=handles, loc="outside upper right", ncols=len(handles), fontsize=9, frameon=False)
    return figure


def plot_roc_curves(rocs: Mapping[str, Mapping[str, Roc]]) -> Figure:
    """A panel for each class, with a curve for each classifier."""
    rows = -(-len(rocs) // 4)
    figure, grid = create_panels(rows, -(-len(rocs) // rows), 0.9 + 2.8 * rows)
    for axes, (class_name, rocs_by_classifier) in zip(grid, rocs.items(), strict=False):
        for name, roc in rocs_by_classifier.items():
            axes.plot(roc.false_positive_rate, roc.true_positive_rate, linewidth=1.2, label=name)
        axes.set(title=class_name, xlim=(-0.01, 0.5), ylim=(0.5, 1.01))
    for unused in grid[len(rocs) :]:
        unused.set_visible(False)
    figure.supxlabel("false positive rate", size=10)
    figure.supylabel("true positive rate", size=10)
    legend = figure.legend(
        *grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    for text in legend.get_texts():
        text.set(parse_math=False, size=9)
    return figure
