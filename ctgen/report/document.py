"""A result as titled sections of text and tables, for the terminal or, with plots, for an HTML page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ctgen.common.errors import InputError
from ctgen.common.files import PathLike, open_atomic_path
from ctgen.model.model import Credit
from ctgen.model.results.metrics import CtScores, Estimate
from ctgen.report.page import Block, Table, render_page

type Sections = dict[str, list[Block]]


class Document(NamedTuple):
    title: str
    summary: str
    sections: Sections


def check_report_path(report: PathLike | None) -> None:
    if report is not None and Path(report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report}: --report writes a web page; name an .html file")


def write_document(path: PathLike, document: Document) -> None:
    html = render_page(document.title, document.summary, dict(document.sections))
    with open_atomic_path(path) as temporary_path:
        temporary_path.write_text(html, encoding="utf-8")


def build_numeric_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    """The first column holds names, and the others are right-aligned."""
    return Table(rows, header, "<" + ">" * (len(header) - 1))


def format_percent(fraction: float | None, decimals: int = 2) -> str:
    return "-" if fraction is None else f"{fraction:.{decimals}%}"


def format_estimate(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return format_percent(estimate.value)
    return f"{format_percent(estimate.value)} ({100 * estimate.low:.2f} to {100 * estimate.high:.2f})"


def build_credit_tables(credits: Sequence[Credit]) -> list[Block]:
    rows = [[credit.source, credit.credit, credit.terms] for credit in credits]
    return [Table(rows, ["source", "credit", "terms"])] if rows else []


def build_score_table(scores_by_name: Mapping[str, CtScores]) -> Table:
    header = ",events,accuracy,clear-cut,light,heavy,false alarms,missed,delay,residual"
    rows = []
    for name, scores in scores_by_name.items():
        accuracies = map(format_percent, (scores.accuracy, scores.clear_cut_accuracy))
        rates = scores.light_recall, scores.heavy_recall, scores.false_alarm_rate, scores.miss_rate
        delay = "-" if scores.median_delay is None else f"{scores.median_delay} / {scores.delay_95}"
        rate_cells = (format_percent(rate, 1) for rate in rates)
        residual = format_percent(scores.residual, 1)
        rows.append([name, f"{scores.events:,}", *accuracies, *rate_cells, delay, residual])
    return build_numeric_table(header.split(","), rows)
