"""Reads tables from CSV and xlsx files, and writes CSV."""

from ctgen.formats.tables.numbers import is_number, parse_numbers
from ctgen.formats.tables.reading import read_table, read_tables
from ctgen.formats.tables.table import Table
from ctgen.formats.tables.writing import write_csv

__all__ = ["Table", "is_number", "parse_numbers", "read_table", "read_tables", "write_csv"]
