"""Converts a workbook's numeric cells to text, with any unit that their number format displays."""

import html
import io
import re
import zipfile
from xml.etree import ElementTree

from ctgen.formats.tables.numbers import AMBIGUOUS

_AMBIGUOUS = re.compile(AMBIGUOUS)
_BUILTIN_FORMATS = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|[_*].|\[[^]]*]|(‰)')
_UNIT = re.compile(r"[%‰]|pp[mbt]|[lg]/k?[lg]", re.IGNORECASE)


def format_number(value: float) -> str:
    # Excel stores 15 significant digits.
    text = f"{value:.15g}"
    # A trailing zero distinguishes 1.607 from the text 1.607, which may mean 1607.
    return text + "0" if text[-4:-3] == "." and _AMBIGUOUS.match(text) else text


def apply_unit_formats(data: bytes) -> bytes:
    """The xlsx file `data` with a cell such as 0.05 in a percent format replaced by the text 5%.

    calamine does not report number formats.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        styles = next((name for name in archive.namelist() if name.lower().endswith("styles.xml")), None)
        units = _read_style_units(archive.read(styles)) if styles else {}
        if not units:
            return data

        def replace_cell(match: re.Match[bytes]) -> bytes:
            factor, unit = units[match["style"]]
            attributes = re.sub(rb"\st=.n.", b"", match["tag"])
            text = html.escape(f"{format_number(factor * float(match['value']))} {unit}")
            return attributes + b' t="str">' + match["before"] + text.encode()

        numeric_cell = re.compile(
            rb"(?P<tag><(?:\w+:)?c(?=[^<>]*\ss=[\"'](?P<style>%b)[\"'])(?![^<>]*\st=.[^n])\s[^<>/]*)>"
            rb"(?P<before>\s*(?:<(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>)?\s*)?<(?:\w+:)?v>)(?P<value>[^<]+)"
            % b"|".join(units)
        )
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as rewritten:
            for name in dict.fromkeys(archive.namelist()):
                rewritten.writestr(name, numeric_cell.sub(replace_cell, archive.read(name)))
    return output.getvalue()


def _read_style_units(xml: bytes) -> dict[bytes, tuple[int, str]]:
    """The display factor and unit of each cell style that has a unit, by style index."""
    root = ElementTree.fromstring(xml)
    codes = _BUILTIN_FORMATS | {
        element.get("numFmtId", ""): element.get("formatCode", "")
        for element in root.iterfind("{*}numFmts/{*}numFmt")
    }
    units = {}
    for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
        code = codes.get(style.get("numFmtId", ""), "").partition(";")[0]
        literal = "".join(map("".join, _LITERAL.findall(code))).strip()
        if "%" in _LITERAL.sub("", code):
            units[b"%d" % index] = 100, "%"
        elif _UNIT.search(literal):
            units[b"%d" % index] = 1, literal
    return units
