"""A table of time and currents, as simulators, oscilloscopes and spreadsheets save it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from ctgen.common.arrays import Floats
from ctgen.common.errors import InputError
from ctgen.formats.records.timebase import build_time_axis
from ctgen.formats.tables import Table, is_number, parse_numbers, read_table
from ctgen.formats.text import remove_control_characters
from ctgen.tasks.ct.records.record import MAX_MAGNITUDE, Channel, Record, normalize_text

SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "с", "сек", "秒"), 1.0),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds", "мс", "毫秒"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "microsecond", "microseconds", "мкс"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
}
TIME_NAME = re.compile(
    r"#? ?(t|(elapsed |relative |date ?)?time ?(stamp)?|domain|"
    r"zeit|temps|tiempo|tempo|время|时间|(milli)?seconds?)"
)
OTHER_UNIT = "deg(?:rees?)?|°|rad(?:ians?)?|[km]?(?:w|var)|[km]va|ohms?|rpm|%"
UNIT = "|".join(
    [*SECONDS_PER_UNIT, "[kmкм]?[aаvв]", "amps?", "amperes?", "volts?", "p\\.?u\\.?", "hz", OTHER_UNIT]
)
# A bare A after a name is as often the phase as the unit.
NAME_AND_UNIT = re.compile(
    rf"(.*?)\s*(?:[(\[（]([^()\[\]]*)[)\]）]|(?:,\s*|\s/\s|\sin\s)({UNIT})|[_/ ](?![aаcсsв]$)({UNIT}))",
    re.IGNORECASE,
)
TIME_IN_SECONDS = re.compile(r"(.*)[_/ ]([sс])")
TRAILING_UNIT = rf"(?i)\s*({UNIT})$"
CLOCK_TIME = r"^(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d?):(\d\d):(\d\d[.,]\d+|\d\d)(?:Z|[-+]\d\d:?\d\d)?$"
MAX_UNITLESS_STEP = 0.01
"""A time column with no unit is in seconds only if its steps are shorter than this."""
MAX_HEADING_ROWS = 4


@dataclass(frozen=True)
class _Heading:
    name: str
    unit: str

    @property
    def is_time(self) -> bool:
        return bool(TIME_NAME.fullmatch(normalize_text(self.name).replace("_", " ")))


def read_waveform(path: Path) -> Record:
    table = read_table(path, _is_table_start, "columns of time and current", header_is_data=True)
    table, headings = _extract_headings(table)
    columns = [_strip_unit(column) for column in table.columns]
    headings = [
        replace(heading, unit=heading.unit or unit)
        for heading, (_, unit) in zip(headings, columns, strict=True)
    ]
    values = parse_numbers(table, [column for column, _ in columns])
    time_index = _find_time_column(table, headings, values)
    times = _parse_times(table, time_index, headings[time_index], values[time_index])
    has_time = (np.abs(times) < MAX_MAGNITUDE) & ~table.overlong
    if has_time.sum() < max(1, len(has_time) / 2):
        row = int(np.argmin(has_time))
        problem = "has more cells than the header" if table.overlong[row] else "has no time"
        raise InputError(
            f"{table.format_location(row)} {problem}; each row needs a time and a number for each current"
        )
    reversals = np.flatnonzero(has_time)[1:][np.diff(times[has_time]) < 0]
    if len(reversals):
        location = table.format_location(reversals[0])
        raise InputError(f"{location}: the time decreases; sort the rows, or save each record separately")

    notes = []
    if not has_time.all():
        notes.append(
            f"rows with no time or too many cells are skipped, first on line {table.lines[~has_time][0]}"
        )
    channels: list[Channel] = []
    for index, (heading, column) in enumerate(zip(headings, values, strict=True)):
        if (
            index == time_index
            or heading.is_time
            or _is_row_counter(column)
            or not (table.columns[index] != "").any()
        ):
            continue
        name = heading.name or f"column {index + 1}"
        is_text = _is_text(table.columns[index], column)
        column[~(np.abs(column) < MAX_MAGNITUDE)] = np.nan
        missing = np.isnan(column) & has_time
        if missing.any():
            row = int(np.argmax(missing))
            effect = "the column is skipped" if is_text else "such cells count as missing"
            notes.append(
                f"line {table.lines[row]}: {name} is {table.columns[index][row][:20]!r}, "
                f"not a number, so {effect}"
            )
        if is_text:
            continue
        channels.append(Channel(len(channels) + 1, name, heading.unit, column[has_time].astype(np.float32)))
    if not channels:
        raise InputError(
            "; ".join([f"{table.source} has no current channel: only its time is numeric", *notes[:1]])
        )
    source, times = table.source, times[has_time]
    del table, columns, values
    times, breaks = build_time_axis(times, source)
    return Record(source, times, tuple(channels), None, breaks, tuple(notes))


def _is_table_start(row: Sequence[str]) -> bool:
    filled = [cell for cell in row if cell]
    if len(filled) < 2:
        return False
    if all(map(is_number, filled)):
        return True
    # Excludes a metadata line, such as "Time, 12:30:05".
    has_values = any(re.fullmatch(r"[-\d:./, ]+([AP]M)?", cell) for cell in filled)
    return any(_parse_heading(cell).is_time for cell in filled) and (len(filled) > 2 or not has_values)


def _parse_heading(cell: str) -> _Heading:
    cell = remove_control_characters(cell)[:200]
    seconds = TIME_IN_SECONDS.fullmatch(normalize_text(cell))
    if seconds and _Heading(seconds[1], "").is_time:
        return _Heading(seconds[1], "s")
    match = NAME_AND_UNIT.fullmatch(cell)
    unit = (match[2] or match[3] or match[4] or "").strip() if match else ""
    if match and re.fullmatch(UNIT, normalize_text(unit)):
        return _Heading(match[1], unit)
    return _Heading(cell, "")


def _extract_headings(table: Table) -> tuple[Table, list[_Heading]]:
    """Returns the table from its first numeric row, and the names and units in the rows above it."""
    leading_rows = list(zip(*(column[:MAX_HEADING_ROWS] for column in table.columns), strict=True))
    first = next(
        (
            index
            for index, row in enumerate(leading_rows)
            if any(map(_is_value, row)) and not any(_parse_heading(cell).is_time for cell in row)
        ),
        None,
    )
    if first is None:
        raise InputError(f"{table.source} has no rows of numbers under its header")
    above = [row for row in table.above[-2:] if sum(map(bool, row)) > len(row) / 2]
    rows = (
        above[-1:] + leading_rows[:first]
        if first and _is_unit_row(leading_rows[0])
        else leading_rows[:first] or above
    )
    units = [row for row in rows if _is_unit_row(row)][-1:]
    names = [row for row in rows if row not in units] or units or [("",) * len(table.header)]
    headings = [_parse_heading(cell) for cell in names[0 if first else -1]]
    for row in units:
        headings = [
            replace(heading, unit=heading.unit or remove_control_characters(cell).strip("()[]"))
            for heading, cell in zip(headings, row, strict=True)
        ]
    columns = tuple(column[first:] for column in table.columns)
    return replace(
        table, columns=columns, lines=table.lines[first:], overlong=table.overlong[first:]
    ), headings


def _is_value(cell: str) -> bool:
    return is_number(re.sub(TRAILING_UNIT, "", cell[:100]))


def _is_unit_row(row: Sequence[str]) -> bool:
    known = [bool(re.fullmatch(UNIT, normalize_text(cell).strip("()[]"))) for cell in row if cell]
    return sum(known) > len(known) / 2


def _strip_unit(column: pl.Series) -> tuple[pl.Series, str]:
    """Returns the column without a unit that follows each of its numbers, and that unit."""
    match = re.search(TRAILING_UNIT, column[0][:100])
    if not match or not _is_value(column[0]):
        return column, ""
    return column.str.strip_suffix(match[1]).str.strip_chars(), match[1]


def _find_time_column(table: Table, headings: Sequence[_Heading], values: Sequence[Floats]) -> int:
    time_indices = [
        index
        for index, heading in enumerate(headings)
        if heading.is_time or normalize_text(heading.unit) in SECONDS_PER_UNIT
    ]
    for index in [*time_indices, *range(len(values))]:
        steps = np.diff(values[index])
        increases = (steps > 0).any() and not (steps < 0).any()
        if increases and (index in time_indices or not (time_indices or _is_row_counter(values[index]))):
            return index
    if not time_indices:
        raise InputError(
            f"{table.source} has no column of increasing times; add one with a header such as 'time (s)'"
        )
    return time_indices[0]


def _parse_times(table: Table, index: int, heading: _Heading, values: Floats) -> Floats:
    if re.match(CLOCK_TIME, table.columns[index][0]):
        return _parse_clock_times(table.columns[index])
    known = values[~np.isnan(values)]
    step = (known[-1] - known[0]) / (len(known) - 1) if len(known) > 1 else 0
    scale = SECONDS_PER_UNIT.get(normalize_text(heading.unit)) or SECONDS_PER_UNIT.get(
        normalize_text(heading.name)
    )
    if scale is None and min(step, np.median(np.diff(known)) if step else 0) >= MAX_UNITLESS_STEP:
        raise InputError(
            f"{table.source}: the time step is {step:.3g}, which is too large for seconds; "
            "put its unit in the header, such as 'time (ms)'"
        )
    return values * (scale or 1.0)


def _parse_clock_times(column: pl.Series) -> Floats:
    date, hour, minute, second = column.str.extract_groups(CLOCK_TIME).struct.unnest().get_columns()
    days = date.str.to_date("%Y-%m-%d", strict=False).cast(pl.Float64).fill_null(0).to_numpy()
    parts = [
        part.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
        for part in (hour, minute, second)
    ]
    seconds: Floats = (((days - days[0]) * 24 + parts[0]) * 60 + parts[1]) * 60 + parts[2]
    return seconds


def _is_row_counter(values: Floats) -> bool:
    return len(values) > 2 and bool(np.mean(np.diff(values) == 1) > 0.9)


def _is_text(cells: pl.Series, values: Floats) -> bool:
    return bool(np.count_nonzero(~np.isnan(values)) <= (cells != "").sum() / 100)
