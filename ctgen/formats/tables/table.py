"""A table of text cells, and its size limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from ctgen.common.arrays import Bools, Ints
from ctgen.common.errors import InputError

MAX_BYTES = 500_000_000
MAX_CELLS = 30_000_000
MAX_COLUMNS = 2_000
MAX_TITLE_ROWS = 200

Row = tuple[str, ...]
RowPredicate = Callable[[Sequence[str]], bool]


@dataclass(frozen=True, eq=False)
class Grid:
    """A file's rows from the header on."""

    source: str
    separator: str | None
    above: Sequence[Sequence[str]]
    cells: pl.DataFrame
    lines: Ints
    header_width: int
    sheet: str = ""


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    """The file, and the sheet if it has several, for error messages."""
    separator: str | None
    """None for a workbook."""
    above: tuple[Row, ...]
    """The non-empty rows above the header, each as wide as the header."""
    header: Row
    columns: tuple[pl.Series, ...]
    """Text without surrounding spaces, "" where empty. Empty rows and columns are omitted."""
    lines: Ints
    """Each row's line in the file, from 1."""
    overlong: Bools
    """Rows with cells past the header's end, as from an unquoted 1,607: their cells may be shifted."""
    captions: tuple[str, ...] = ()
    """The text above the header that is outside the table's columns, one string per row."""
    sheet: str = ""

    def format_location(self, row: int) -> str:
        """The file and line of row index `row`, for error messages."""
        return f"{self.source}, {'line' if self.separator else 'row'} {self.lines[row]}"


def check_size(source: str, row_count: int, column_count: int) -> None:
    if column_count > MAX_COLUMNS or row_count * column_count > MAX_CELLS:
        raise InputError(
            f"{source} has {row_count:,} rows of {column_count:,} columns; "
            f"the limits are {MAX_CELLS:,} cells and {MAX_COLUMNS:,} columns, so split it"
        )


def build_text_schema(width: int) -> pl.Schema:
    return pl.Schema({str(index): pl.String for index in range(width)})
