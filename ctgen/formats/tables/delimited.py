"""Reads delimiter-separated text."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from ctgen.common.arrays import Ints
from ctgen.common.errors import InputError
from ctgen.formats.tables.table import (
    MAX_BYTES,
    MAX_CELLS,
    MAX_TITLE_ROWS,
    Grid,
    RowPredicate,
    build_text_schema,
    check_size,
)
from ctgen.formats.text import decode_text, read_bytes

# A comma comes after the others because it is also a decimal mark.
SEPARATORS = "\t;|, "
HEAD_CHARACTERS = 1 << 17
QUOTED = r'"[^"]*(?:""[^"]*)*"'


def read_delimited(path: Path, is_header: RowPredicate) -> list[Grid]:
    """Splits at the first separator with which a row satisfies `is_header`."""
    source = str(path)
    text = decode_text(read_bytes(path, MAX_BYTES), source)
    text = re.sub(r"\r+\n?", "\n", text) if "\r\r" in text else text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        # NUL is padding only at the edge of a cell: removing it between digits would change the number.
        text = re.sub(r"(?<![^\s,;|\"])\0++|(?<!\0)\0++(?![^\s,;|\"])", "", text).replace("\0", "\ufffd")
    for separator in SEPARATORS:
        head = _normalize_quoting(text[:HEAD_CHARACTERS], separator)
        above: list[list[str]] = []
        for row in islice(_parse_rows(head, separator), MAX_TITLE_ROWS):
            if is_header(row):
                data = _normalize_quoting(text, separator).encode()
                del text
                cells, lines = _split_cells(data, source, separator, len(above))
                return [Grid(source, separator, above, cells, lines, len(row))]
            above.append(row)
    return []


def _parse_rows(text: str, separator: str) -> Iterator[list[str]]:
    for row in csv.reader((line + "\n" for line in text.split("\n")), delimiter=separator):
        yield [cell.strip() for cell in row]


def _normalize_quoting(text: str, separator: str) -> str:
    """The text in RFC 4180 form: no space around a quoted cell, and no stray quote."""
    if separator == " ":
        collapsed = pl.Series([text]).str.replace_all(r"[ \t]{2,}|\t", " ")
        text = collapsed.str.replace_all(r"(?m)^ | $", "").item()
    unquoted = rf'[^"{separator}\n]*'
    cell = f"(?:{QUOTED}|{unquoted})"
    if '"' not in text or pl.Series([text]).str.contains(rf"\A{cell}(?:[{separator}\n]{cell})*\z").item():
        return text
    start, end = rf"(?<![^{separator}\n])", rf"(?![^{separator}\n])"
    padding = "" if separator == " " else " *+"
    quoted_or_stray = rf'{start}(?:{padding}({QUOTED}){padding}{end}|{unquoted}+"[^{separator}\n]*)'
    return re.sub(quoted_or_stray, lambda match: match[1] or '"' + match[0].replace('"', '""') + '"', text)


def _split_cells(data: bytes, source: str, separator: str, skipped_rows: int) -> tuple[pl.DataFrame, Ints]:
    lines, width = _measure_rows(data, source, separator, skipped_rows)
    cells = pl.read_csv(
        data,
        skip_lines=int(lines[0]) - 1,
        has_header=False,
        separator=separator,
        schema=build_text_schema(width),
        missing_columns="insert",
    )
    return cells, lines[: cells.height]


def _measure_rows(data: bytes, source: str, separator: str, skipped_rows: int) -> tuple[Ints, int]:
    """Each row's line number and the maximum cell count, after the first `skipped_rows` rows."""
    line_count = data.count(b"\n") + 1
    # Check an estimate first, because the exact cell count allocates memory.
    if line_count + data.count(separator.encode()) > 2 * MAX_CELLS:
        raise InputError(f"{source} has over {MAX_CELLS:,} cells, which is the limit; split it")
    codes = np.frombuffer(data, np.uint8)
    breaks = codes == ord("\n")
    separators = codes == ord(separator)
    newlines = np.flatnonzero(breaks)
    if b'"' in data:
        unquoted = ~np.logical_xor.accumulate(codes == ord('"'))
        breaks &= unquoted
        separators &= unquoted
    starts = np.concatenate([[0], np.flatnonzero(breaks) + 1])[skipped_rows:]
    starts = starts[starts < len(data)]
    separator_offsets = np.searchsorted(np.flatnonzero(separators), np.append(starts, len(data)))
    width = int(np.diff(separator_offsets).max()) + 1
    check_size(source, len(starts), width)
    return np.searchsorted(newlines, starts) + 1, width
