"""Resolves a table's unit declarations to one scale per gas and row."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from ctgen.common.arrays import Floats
from ctgen.formats.gas_table.names import FAULT_GASES, N2, O2, O2_N2
from ctgen.formats.gas_table.unit_declarations import Declaration, RowUnits, Scope, parse_declarations
from ctgen.formats.gas_table.units import UNSUPPORTED, Unit
from ctgen.tasks.dga.gases import MAX_PPM


def resolve_scales(
    declarations: Mapping[str, list[Declaration]], row_units: Sequence[RowUnits], row_count: int
) -> tuple[dict[str, Floats], pl.Series]:
    """Each gas's factor to ppm in each row, NaN where it is unknown; and each row's unit error, or ""."""
    combinations: list[tuple[str, ...]] = [()]
    indices = np.zeros(row_count, int)
    if row_units:
        frame = pl.DataFrame({str(index): source.cells for index, source in enumerate(row_units)})
        distinct = frame.unique()
        numbered = frame.join(distinct.with_row_index(), on=frame.columns, maintain_order="left")
        combinations, indices = distinct.rows(), numbered["index"].to_numpy()
    scales, errors = zip(
        *(_resolve_row(declarations, row_units, cells) for cells in combinations), strict=True
    )
    scales_by_gas = {gas: np.array([row[gas] for row in scales])[indices] for gas in declarations}
    return scales_by_gas, pl.Series(errors).gather(indices)


def _resolve_row(
    column_declarations: Mapping[str, list[Declaration]], row_units: Sequence[RowUnits], cells: Sequence[str]
) -> tuple[dict[str, float], str]:
    declarations = {gas: list(items) for gas, items in column_declarations.items()}
    for source, cell in zip(row_units, cells, strict=True):
        items = parse_declarations(cell, source.scope)
        if not items and (cell or source.has_non_ppm_unit):
            # Do not assume ppm for unknown text, nor for an empty cell among units other than ppm.
            items = [Declaration(Unit(UNSUPPORTED, cell), Scope.UNCERTAIN, cell)]
        for gas in declarations.keys() & source.gases:
            declarations[gas] += items
    selected = {gas: _select_declarations(gas, items) for gas, items in declarations.items()}
    errors = {gas: _check_declarations(gas, selected) for gas in selected}
    scales = {
        gas: math.nan if errors[gas] else items[0].unit.scale if items else 1.0
        for gas, items in selected.items()
    }
    if scales.get(O2_N2, 1) != 1:
        scales[O2_N2] /= MAX_PPM
    return scales, next(filter(None, map(errors.get, FAULT_GASES)), "")


def _select_declarations(gas: str, items: list[Declaration]) -> list[Declaration]:
    """All of a fault gas's declarations must agree. Other gases often override the unit of the table."""
    if gas == O2_N2:
        return [item for item in items if item.scope == Scope.CELL or "/" in item.text]
    max_scope = min((item.scope for item in items), default=Scope.CELL)
    if gas in FAULT_GASES:
        max_scope = max(max_scope, Scope.TABLE)
    return [item for item in items if item.scope <= max_scope]


def _check_declarations(gas: str, declarations: Mapping[str, list[Declaration]]) -> str:
    """Why the unit of `gas` cannot be determined, or ""."""
    for unit, scope, text in declarations[gas]:
        first = declarations[gas][0]
        if scope == Scope.UNCERTAIN and unit.scale != 1:
            cause = f"{text[:60]!r} may or may not be the unit of {gas}" if text else "the unit cell is empty"
            return f"{cause}; put the unit in each gas's heading, or in each row"
        if unit.scale == UNSUPPORTED:
            return (
                f"the unit of {gas} in {text[:60]!r} is not supported; convert to ppm, ppb, ‰ or % by volume"
            )
        if unit.scale != first.unit.scale:
            texts = " and ".join(dict.fromkeys([repr(first.text[:60]), repr(text[:60])]))
            return f"the units of {gas} in {texts} contradict each other; correct one"
    if not declarations[gas]:
        for other in FAULT_GASES if gas in FAULT_GASES else (O2, N2) if gas in (O2, N2) else ():
            for unit, scope, text in declarations.get(other, []):
                if unit.scale != 1 and scope != Scope.CELL:
                    return (
                        f"{other} has the unit in {text[:60]!r}, but {gas} has none; give each gas its unit"
                    )
    return ""
