"""The plot of a record's currents, with the saturated intervals shaded."""

import itertools
from pathlib import Path

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ctgen.common.files import open_atomic_path
from ctgen.tasks.ct.records.results import UNCLASSIFIED, ChannelResult, RecordResult
from ctgen.tasks.ct.runs import find_runs
from ctgen.tasks.ct.saturation import HEAVY, LIGHT, NONE

SHADES = {
    LIGHT: ("light", "#fcd98b"),
    HEAVY: ("heavy", "#f19a8e"),
    UNCLASSIFIED: ("not classified", "#e6e6e6"),
}
RECORDED, RESTORED = "#17324d", "#1a9850"
MAX_CHANNELS = 8
MAX_POINTS = 3000
"""More points than this would map to the same pixels."""
MARGIN_S = 0.1
WIDTH, ROW_HEIGHT, TOP, BOTTOM = 11.0, 1.6, 0.5, 0.55
"""In inches."""


def write_record_plot(record: RecordResult, requested_path: Path | None, is_batch: bool) -> Path:
    """Writes the plot and returns its path. A path that the user did not specify replaces no file."""
    path = requested_path or Path(f"{record.path.stem}.png")
    if is_batch or not requested_path:
        stem = f"{requested_path.stem}-{record.path.stem}" if requested_path else path.stem
        candidates = (
            path.with_stem(f"{stem}-{number}" if number > 1 else stem) for number in itertools.count(1)
        )
        path = next(candidate for candidate in candidates if not candidate.exists())
    with open_atomic_path(path) as temporary_path:
        _build_figure(record).savefig(temporary_path)
    return path


def _rank_channel(channel: ChannelResult) -> tuple[bool, bool, float]:
    return bool(channel.spans), bool(channel.classified_sample_count), channel.peak or 0


def _build_figure(record: RecordResult) -> Figure:
    """Prefers the saturated channels, and shows the interval in which any of them saturates."""
    numbers = {
        item.number for item in sorted(record.channels, key=_rank_channel, reverse=True)[:MAX_CHANNELS]
    }
    channels = [channel for channel in record.channels if channel.number in numbers]
    spans = [span for channel in channels for span in channel.spans]
    start = max(min((span.start_s for span in spans), default=0) - MARGIN_S, 0)
    end = min(max((span.end_s for span in spans), default=np.inf) + MARGIN_S, record.duration_s or 0)

    height = TOP + BOTTOM + ROW_HEIGHT * len(channels)
    figure = Figure(figsize=(WIDTH, height), dpi=120)
    spacing = {
        "left": 0.085,
        "right": 0.985,
        "top": 1 - TOP / height,
        "bottom": BOTTOM / height,
        "hspace": 0.1,
    }
    rows = figure.subplots(len(channels), sharex=True, squeeze=False, gridspec_kw=spacing)[:, 0]
    for axes, channel in zip(rows, channels, strict=True):
        _plot_channel(axes, channel, start, end)
    rows[-1].set(xlabel="ms from the first sample", xlim=(1e3 * start, 1e3 * end))
    title, title_y = record.path.name, 1 - TOP / 2 / height
    if len(channels) < len(record.channels):
        title += f" ({len(channels)} of {len(record.channels)} channels)"
    figure.text(0.085, title_y, _remove_missing_glyphs(title), size=11, va="center", parse_math=False)
    lines = [
        Line2D([], [], color=RECORDED, label="recorded"),
        Line2D([], [], color=RESTORED, label="compensated"),
    ]
    patches = [Patch(color=color, label=name) for name, color in SHADES.values()]
    figure.legend(
        handles=[*lines, *patches],
        loc="center right",
        bbox_to_anchor=(0.99, title_y),
        ncols=5,
        frameon=False,
        fontsize=9,
        columnspacing=1,
    )
    return figure


def _plot_channel(axes: Axes, channel: ChannelResult, start_s: float, end_s: float) -> None:
    samples = channel.samples
    assert samples
    window = slice(*np.searchsorted(samples.time_s, [start_s, end_s + 1e-9]))
    times = 1e3 * samples.time_s[window]
    bin_starts = np.arange(0, len(times), -(-len(times) // MAX_POINTS))
    edges = np.append(times[bin_starts], times[-1]) - (times[1] - times[0]) / 2
    classes = np.maximum.reduceat(samples.saturation[window], bin_starts)
    for code, (_, color) in SHADES.items():
        bars = [
            (edges[start], edges[end] - edges[start])
            for start, end in zip(*find_runs(classes == code), strict=True)
        ]
        width = 0.4 if code > NONE else 0
        axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), color=color, linewidth=width)
    for values, color in [(samples.compensated, RESTORED)] * bool(channel.spans) + [
        (samples.current, RECORDED)
    ]:
        extremes = np.column_stack(
            [ufunc.reduceat(values[window], bin_starts) for ufunc in (np.fmin, np.fmax)]
        )
        axes.plot(np.repeat(times[bin_starts], 2), extremes.ravel(), color=color, linewidth=0.9)
    axes.set_ylabel(_remove_missing_glyphs(channel.unit), parse_math=False)
    axes.tick_params(labelsize=9)
    label = _remove_missing_glyphs(f"{channel.number} {channel.name}")
    label += f" ({channel.rated_from})" if channel.derived_from else ""
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 2}
    axes.text(0.006, 0.95, label, transform=axes.transAxes, va="top", bbox=box, parse_math=False)


def _remove_missing_glyphs(text: str) -> str:
    """Removes the characters that the font lacks, such as Chinese ones."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return " ".join("".join(char if font.get_char_index(ord(char)) else " " for char in text[:60]).split())
