"""Writes CSV in which a spreadsheet evaluates no user text as a formula."""

from collections.abc import Iterable, Sequence

import polars as pl

from ctgen.common.files import PathLike, open_atomic_path

# Also after a semicolon or tab, where a spreadsheet in another locale starts a new cell.
FORMULA = r"(^|[;\t\r\n])(\s*[-+=@＝＋－＠])"
NUMBER_OR_DASH = r"^(?:[-+]?[0-9.,]+(?:[eE][-+]?[0-9]+)?|-+)$"


def write_csv(
    path: PathLike, header: Sequence[str], blocks: Iterable[Sequence[pl.Series]], *, bom: bool = False
) -> None:
    """Writes each block of columns in turn, as UTF-8; nulls and NaN are empty cells.

    Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.
    Excel needs `bom` to display non-ASCII text.
    """
    with open_atomic_path(path) as temporary_path, temporary_path.open("wb") as file:
        _build_frame([pl.Series([name]) for name in header]).write_csv(
            file, include_header=False, include_bom=bom
        )
        for block in blocks:
            _build_frame(block).write_csv(file, include_header=False)


def _build_frame(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(index): _escape_formulas(column) for index, column in enumerate(columns)})


def _escape_formulas(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None)
    if isinstance(column.dtype, pl.Enum):
        return _escape_formulas(column.dtype.categories).gather(column.to_physical())
    if column.dtype != pl.String:
        return column
    formula_rows = (column.str.contains(FORMULA) & ~column.str.contains(NUMBER_OR_DASH)).arg_true()
    if len(formula_rows):
        column = column.clone().scatter(
            formula_rows, column.gather(formula_rows).str.replace_all(FORMULA, "$1'$2")
        )
    return column.set(column == "", None)
