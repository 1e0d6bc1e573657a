import csv
import datetime
import io
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import example, given
from hypothesis import strategies as st

from ctgen.common.errors import InputError
from ctgen.formats.tables import is_number, parse_numbers, read_table, write_csv


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


def read_content(directory, content, encoding="utf-8"):
    path = directory / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return read_table(path, lambda row: "a" in row and "b" in row, "columns a and b")


def get_rows(table):
    return [list(row) for row in zip(*table.columns, strict=True)]


def build_workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for address, row in cells.items():
                sheet.write_row(address, row)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a,b\n007,x\n2,y\n", [2, 3]),
        ("a;b\r\n007;x\r\n2;y", [2, 3]),
        ("a\tb\r007\tx\r2\ty\r", [2, 3]),
        ("a|b\r\r\n007|x\r\r\n2|y\r\r\n\x1a", [2, 3]),
        ("  a   b\n  007 x \n  2   y\n", [2, 3]),
        ('sep=;\n"Oil, March";\n\n;a;b;\n;007;x;\n  \n;2;y;\n;;;\n', [5, 7]),
        ('"a", "b" \n"007", "x" \n"2", "y" \n', [2, 3]),
        ('"two\nlines"\na,b\n007,x\0\n2,y\n', [4, 5]),
    ],
)
def test_layouts_give_the_same_table(directory, text, lines):
    table = read_content(directory, text)
    assert (table.header, get_rows(table)) == (("a", "b"), [["007", "x"], ["2", "y"]])
    assert table.lines.tolist() == lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
def test_encodings_are_decoded(directory, encoding):
    name = "Силовой трансформатор подстанции"
    assert get_rows(read_content(directory, f"a,b\n{name},1\n", encoding)) == [[name, "1"]]


def test_late_non_ascii_character_is_preserved(directory):
    assert read_content(directory, "a,b\n" + "1,2\n" * 80_000 + "Süd,3\n").columns[0][-1] == "Süd"


def test_stray_quotes_do_not_merge_rows(directory):
    assert get_rows(read_content(directory, 'a,b\n5" valve,1\n"open,2\n3,4\n')) == [
        ['5" valve', "1"],
        ['"open', "2"],
        ["3", "4"],
    ]


def test_rows_with_too_many_cells_are_marked(directory):
    assert read_content(directory, "a,b\n1,607,3\n1\n1,2,\n").overlong.tolist() == [True, False, False]


@given(
    st.lists(st.lists(st.text('ab,;"\n 1é', max_size=6), min_size=2, max_size=2), max_size=6),
    st.sampled_from(",;\t"),
)
def test_csv_module_output_round_trips(directory, cells, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([["a", "b"], *cells])
    stripped = [[cell.strip() for cell in row] for row in cells]
    assert get_rows(read_content(directory, file.getvalue(), "utf-8-sig")) == [
        row for row in stripped if any(row)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,b\n"1,607",1.607\n', [1607, 1.607]),
        ("a;b\n1,607;0,5\n", [1.607, 0.5]),
        ("a;b\n1.607;0,5\n", [1607, 0.5]),
        ("a;b\n1,607;0.5\n", [1607, 0.5]),
        ('a,b\n"1,607","12,5"\n', [1.607, 12.5]),
        ("a;b\n1\xa0234,5;1.234.567\n", [1234.5, 1234567]),
        ("a;b\n1'234.5;1.5E-3\n", [1234.5, 0.0015]),
        ("a,b\n−4,１２\n", [-4, 12]),
        ("a,b\n(4.5),4.5-\n", [-4.5, -4.5]),
        ("a,b\n12o,inf\n", [np.nan, np.nan]),
        ("a;b\n10³;1,2,3\n", [np.nan, np.nan]),
    ],
)
def test_parse_numbers(directory, text, expected):
    table = read_content(directory, text)
    assert np.concatenate(parse_numbers(table, table.columns)) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("sign", "-\u02d7\u2010\u2011\u2012\u2013\u2014\u2015\u2212\u2796\ufe58\ufe63\uff0d")
def test_typographic_minus_signs_are_read(directory, sign):
    cells = [f"{sign}4.5", f"{sign} 4.5", f"45e{sign}1"]
    table = read_content(directory, "a,b\n" + "".join(f"{cell},0\n" for cell in cells))
    assert parse_numbers(table, table.columns)[0].tolist() == [-4.5, -4.5, 4.5]
    assert all(map(is_number, cells))


@given(st.characters(exclude_categories=["Nd", "Cs"], exclude_characters='.,"\r\neE'))
@example("\0")
@example("\xad")
@example("_")
def test_character_between_digits_is_never_dropped(directory, character):
    table = read_content(directory, f"a,b\n1{character}2,0\n" + "1,2\n" * 50, "utf-8-sig")
    assert parse_numbers(table, table.columns)[0][0] != 12


def test_quoted_commas_are_ambiguous_without_another_number(directory):
    table = read_content(directory, 'a,b\n"12,500",3\n')
    with pytest.raises(InputError, match="line 2: 12,500 is ambiguous"):
        parse_numbers(table, table.columns)


@pytest.mark.parametrize(
    ("number_format", "expected"),
    [
        (9, "5 %"),
        (10, "5 %"),
        ("0.000%", "5 %"),
        ('0.0" %"', "0.05 %"),
        ("0.0\\%", "0.05 %"),
        ("0.0‰", "0.05 ‰"),
        ('0 "ppb"', "0.05 ppb"),
        ("0.0_%", "0.05"),
        ('0.0 "A"', "0.05"),
    ],
)
def test_number_format_gives_the_unit(directory, number_format, expected):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet, cell_format = book.add_worksheet(), book.add_format({"num_format": number_format})
        sheet.write_row(0, 0, ["a", "b", "c", "d"], cell_format)
        sheet.write_row(1, 0, [0.05, None], cell_format)
        sheet.write_formula(1, 2, "=A2", cell_format, 0.05)
        sheet.write(1, 3, 0.05)
    assert get_rows(read_content(directory, file.getvalue())) == [[expected, "", expected, "0.05"]]


@pytest.mark.parametrize("cell", ["1,607", "1.607"])
def test_ambiguous_number_is_rejected(directory, cell):
    table = read_content(directory, f"a;b\n1;2\n{cell};3\n")
    with pytest.raises(InputError, match=f"line 3: {cell} is ambiguous"):
        parse_numbers(table, table.columns)


def test_sheet_with_the_table_is_selected(directory):
    cells = {"B2": ["Title"], "B4": ["a", "b"], "B5": [1.607, datetime.date(2025, 3, 4)], "B7": [12, "2,5"]}
    table = read_content(directory, build_workbook(notes={"A1": ["Read me"]}, data=cells))
    assert get_rows(table) == [["1.6070", "2025-03-04"], ["12", "2,5"]]
    assert table.format_location(1).endswith("sheet 'data', row 7")
    assert parse_numbers(table, table.columns)[0].tolist() == [1.607, 12]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [([1.607, "0,5"], [1.607, 0.5]), (["1.607", "0,5"], [1607, 0.5]), (["1,607", "1,234.5"], [1607, 1234.5])],
)
def test_workbook_text_cells_are_parsed(directory, cells, expected):
    table = read_content(directory, build_workbook(data={"A1": ["a", "b"], "A2": cells}))
    assert np.concatenate(parse_numbers(table, table.columns)).tolist() == expected


def build_oversized_archive():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.infolist()[0].file_size = 4_000_000_000 // 2
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "is empty"),
        (lambda: b"x,y\n1,2\n", "has no columns a and b"),
        (lambda: bytes(range(256)) * 9, "not a text file"),
        (lambda: b"a,b\n" + b"1," * 3000, "2,000 columns"),
        (lambda: build_workbook(one={"A1": ["a", "b"]}, two={"A1": ["a", "b"]}), "'one', 'two'"),
        (
            lambda: build_workbook(one={"A1": ["a", "b"], "XFD1048576": [1]}),
            "1,048,576 rows of 16,384 columns",
        ),
        (lambda: build_workbook(one={"A1": ["a", "b"]})[:-300], "damaged"),
        (build_oversized_archive, "unpacks to 2,000 MB"),
    ],
)
def test_invalid_files_are_rejected(directory, content, message):
    with pytest.raises(InputError, match=message):
        read_content(directory, content())


def test_write_csv_escapes_formulas(directory):
    texts = ["=1+1", "@SUM(A1)", "-2+3", " +cmd", "x;=1", "-4.5", "-", "007", "", 'a,"b"']
    columns = [pl.Series(texts), pl.Series(texts, dtype=pl.Enum(texts)), pl.Series([np.nan] * len(texts))]
    write_csv(directory / "out.csv", ["=a", "b", "c"], [columns])
    with (directory / "out.csv").open(encoding="utf-8", newline="") as file:
        header, *written = csv.reader(file)
    escaped = ["'=1+1", "'@SUM(A1)", "'-2+3", "' +cmd", "x;'=1", *texts[5:]]
    assert header == ["'=a", "b", "c"]
    assert written == [[text, text, ""] for text in escaped]
