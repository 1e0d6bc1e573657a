"""Finds the units that a table declares: in headings, titles, footnotes, unit columns and cells."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from ctgen.common.errors import InputError
from ctgen.formats.gas_table.names import (
    FAULT_GASES,
    MAX_NAME_LENGTH,
    UNIT_HEADING,
    find_gases,
    normalize_heading,
)
from ctgen.formats.gas_table.units import (
    UNIT,
    Unit,
    find_units,
    has_non_ppm_unit,
    is_unit,
    is_unit_cell,
    normalize_text,
    parse_unit,
    select_unit_candidates,
)
from ctgen.formats.tables import Table, is_number

type GasByColumn = Mapping[int, str]
"""The gas of each column, by column index."""

_MAX_CAPTION_LENGTH = 2000
_WHOLE_TABLE = re.compile(
    rf"\b(?:alle?|(?:values|results|werte|valeurs|valores) [ie]n)\b|{UNIT_HEADING.pattern}"
)
_GAS_KEYWORD = re.compile(
    r"\b(?:gas\w*|gaz|dga|values?|results?|readings?|data|figures|conc\w*|contents?|expressed|reported|"
    rf"\w*werte|vol|volume|angaben|konz\w*|teneurs?|газ\w*|конц\w*)\b|气体|含量|浓度|{_WHOLE_TABLE.pattern}"
)
_OTHER_QUANTITY = re.compile(
    r"\b(?:moist\w*|water|wasser(?:gehalt)?|h2o|humid\w*|\w*feuchte|rh|satur\w*|load\w*|imped\w*|furan\w*|pcbs?|"
    r"inhibitor|acid\w*|factor|total|td?cg|uncertain\w*|accuracy|precision|toleran\w*|errors?|rates?|change|"
    r"limits?|lod|loq|pressure|oil level|density|viscos\w*|voltage|tap|temp\w*|metals?|dbds)\b|"
    r"(?:/|per )(?:day|month|year)|水分|微水|湿度|负[荷载]"
)
_PRECEDING_NUMBER = re.compile(r"(?<![\w.])(?!20\d\d\b)[\d.,]*\d ?$")  # Other than a year.
_VALUE_PREFIX = r"^(?:[^\p{L}%％‰×(\[]*\d(?:[eE][-+−]?\d+)?|\S+\s)?"


class Scope(IntEnum):
    """What a declaration applies to, from the most specific."""

    CELL = 0
    GAS = 1
    TABLE = 2
    UNCERTAIN = 3
    """Text that may refer to a quantity other than the gases."""


class Declaration(NamedTuple):
    unit: Unit
    scope: Scope
    text: str


class RowUnits(NamedTuple):
    """Units that vary by row: a unit column, or the suffixes of a gas column's cells."""

    cells: pl.Series
    gases: Collection[str]
    scope: Scope
    has_non_ppm_unit: bool = False


def parse_declarations(text: str, scope: Scope) -> list[Declaration]:
    return [Declaration(unit, scope, text) for unit in find_units(text)]


def find_unit_columns(table: Table, gases: GasByColumn) -> dict[int, RowUnits]:
    """By column index. A `unit` column with no concentration unit holds asset names."""
    indices = []
    for index, (heading, column) in enumerate(zip(table.header, table.columns, strict=True)):
        if index in gases:
            continue
        if UNIT_HEADING.search(normalize_heading(heading)):
            has_units = any(map(is_unit_cell, select_unit_candidates(column)))
        else:
            cells = column.filter(column != "")
            has_units = len(cells) > 0 and all(is_unit(cells[row][:MAX_NAME_LENGTH]) for row in (0, -1))
        if has_units:
            indices.append(index)
    unit_columns = {}
    for previous, index in pairwise([-1, *indices]):
        heading, left_heading = (normalize_heading(table.header[max(index - step, 0)]) for step in (0, 1))
        targets, scope = list(gases.values()), Scope.TABLE
        if named_gases := find_gases(heading):
            targets, scope = named_gases, Scope.GAS
        elif _OTHER_QUANTITY.search(heading):
            targets = []
        elif len(indices) > 1 and index - 1 in gases:
            targets = [gas for column, gas in gases.items() if previous < column < index]
        elif _OTHER_QUANTITY.search(left_heading):
            scope = Scope.UNCERTAIN
        non_ppm = any(map(has_non_ppm_unit, select_unit_candidates(table.columns[index])))
        unit_columns[index] = RowUnits(table.columns[index], targets, scope, non_ppm)
    return unit_columns


def split_unit_suffixes(cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """The cells without their units, and the units; None if no cell has one."""
    if not cells.str.contains(r"[^-+0-9.,<]").any():
        return cells, None
    suffixes = cells.str.replace(_VALUE_PREFIX, "")
    units = list(filter(is_unit, select_unit_candidates(suffixes)))
    if not units:
        return cells, None
    suffixes = suffixes.set(~suffixes.is_in(units) | (suffixes == cells), "")
    return cells.str.strip_suffix(suffixes).str.strip_chars(), suffixes.str.strip_chars()


def find_column_declarations(
    table: Table, gases: GasByColumn, unit_columns: Collection[int]
) -> dict[int, list[Declaration]]:
    """The declarations that apply to all rows of each gas column, by column index."""
    declarations = {index: parse_declarations(table.header[index], Scope.GAS) for index in gases}
    captions = [(text, range(0)) for text in (*table.captions, table.sheet)]
    for row in table.above:
        captions += _split_spans([" ".join(row)] if table.separator == " " else row, len(table.header))
    inner_captions = []
    for inner_row, text, columns in _find_annotations(table, gases, unit_columns):
        if inner_row is None:
            captions.append((text, columns))
        else:
            inner_captions.append((inner_row, text, columns))
    for text, columns in captions:
        for index, declaration in _parse_caption(text, columns, table.header, gases):
            declarations[index].append(declaration)
    for inner_row, text, columns in inner_captions:
        for index, (unit, scope, _) in _parse_caption(text, columns, table.header, gases):
            scales = [declaration.unit.scale for declaration in declarations[index]] or [1]
            if scope != Scope.UNCERTAIN and unit.scale not in scales:
                raise InputError(
                    f"{table.format_location(inner_row)}: {text[:60]!r} changes the unit within the table; "
                    "add a `unit` column, or split the file"
                )
    return declarations


def _split_spans(row: Sequence[str], width: int) -> Iterator[tuple[str, range]]:
    """Each cell's text, with the columns up to the next cell, which it spans if it was merged."""
    cells = [(index, cell) for index, cell in enumerate(row) if cell]
    unit_count, previous = sum(is_unit(cell) for _, cell in cells), ""
    for (start, cell), (stop, following) in pairwise([*cells, (width, "")]):
        # Join a key with its value: "Unit:" with "%", 80 with "%", and "Load (%)" with 80.
        is_continuation = is_unit(cell) and (unit_count == 1 or is_number(previous))
        parts = previous if is_continuation else "", cell, following if is_number(following) else ""
        yield " ".join(parts).strip(), range(start, stop)
        previous = cell


def _find_annotations(
    table: Table, gases: GasByColumn, unit_columns: Collection[int]
) -> Iterator[tuple[int | None, str, range]]:
    """Text in the rows with no gas value: its row index if that is between samples, and its column."""
    rows = np.arange(len(table.lines))
    for index, gas in gases.items():
        if gas in FAULT_GASES:
            rows = rows[~table.columns[index].gather(rows).str.contains(r"^\PL*\d").to_numpy()]
    if not len(rows):
        return
    preceding_sample_counts = rows - np.arange(len(rows))
    is_inner = (preceding_sample_counts > 0) & (preceding_sample_counts < len(table.lines) - len(rows))
    for index in sorted(set(range(len(table.header))).difference(unit_columns)):
        cells = table.columns[index].gather(rows)
        for text in filter(find_units, select_unit_candidates(cells)):
            inner_rows = rows[is_inner & (cells == text).to_numpy()]
            yield int(inner_rows[0]) if len(inner_rows) else None, text, range(index, index + 1)


def _parse_caption(
    text: str, columns: range, header: Sequence[str], gases: GasByColumn
) -> Iterator[tuple[int, Declaration]]:
    """Each unit in `text`, for each gas column that it applies to. `text` spans `columns`."""
    normalized = normalize_text(text[:_MAX_CAPTION_LENGTH])
    matches = list(UNIT.finditer(normalized))
    spanned = [index for index in columns if index in gases]
    is_title = not columns or columns[0] == 0
    heading = normalize_heading(header[columns[0]]) if columns else ""
    starts_at_gas = bool(spanned) and (spanned[0] == columns[0] or not heading)
    start = 0
    for match in matches:
        # A unit's clause starts after the previous unit or semicolon. The last unit's extends past the unit.
        stop = len(normalized) if match is matches[-1] else match.end()
        before, after = normalized[start : match.start()], normalized[match.end() : stop]
        clause, start = f"{before.rpartition(';')[2]} {after.partition(';')[0]}", match.end()
        is_bare = is_unit(text)
        has_keyword = bool(_GAS_KEYWORD.search(clause))
        has_value = re.match(r"\W*\d", after) and not _WHOLE_TABLE.search(clause)
        is_other = has_value or _OTHER_QUANTITY.search(heading if is_bare else clause)
        if _PRECEDING_NUMBER.search(before) or (is_other and not has_keyword):
            continue
        named_gases = find_gases(clause)
        if is_other:
            scope, targets = Scope.UNCERTAIN, list(gases) if is_title else spanned
        elif named_gases and not (
            named_gases == ["CO"] and has_keyword and is_title
        ):  # Co. is also a company.
            scope, targets = Scope.GAS, [index for index, gas in gases.items() if gas in named_gases]
        elif _WHOLE_TABLE.search(clause) or (is_title and not starts_at_gas and (has_keyword or is_bare)):
            scope, targets = Scope.TABLE, list(gases)
        elif starts_at_gas and (has_keyword or is_bare or not is_title):
            scope, targets = Scope.TABLE, spanned
        else:
            scope, targets = Scope.UNCERTAIN, list(gases) if is_title else spanned
        yield from ((index, Declaration(parse_unit(match), scope, text)) for index in targets)
