"""What the pages' plots share."""

import io
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ctgen.report.page import Picture

WIDTH = 10.0
BLUE, ORANGE, GREY, GREEN, RED = "#2a6fb0", "#e08a1e", "#9aa4ae", "#1a9850", "#c8352b"


def create_panels(rows: int, columns: int, height: float) -> tuple[Figure, Sequence[Axes]]:
    figure = Figure(figsize=(WIDTH, height), dpi=110, layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False).ravel().tolist()
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return figure, grid


def encode_picture(figure: Figure, caption: str) -> Picture:
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    return Picture(png.getvalue(), caption)
