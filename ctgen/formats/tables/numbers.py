"""Parses numbers with either decimal mark, and with or without thousands separators."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from ctgen.common.arrays import Floats
from ctgen.common.errors import InputError
from ctgen.formats.tables.table import Table

MINUS_SIGNS = "[\u02d7\u2010-\u2015\u2212\u2796\ufe58\ufe63\uff0d]"
"""The minus sign, and the hyphens and dashes that word processors substitute for it."""
GROUP_SEPARATORS = " '’"
AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
"""1,607 or 1.607, in which the mark may be a decimal mark or a thousands separator."""


def _build_pattern(decimal_mark: str, thousands_mark: str) -> str:
    integer = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands_mark}{GROUP_SEPARATORS}][0-9]{{3}})+)"
    return rf"^[-+]?(?:{integer}(?:[{decimal_mark}][0-9]*)?|[{decimal_mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


PATTERNS = {".": _build_pattern(".", ","), ",": _build_pattern(",", ".")}
"""A number, by decimal mark."""
GROUPED_WITH_POINT = r"^[-+]?[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]*)?$"
SIGN_SUBSTITUTIONS = (
    (MINUS_SIGNS, "-"),
    (r"^\(([0-9.,]+)\)$|^([0-9.,]+)-$", "-$1$2"),
    (r"^- ([0-9])", "-$1"),
)
NONSTANDARD = r"[^-+0-9.,eE]|-$"
_NUMBER = re.compile("|".join(PATTERNS.values()))


def is_number(cell: str) -> bool:
    normalized = re.sub(MINUS_SIGNS, "-", unicodedata.normalize("NFKC", cell)).replace("- ", "-")
    return bool(_NUMBER.match(normalized.strip("()").removesuffix("-")))


def parse_numbers(table: Table, columns: Sequence[pl.Series]) -> list[Floats]:
    """Parses columns of `table`, or text derived from them; NaN where a cell is not one finite number.

    Pass all the columns in one call: their other cells determine the decimal mark of 1,607 and 1.607.
    """
    texts = [_normalize_cells(column) for column in columns]
    decimal_mark = _infer_decimal_mark(table, texts)
    return [_parse_column(table, text, decimal_mark) for text in texts]


def _normalize_cells(text: pl.Series) -> pl.Series:
    rows = text.str.contains(NONSTANDARD).arg_true()
    if rows.is_empty():
        return text
    # NFKC would convert 10³ to 103.
    cells = text.gather(rows).str.replace_all(r"\p{No}", "?").str.normalize("NFKC")
    for pattern, replacement in SIGN_SUBSTITUTIONS:
        cells = cells.str.replace_all(pattern, replacement)
    return text.clone().scatter(rows, cells)


def _infer_decimal_mark(table: Table, texts: Sequence[pl.Series]) -> str | None:
    """The decimal mark of the table's unambiguous numbers; None if there are none or they disagree."""

    def has_match(pattern: str, excluded: str) -> bool:
        return any((text.str.contains(pattern) & ~text.str.contains(excluded)).any() for text in texts)

    has_commas = any(text.str.contains(",", literal=True).any() for text in texts)
    if not has_commas and table.separator in (",", " ", None):
        return "."
    uses_comma = has_match(PATTERNS[","], PATTERNS["."])
    # A workbook's numeric cells have a point in every locale.
    uses_point = has_match(PATTERNS["."] if table.separator else GROUPED_WITH_POINT, PATTERNS[","])
    if uses_point != uses_comma:
        return "." if uses_point else ","
    # Between commas, the point of 1.607 is a decimal mark; a quoted "1,607" alone is ambiguous.
    return "." if table.separator == "," and not uses_comma and has_match(AMBIGUOUS, ",") else None


def _parse_column(table: Table, text: pl.Series, decimal_mark: str | None) -> Floats:
    values = text.cast(pl.Float64, strict=False).to_numpy(writable=True)
    unparsed = np.isnan(values)
    if decimal_mark != ".":
        ambiguous = text.str.contains(AMBIGUOUS).fill_null(False).to_numpy()
        unparsed |= ambiguous
        if decimal_mark is None and ambiguous.any():
            row = int(ambiguous.argmax())
            raise InputError(
                f"{table.format_location(row)}: {text[row]} is ambiguous: it could have a decimal mark "
                f"or a thousands separator; write {re.sub('[.,]', '', text[row])} or {text[row]}0"
            )
    rows = np.flatnonzero(unparsed)
    cells = text.gather(rows)
    preferred, fallback = (",", ".") if decimal_mark == "," else (".", ",")
    parsed = _parse_with_mark(cells, preferred)
    remaining = parsed.is_null().arg_true()
    values[rows] = parsed.scatter(remaining, _parse_with_mark(cells.gather(remaining), fallback)).to_numpy()
    values[~np.isfinite(values)] = np.nan
    return values


def _parse_with_mark(cells: pl.Series, decimal_mark: str) -> pl.Series:
    """Null where a cell does not match the pattern of `decimal_mark`."""
    separators = f".,{GROUP_SEPARATORS}".replace(decimal_mark, "")
    digits = cells.str.replace_all(f"[{separators}]", "").str.replace(",", ".", literal=True)
    return digits.cast(pl.Float64, strict=False).set(~cells.str.contains(PATTERNS[decimal_mark]), None)
