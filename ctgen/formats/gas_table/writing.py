"""Writes a gas table with result columns appended."""

import polars as pl

from ctgen.common.files import PathLike
from ctgen.formats.gas_table.reading import GasTable
from ctgen.formats.tables import write_csv


def write_results(path: PathLike, gases: GasTable, results: pl.DataFrame) -> None:
    header = [f"{name} (input)" if name in results.columns else name for name in gases.header]
    texts = (pl.Series(header), *gases.columns, results["note"])
    has_non_ascii = any((text.str.len_bytes() != text.str.len_chars()).any() for text in texts)
    write_csv(path, [*header, *results.columns], [[*gases.columns, *results]], bom=has_non_ascii)
