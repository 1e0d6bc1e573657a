"""The CSV files of `classify`: one row per sample, and one row per channel."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ctgen.common.arrays import Ints
from ctgen.common.files import PathLike
from ctgen.formats.tables import write_csv
from ctgen.tasks.ct.records.results import UNCLASSIFIED, ChannelResult, RecordResult, Status
from ctgen.tasks.ct.saturation import CLASS_NAMES

SAMPLE_COLUMNS = ("time_s", "channel", "name", "current", "compensated", "saturation", "status")
SUMMARY_COLUMNS = (
    *("record", "channel", "name", "saturation", "first_s", "last_s", "flagged_samples"),
    *("peak", "rated", "unit", "rated_from", "note"),
)
BLOCK_ROWS = 1 << 18


def write_samples(path: PathLike, records: Iterable[RecordResult], has_record_column: bool) -> None:
    blocks = (
        block
        for record in records
        for channel in record.channels
        for block in _generate_blocks(channel, record.path if has_record_column else None)
    )
    write_csv(path, SAMPLE_COLUMNS + ("record",) * has_record_column, blocks)


def _generate_blocks(channel: ChannelResult, record_path: Path | None) -> Iterator[list[pl.Series]]:
    samples = channel.samples
    assert samples
    for start in range(0, len(samples.time_s), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        zeros = np.zeros(len(samples.time_s[rows]), np.int8)
        yield [
            pl.Series(samples.time_s[rows].round(9)),
            pl.repeat(channel.number, len(zeros), eager=True),
            _build_enum_column([channel.name], zeros),
            pl.Series(samples.current[rows]),
            pl.Series(samples.compensated[rows]),
            _build_enum_column(["", *CLASS_NAMES], samples.saturation[rows] - UNCLASSIFIED),
            _build_enum_column([status.text for status in Status], samples.status[rows]),
            *([_build_enum_column([str(record_path)], zeros)] if record_path else []),
        ]


def _build_enum_column(categories: list[str], codes: Ints) -> pl.Series:
    return pl.Series(categories, dtype=pl.Enum(categories)).gather(codes)


def write_summary(path: PathLike, records: Iterable[RecordResult]) -> None:
    rows: list[tuple[object, ...]] = []
    for record in records:
        if not record.channels:
            rows.append((str(record.path), *[None] * (len(SUMMARY_COLUMNS) - 2), record.error))
        for channel in record.channels:
            spans = channel.spans
            interval = (spans[0].start_s, spans[-1].end_s) if spans else (None, None)
            identity = str(record.path), channel.number, channel.name
            levels = channel.peak, channel.rated, channel.unit, channel.rated_from
            note = "; ".join(filter(None, [channel.unclassified_cause, *record.notes]))
            rows.append(
                (*identity, channel.verdict, *interval, sum(span.samples for span in spans), *levels, note)
            )
    write_csv(path, SUMMARY_COLUMNS, [[pl.Series(column) for column in zip(*rows, strict=True)]])


def is_result_table(path: Path) -> bool:
    """Returns whether `classify` wrote this file, which is then not a record."""
    if path.suffix.lower() != ".csv":
        return False
    try:
        with path.open("rb") as file:
            header = file.read(200)
    except OSError:
        return False
    return header.startswith(
        tuple(",".join(columns).encode() for columns in (SAMPLE_COLUMNS, SUMMARY_COLUMNS))
    )
