"""Pivots tables with one gas per row to one sample per row."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ctgen.common.errors import InputError
from ctgen.formats.gas_table.names import (
    ALL_GASES,
    FAULT_GASES,
    NOT_DETECTED,
    normalize_heading,
    parse_gas_name,
)
from ctgen.formats.gas_table.units import (
    UNIT,
    VOLUME_WORDS,
    find_units,
    has_non_ppm_unit,
    is_unit,
    is_unit_cell,
    select_unit_candidates,
)
from ctgen.formats.tables import Table

VALUE_SEPARATOR = " & "
"""Joins the values of a gas that a sample has more than once."""

_ANALYTE = re.compile(
    r"(?:gas|analyte?|parameter|param|component|compound|determinand|test|analysis|variable|气体|组分)"
    r"(?: name| type)?"
)
_VALUE = re.compile(
    rf"(?:(?:reported|measured|final|numeric|result) )?(?:value|result|concentration|conc\.?|amount|"
    rf"reading|wert|messwert|含量|浓度|(?:vol\W*)?{UNIT.pattern})(?: ?[(\[].*)?"
)
_UNIT_SUFFIX = re.compile(rf",? (?:in )?(?:{VOLUME_WORDS}\W*)?{UNIT.pattern}\W*(?:{VOLUME_WORDS})?$")
_DETECTION_LIMIT = re.compile(r"(?:(?:method )?(?:detection|reporting) limit|limit of detection|lod|mdl|rl)")
_SIGNS = {"<": "<", ">": ">", "U": "<", "ND": "<", "<=": "<"}
_UNIT = re.compile(r"(?:result |reported )?(?:units?|uom|units? of measure(?:ment)?|einheit|单位)")
_QUALIFIER = re.compile(r"\b(?:qualifier|qual|flag|operator|sign|prefix)\b")
_SAMPLE_ATTRIBUTE = re.compile(r"sampl|serial|transformer|asset|equipment|^unit$")
_RESULT_ATTRIBUTE = re.compile(
    r"\b(?:limit|lod|loq|mdl|rl|method|cas|uncertainty|comments?|remarks?|status|analy[sz]ed|analyst|formula)\b"
)


def _match_headings(header: Sequence[str], pattern: re.Pattern[str]) -> list[int]:
    """The indices of the headings that match `pattern`, with or without their unit."""
    normalized = [normalize_heading(heading) for heading in header]
    return [
        index
        for index, text in enumerate(normalized)
        if pattern.fullmatch(text) or pattern.fullmatch(_UNIT_SUFFIX.sub("", text))
    ]


def is_long_header(row: Sequence[str]) -> bool:
    return bool(_match_headings(row, _ANALYTE) and _match_headings(row, _VALUE))


def pivot_table(table: Table) -> Table:
    """One row per sample: its attributes, then its gases, then their units unless all are ppm."""
    value_indices = _match_headings(table.header, _VALUE)
    if len(value_indices) > 1:
        headings = " and ".join(repr(table.header[index]) for index in value_indices)
        raise InputError(
            f"{table.source}: both {headings} could hold the gases' values; rename or remove one"
        )
    analyte_indices = _match_headings(table.header, _ANALYTE)
    analytes = max(
        (table.columns[index] for index in analyte_indices), key=lambda cells: _map_gases(cells).count()
    )
    gases = _map_gases(analytes)
    if not gases.count():
        raise InputError(
            f"{table.source}: column {table.header[analyte_indices[0]]!r} names no gas, such as H2"
        )
    texts, qualifier_indices = _apply_qualifiers(table, table.columns[value_indices[0]])
    unit_indices = [
        index
        for index in _match_headings(table.header, _UNIT)
        if any(map(is_unit_cell, select_unit_candidates(table.columns[index])))
    ]
    captions = (*table.captions, *(" ".join(row).strip() for row in table.above))
    units = _collect_units(table, analytes, value_indices[0], unit_indices)
    gas_units = [text for text in units.filter(gases.is_not_null()).unique() if text]
    is_ppm = all(map(is_unit, gas_units)) and not any(
        map(has_non_ppm_unit, [*gas_units, *captions, table.sheet])
    )
    excluded = {*value_indices, *analyte_indices, *qualifier_indices, *unit_indices}
    keys = {
        str(index): column.str.normalize()
        for index, (heading, column) in enumerate(zip(table.header, table.columns, strict=True))
        if index not in excluded and _is_sample_attribute(heading, column, gases)
    }

    frame = pl.DataFrame(
        {"gas": gases, "text": texts, "unit": units, "line": table.lines, "overlong": table.overlong, **keys}
    )
    if keys:
        # Merged cells leave a sample's attributes on its first row only.
        has_attribute = pl.any_horizontal(pl.col(list(keys)) != "")
        frame = frame.with_columns(
            pl.when(has_attribute).then(pl.col(list(keys))).forward_fill().fill_null("")
        )
    names = [name for name in ALL_GASES if name in FAULT_GASES or name in gases]
    outputs = {name: ("text", name) for name in names}
    if not is_ppm:
        outputs |= {f"{name} unit": ("unit", name) for name in names}
    samples = frame.group_by(list(keys) or pl.lit(0), maintain_order=True).agg(
        pl.col("line").first(),
        pl.col("overlong").any(),
        *(
            pl.col(column).filter((pl.col("gas") == gas) & (pl.col("text") != "")).alias(heading)
            for heading, (column, gas) in outputs.items()
        ),
    )
    joined = samples.select(pl.col(list(outputs)).list.unique(maintain_order=True).list.join(VALUE_SEPARATOR))
    return replace(
        table,
        above=(),
        captions=captions,
        header=(*(table.header[int(key)] for key in keys), *outputs),
        columns=(*(samples[key] for key in keys), *joined.get_columns()),
        lines=samples["line"].to_numpy(),
        overlong=samples["overlong"].to_numpy(),
    )


def _map_gases(analytes: pl.Series) -> pl.Series:
    gases = {text: name.gas for text in analytes.unique() if (name := parse_gas_name(text))}
    return analytes.replace_strict(gases, default=None, return_dtype=pl.String)


def _apply_qualifiers(table: Table, texts: pl.Series) -> tuple[pl.Series, list[int]]:
    """The values with their < or > and any detection limit, and the indices of the qualifier columns."""
    indices = [index for index, name in enumerate(table.header) if _QUALIFIER.search(normalize_heading(name))]
    for index in indices:
        texts = table.columns[index].str.to_uppercase().replace_strict(_SIGNS, default="") + texts
    for index in _match_headings(table.header, _DETECTION_LIMIT):
        limits = table.columns[index]
        lacks_limit = (
            texts.str.contains(NOT_DETECTED) & ~texts.str.contains(r"\d") & limits.str.contains(r"^\d")
        )
        texts = ("<" + limits).zip_with(lacks_limit, texts)
    return texts, indices


def _collect_units(table: Table, analytes: pl.Series, value_index: int, unit_indices: list[int]) -> pl.Series:
    """Each row's units, from the value heading, the analyte name and the unit columns."""

    def extract_units(text: str) -> str:
        return " ".join(unit.text for unit in find_units(text))

    heading = table.header[value_index]
    by_analyte = {text: extract_units(f"{heading}; {text}") for text in analytes.unique()}
    parts = [analytes.replace_strict(by_analyte), *(table.columns[index] for index in unit_indices)]
    return pl.select(pl.concat_str(parts, separator=" ").str.strip_chars()).to_series()


def _is_sample_attribute(heading: str, column: pl.Series, gases: pl.Series) -> bool:
    """False for a row number, and for an attribute of one result, such as its detection limit."""
    if _RESULT_ATTRIBUTE.search(normalize_heading(heading)):
        return False
    if _SAMPLE_ATTRIBUTE.search(normalize_heading(heading)):
        return True
    pairs = pl.DataFrame({"cell": column, "gas": gases}).drop_nulls()
    distinct_count = pairs["cell"].n_unique()
    depends_on_gas = distinct_count > 1 and pairs.n_unique() == pairs["gas"].n_unique()
    return not (depends_on_gas or distinct_count == pairs.height > 1)
