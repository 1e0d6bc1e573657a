"""Locates the tables in a file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ctgen.common.errors import InputError
from ctgen.common.files import PathLike
from ctgen.formats.tables.delimited import read_delimited
from ctgen.formats.tables.table import Grid, Row, RowPredicate, Table
from ctgen.formats.tables.workbook import is_workbook, read_workbook


def read_tables(
    path: PathLike, is_header: RowPredicate, expected: str, *, header_is_data: bool = False
) -> list[Table]:
    """The table under the first row that satisfies `is_header`, in a text file or in each visible sheet.

    `expected` completes the message "FILE has no ...". With `header_is_data`, the header is also row 0.
    """
    read_grids = read_workbook if is_workbook(Path(path)) else read_delimited
    grids = read_grids(Path(path), lambda row: any(row) and is_header(row))
    if not grids:
        raise InputError(f"{path} has no {expected}")
    return [_trim_grid(grid, header_is_data) for grid in grids]


def read_table(
    path: PathLike, is_header: RowPredicate, expected: str, *, header_is_data: bool = False
) -> Table:
    """As `read_tables`, for a file that must hold one table."""
    tables = read_tables(path, is_header, expected, header_is_data=header_is_data)
    if len(tables) > 1:
        raise InputError(
            f"{path} has a table on each of the sheets {', '.join(repr(table.sheet) for table in tables)}; "
            "hide all but one, or save each as a separate file"
        )
    return tables[0]


def _trim_grid(grid: Grid, header_is_data: bool) -> Table:
    cells = grid.cells.select(pl.all().str.strip_chars().fill_null(""))
    nonempty = cells.select(pl.all() != "")
    nonempty_indices = np.flatnonzero(nonempty.select(pl.all().any()).row(0)).tolist()
    indices = [index for index in nonempty_indices if index < grid.header_width]
    excess_columns = [str(index) for index in nonempty_indices if index >= grid.header_width]
    overlong = nonempty.select(pl.any_horizontal(excess_columns)).to_series() if excess_columns else None
    row_mask = nonempty.select(pl.any_horizontal(pl.all())).to_series().to_numpy(writable=True)
    row_mask[0] = header_is_data

    def select_cells(row: Sequence[str]) -> Row:
        return tuple(row[index] if index < len(row) else "" for index in indices)

    index_set = set(indices)
    captions = (
        " ".join(cell for index, cell in enumerate(row) if index not in index_set) for row in grid.above
    )
    return Table(
        source=grid.source,
        separator=grid.separator,
        above=tuple(select_cells(row) for row in grid.above if any(row)),
        header=select_cells(cells.row(0)),
        columns=tuple(cells[:, indices].filter(row_mask).get_columns()),
        lines=grid.lines[row_mask],
        overlong=np.zeros(row_mask.sum(), bool) if overlong is None else overlong.to_numpy()[row_mask],
        captions=tuple(filter(None, map(str.strip, captions))),
        sheet=grid.sheet,
    )
