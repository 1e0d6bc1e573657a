"""Reads a table's gases, and reports why each invalid row cannot be used."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ctgen.common.arrays import Floats, Ints
from ctgen.common.errors import InputError
from ctgen.common.files import PathLike
from ctgen.formats.gas_table.columns import GasColumn, GasColumns, merge_header_rows, parse_gas_columns
from ctgen.formats.gas_table.long_form import VALUE_SEPARATOR, is_long_header, pivot_table
from ctgen.formats.gas_table.names import FAULT_GASES, N2, O2, O2_N2, normalize_heading, parse_gas_name
from ctgen.formats.gas_table.units import PERCENT
from ctgen.formats.tables import Table, read_tables
from ctgen.tasks.dga.gases import CARBON_OXIDES, MAX_PPM
from ctgen.tasks.dga.readings import (
    GasReadings,
    Message,
    check_detection_limits,
    check_dropout,
    join_messages,
)

_MISSING = r"(?i)^(?:|#?n\.?/?a\.?|nan|null|none|\?)$"
_DASH = r"^[-−–—]+$"
_SUMMARY = r"(?i)^(?:(?:grand |sub)?totals?|sum|summe|average|mean|median|mittelwert|合计|平均值?|итого):?$"
_MAX_QUOTE_LENGTH = 24
_TIMESTAMP_HEADING = re.compile(r"time ?stamp|date ?/? ?time|time|zeitstempel")

_EQUIPMENT_HEADING = re.compile(
    r"type|equip|appar|asset|compart|tank|fluid|liquid|oil|insul|point|unit|descr|name|categ|component|"
    r"gerat|设备"
)
_OTHER_EQUIPMENT = {
    "a tap changer": r"tap[ -]?changer|\b(?:o?ltc|oltcs|diverter|selector|stufenschalter)\b|分接开关",
    "a circuit breaker": r"breaker|\b(?:ocb|recloser)\b|断路器",
    "not mineral oil": r"\b(?:esters?|fr3|midel|envirotemp|biotemp|silicone?|askarel|vegetable)\b|硅油",
}


@dataclass(frozen=True, eq=False)
class GasTable(GasReadings):
    source: str
    header: tuple[str, ...]
    columns: tuple[pl.Series, ...]
    """The input cells, one sample per row. Several sheets are concatenated, with a `sheet` column."""
    lines: Ints
    names: pl.Series
    """The first named column that is neither a gas nor a unit."""
    sheets: tuple[Table, ...]

    def locate_row(self, row: int) -> str:
        """The file, sheet and line of row index `row`, for error messages."""
        for sheet in self.sheets:
            if row < len(sheet.lines):
                break
            row -= len(sheet.lines)
        return sheet.format_location(row)


def read_gas_table(path: PathLike) -> GasTable:
    expected = "header that names the gases (H2, CH4, C2H6, C2H4, C2H2), nor a gas column and a value column"
    tables = read_tables(path, lambda row: _is_wide_header(row) or is_long_header(row), expected)
    parts = [
        _parse_table(table if _is_wide_header(table.header) else pivot_table(table))
        for table in map(merge_header_rows, tables)
        if len(table.lines)
    ]
    if not parts:
        raise InputError(f"{tables[0].source} has no samples under its header")
    return parts[0] if len(parts) == 1 else _concatenate_sheets(str(path), parts)


def parse_sample(values: Mapping[str, float | str]) -> GasTable:
    """A table of one row, from each gas's name and value."""
    columns = tuple(pl.Series([str(value).strip()]) for value in values.values())
    return _parse_table(
        Table("the sample", None, (), tuple(values), columns, np.ones(1, int), np.zeros(1, bool))
    )


def _is_wide_header(row: Sequence[str]) -> bool:
    return len({name.gas for name in map(parse_gas_name, row) if name}.intersection(FAULT_GASES)) >= 3


def _concatenate_sheets(source: str, parts: Sequence[GasTable]) -> GasTable:
    """Aligns the sheets' columns by heading and, for a repeated heading, by occurrence."""
    frames, headings = [], {}
    for part in parts:
        occurrences, columns = Counter[str](), {}
        for heading, column in zip(part.header, part.columns, strict=True):
            occurrences[heading] += 1
            key = f"{occurrences[heading]} {heading}"
            headings[key], columns[key] = heading, column
        frames.append(pl.DataFrame(columns).with_columns(sheet=pl.lit(part.sheets[0].sheet)))
    headings["sheet"] = "sheet"
    frame = pl.concat(frames, how="diagonal").select(list(headings)).fill_null("")
    names = pl.concat(part.names for part in parts)
    return GasTable(
        ppm=np.concatenate([part.ppm for part in parts]),
        carbon_oxides=np.concatenate([part.carbon_oxides for part in parts]),
        o2_n2=np.concatenate([part.o2_n2 for part in parts]),
        errors=pl.concat(part.errors for part in parts),
        warnings=pl.concat(part.warnings for part in parts),
        source=source,
        header=tuple(headings.values()),
        columns=tuple(frame.get_columns()),
        lines=np.concatenate([part.lines for part in parts]),
        names=names.zip_with(names != "", frame["sheet"]),
        sheets=tuple(part.sheets[0] for part in parts),
    )


def _parse_table(table: Table) -> GasTable:
    columns = parse_gas_columns(table)
    table, unknown = columns.table, np.full(len(table.lines), np.nan)
    values = {gas: column.ppm for gas, column in columns.by_gas.items()}
    ppm, carbon_oxides = (
        np.array([values.get(gas, unknown) for gas in gases]).T for gases in (FAULT_GASES, CARBON_OXIDES)
    )
    o2_n2 = _compute_o2_n2(*(values.get(gas, unknown) for gas in (O2, N2, O2_N2)))
    errors = _check_rows(columns, ppm, o2_n2)
    ppm[(errors != "").to_numpy()] = np.nan
    warnings = _detect_other_equipment(table)
    for present, absent in ((O2, N2), (N2, O2)):
        if present in values and absent not in values and O2_N2 not in values:
            text = f"the table has {present} but no {absent} column, so O2/N2 is unknown"
            warnings.append(((errors == "") & pl.Series(values[present] > 0), text))
    blank = pl.repeat("", len(table.lines), eager=True)
    name_columns = (
        table.columns[index]
        for index, heading in enumerate(table.header)
        if heading
        and not (heading.startswith("Unnamed:") or parse_gas_name(heading) or index in columns.unit_indices)
    )
    return GasTable(
        ppm=ppm,
        carbon_oxides=carbon_oxides,
        o2_n2=o2_n2,
        errors=errors,
        warnings=blank.to_frame().with_columns(warnings=join_messages(warnings))["warnings"],
        source=table.source,
        header=table.header,
        columns=table.columns,
        lines=table.lines,
        names=next(name_columns, blank),
        sheets=(table,),
    )


def _compute_o2_n2(o2: Floats, n2: Floats, reported_ratio: Floats) -> Floats:
    ratio = o2 / np.where(n2 > 0, n2, np.nan)
    ratio = np.where(np.isnan(ratio), reported_ratio, ratio)
    # Zero often means "not measured", and would select the limits that mask more faults.
    return np.where(ratio > 0, ratio, np.nan)


def _check_rows(columns: GasColumns, ppm: Floats, o2_n2: Floats) -> pl.Series:
    """Why each row is invalid, or "". A row gets the messages of the first stage that it fails."""
    table, faults = columns.table, [columns.by_gas[gas] for gas in FAULT_GASES]
    channels = np.array([column.measured for gas, column in columns.by_gas.items() if gas != O2_N2]).T
    has_timestamps = any(_TIMESTAMP_HEADING.match(normalize_heading(heading)) for heading in table.header)
    in_percent = np.all([column.scales == PERCENT for column in faults], axis=0)
    stages: list[list[Message]] = [
        [(table.overlong, "the row has more cells than the header, so its values may be shifted")],
        [(_match_all(faults, _MISSING), "no gas values: all five are missing")],
        [(_match_all(faults, _DASH), "no gas values: all five are dashes; write ND if none was detected")],
        [(table.columns[0].str.contains(_SUMMARY), "a summary of other rows, not a sample")],
        [(columns.unit_errors != "", pl.lit(columns.unit_errors))],
        [
            _check_cells(gas, column, table.columns[column.index])
            for gas, column in zip(FAULT_GASES, faults, strict=True)
        ],
        [
            (
                in_percent & (np.abs(ppm.sum(axis=1) - MAX_PPM) <= 2 * PERCENT),
                "the five gases add up to 100%, so they are fractions of their total and not concentrations",
            )
        ],
        [check_dropout(channels, has_timestamps)],
        check_detection_limits(np.array([column.detection_limits for column in faults]).T, o2_n2),
    ]
    messages = [
        join_messages(stage).replace("", None) for stage in stages if any(mask.any() for mask, _ in stage)
    ]
    return pl.DataFrame({"line": table.lines}).with_columns(errors=pl.coalesce(*messages, pl.lit("")))[
        "errors"
    ]


def _match_all(columns: Sequence[GasColumn], pattern: str) -> pl.Series:
    """The rows in which every column matches `pattern`."""
    mask = columns[0].texts.str.contains(pattern)
    for column in columns[1:]:
        mask = mask & column.texts.str.contains(pattern) if mask.any() else mask
    return mask


def _check_cells(gas: str, column: GasColumn, cells: pl.Series) -> Message:
    ppm, cell, value = column.ppm, pl.lit(cells), pl.lit(pl.Series(column.ppm))
    quote = cell.str.slice(0, _MAX_QUOTE_LENGTH)
    return ~((ppm >= 0) & (ppm <= MAX_PPM)), (
        pl.when(pl.lit(column.texts).str.contains(_MISSING))
        .then(pl.lit(f"{gas} is missing"))
        .when(cell.str.contains(VALUE_SEPARATOR, literal=True))
        .then(pl.format(f"{gas} is given more than once ({{}})", quote))
        .when(cell.str.contains("^[>＞≥]"))
        .then(pl.format(f"{gas} is over the laboratory's range ({{}})", quote))
        .when(value.is_nan())
        .then(pl.format(f"{gas} is not a number ({{}})", quote))
        .when(value < 0)
        .then(pl.format(f"{gas} is negative ({{}})", quote))
        .otherwise(pl.format(f"{gas} is over {MAX_PPM:,} ppm ({{}})", quote))
    )


def _detect_other_equipment(table: Table) -> list[Message]:
    masks = {equipment: np.zeros(len(table.lines), bool) for equipment in _OTHER_EQUIPMENT}
    for heading, column in zip(map(normalize_heading, table.header), table.columns, strict=True):
        for equipment, pattern in _OTHER_EQUIPMENT.items():
            # A main tank's row may have a column for the type of its tap changer.
            if _EQUIPMENT_HEADING.search(heading) and not re.search(pattern, heading):
                masks[equipment] |= column.str.replace_all("_", " ").str.contains(f"(?i){pattern}").to_numpy()
    return [
        (mask, f"{name}: these methods are for mineral oil in a main tank") for name, mask in masks.items()
    ]
