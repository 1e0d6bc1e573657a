"""Reads Excel workbooks."""

import datetime
import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ctgen.common.errors import InputError
from ctgen.formats.tables.cell_formats import apply_unit_formats, format_number
from ctgen.formats.tables.table import (
    MAX_BYTES,
    MAX_TITLE_ROWS,
    Grid,
    RowPredicate,
    build_text_schema,
    check_size,
)
from ctgen.formats.text import read_bytes

ZIP = b"PK\x03\x04"
SIGNATURES = (ZIP, b"\xd0\xcf\x11\xe0")
BATCH_ROWS = 2_000
CHUNK_BYTES = 1 << 23
READ_ERRORS = (
    CalamineError,
    ParseError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)


def is_workbook(path: Path) -> bool:
    """Checks the file signature, because exports named .xls are often text."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(len(ZIP)) in SIGNATURES


def read_workbook(path: Path, is_header: RowPredicate) -> list[Grid]:
    """Each visible sheet in which a row satisfies `is_header`."""
    data, source = read_bytes(path, MAX_BYTES), str(path)
    try:
        if data.startswith(ZIP):
            _check_archive(data, source)
            data = apply_unit_formats(data)
        return list(_read_sheets(CalamineWorkbook.from_filelike(io.BytesIO(data)), source, is_header))
    except READ_ERRORS as error:
        raise InputError(f"{source} is damaged or locked ({error}); save it again as xlsx or CSV") from error


def _read_sheets(book: CalamineWorkbook, source: str, is_header: RowPredicate) -> Iterator[Grid]:
    for metadata in book.sheets_metadata:
        if metadata.typ != SheetTypeEnum.WorkSheet or metadata.visible != SheetVisibleEnum.Visible:
            continue
        sheet = book.get_sheet_by_name(metadata.name, load_merged_cells=False)
        if sheet.start is None:
            continue
        rows = (
            [cell if type(cell) is str else _format_cell(cell) for cell in row] for row in sheet.iter_rows()
        )
        above: list[list[str]] = []
        for row in islice(rows, MAX_TITLE_ROWS):
            stripped = [cell.strip() for cell in row]
            if is_header(stripped):
                cells = _build_frame(chain([row], rows), len(row))
                lines = len(above) + 1 + np.arange(cells.height)
                name = source if len(book.sheet_names) == 1 else f"{source}, sheet {metadata.name!r}"
                yield Grid(name, None, above, cells, lines, len(row), metadata.name)
                break
            above.append(stripped)


def _build_frame(rows: Iterator[list[str]], width: int) -> pl.DataFrame:
    batches = iter(lambda: list(islice(rows, BATCH_ROWS)), [])
    return pl.concat(
        pl.DataFrame(list(zip(*batch, strict=True)), build_text_schema(width), orient="col")
        for batch in batches
    )


def _format_cell(cell: object) -> str:
    if type(cell) is float:
        return format_number(cell)
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)


def _check_archive(data: bytes, source: str) -> None:
    """Bounds memory use: calamine decompresses every part, and allocates empty cells too."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(part.file_size for part in archive.infolist())
        if size > MAX_BYTES:
            raise InputError(
                f"{source} unpacks to {size / 1e6:,.0f} MB; "
                f"the limit is {MAX_BYTES / 1e6:,.0f} MB, so split it"
            )
        if not any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
            raise InputError(f"{source} is not an xlsx workbook; save it as xlsx or CSV")
        for part in archive.infolist():
            row_count = column_count = 0
            with archive.open(part) as file:
                tail = b""
                while chunk := file.read(CHUNK_BYTES):
                    last_row, last_column = _find_extent((tail + chunk).decode("latin-1"))
                    row_count, column_count = max(row_count, last_row), max(column_count, last_column)
                    tail = chunk[-200:]
                    check_size(source, row_count, column_count)


def _find_extent(xml: str) -> tuple[int, int]:
    """The last row and column that hold a value."""
    cells = pl.Series([xml]).str.extract_all(r"""\sr=["'][A-Za-z]+[0-9]+["'][^<>/]*>""").item()
    if cells.is_empty():
        return 0, 0
    names = cells.str.slice(4).str.to_uppercase().str.split('"').list.first().str.split("'").list.first()
    letters = max(names.str.strip_chars_end("0123456789").unique(), key=lambda name: (len(name), name))
    row = names.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Float64).max()
    column = sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(letters[:8][::-1]))
    return int(min(row, 1e12)), column
