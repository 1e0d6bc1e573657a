"""Selects a table's gas columns, and converts them to ppm."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ctgen.common.arrays import Floats
from ctgen.common.errors import InputError
from ctgen.formats.gas_table.names import ALL_GASES, FAULT_GASES, NOT_DETECTED, GasName, parse_gas_name
from ctgen.formats.gas_table.unit_declarations import (
    Declaration,
    RowUnits,
    Scope,
    find_column_declarations,
    find_unit_columns,
    split_unit_suffixes,
)
from ctgen.formats.gas_table.unit_resolution import resolve_scales
from ctgen.formats.gas_table.units import UNSUPPORTED, find_units, is_unit
from ctgen.formats.tables import Table, parse_numbers


@dataclass(frozen=True, eq=False)
class GasColumn:
    index: int
    texts: pl.Series
    """The cells without their units."""
    scales: Floats
    """ppm per unit in each row."""
    measured: Floats
    """In ppm; NaN where the cell is not a number."""
    detection_limits: Floats
    """In ppm where the gas was not detected, 0 if the cell gives no limit; NaN elsewhere."""

    @property
    def ppm(self) -> Floats:
        return np.where(np.isnan(self.detection_limits), self.measured, 0)


@dataclass(frozen=True, eq=False)
class GasColumns:
    table: Table
    """With any non-ppm unit from a title appended to the headings, so that a copy of the table keeps it."""
    by_gas: dict[str, GasColumn]
    unit_indices: list[int]
    unit_errors: pl.Series


def merge_header_rows(table: Table) -> Table:
    """Fills empty headings from the upper row of a two-row header, and appends a row of units."""
    if table.above and sum(map(bool, table.above[-1])) > 1 and table.separator != " ":
        header = tuple(lower or upper for upper, lower in zip(table.above[-1], table.header, strict=True))
        table = replace(table, header=header)
    first_row = [column[0] for column in table.columns if len(column)]
    names = map(parse_gas_name, table.header)
    cells = [
        cell
        for name, cell in zip(names, first_row, strict=False)
        if cell and name and name.gas in FAULT_GASES
    ]
    if not (cells and all(map(is_unit, cells))):
        return table
    return replace(
        table,
        header=tuple(f"{name} {unit}".strip() for name, unit in zip(table.header, first_row, strict=True)),
        columns=tuple(column[1:] for column in table.columns),
        lines=table.lines[1:],
        overlong=table.overlong[1:],
    )


def parse_gas_columns(table: Table) -> GasColumns:
    names = {index: name for index, name in enumerate(map(parse_gas_name, table.header)) if name}
    candidates = {index: name.gas for index, name in names.items()}
    unit_columns = find_unit_columns(table, candidates)
    declarations = find_column_declarations(table, candidates, unit_columns)
    indices = _select_columns(table, names, declarations)
    texts, row_units = {}, list(unit_columns.values())
    for gas, index in indices.items():
        texts[gas], suffixes = split_unit_suffixes(table.columns[index])
        if suffixes is not None:
            row_units.append(RowUnits(suffixes, [gas], Scope.CELL))
    scales, unit_errors = resolve_scales(
        {gas: declarations[index] for gas, index in indices.items()}, row_units, len(table.lines)
    )
    if (unit_errors != "").all():
        raise InputError(f"{table.format_location(0) if row_units else table.source}: {unit_errors[0]}")

    undetected = {gas: text.str.contains(NOT_DETECTED).to_numpy() for gas, text in texts.items()}
    numerals = {
        gas: text.str.strip_chars_start("<＜≤= ") if undetected[gas].any() else text
        for gas, text in texts.items()
    }
    numbers = parse_numbers(table, list(numerals.values()))
    by_gas, header = {}, list(table.header)
    for (gas, index), values in zip(indices.items(), numbers, strict=True):
        # Rounding removes the error of the multiplication, which could exceed a limit: 0.0001% is 1 ppm.
        ppm = np.where(scales[gas] == 1, values, np.round(values.clip(-1e12, 1e12) * scales[gas], 9))
        limits = np.where(undetected[gas], np.nan_to_num(ppm), np.nan)
        by_gas[gas] = GasColumn(
            index, texts[gas], scales[gas], np.where(undetected[gas], np.nan, ppm), limits
        )
        unit = next(
            (item.unit for item in declarations[index] if item.unit.scale == scales[gas][0] != 1), None
        )
        if unit and not find_units(header[index]):
            header[index] += f" ({unit.text})"
    return GasColumns(replace(table, header=tuple(header)), by_gas, list(unit_columns), unit_errors)


def _select_columns(
    table: Table, names: dict[int, GasName], declarations: dict[int, list[Declaration]]
) -> dict[str, int]:
    """The column index of each gas. A column in ppm is preferred, then one with an exact name."""
    indices = {}
    for gas in ALL_GASES:
        ranks = {}
        for index, name in names.items():
            if name.gas == gas:
                scales = {item.unit.scale for item in declarations[index] if item.scope != Scope.UNCERTAIN}
                ranks[index] = UNSUPPORTED in scales, bool(scales - {1}), not name.exact
        best = [index for index, rank in ranks.items() if rank == min(ranks.values())]
        if best and all(table.columns[index].equals(table.columns[best[0]]) for index in best[1:]):
            indices[gas] = best[0]
        elif gas in FAULT_GASES:
            if not best:
                raise InputError(f"{table.source} has no column for {gas}; a diagnosis needs all five gases")
            headings = " and ".join(repr(table.header[index]) for index in best)
            raise InputError(f"{table.source}: columns {headings} each could be {gas}; rename or remove one")
    return indices
