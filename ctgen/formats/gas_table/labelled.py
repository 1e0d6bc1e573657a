"""Reads a gas table's labels, groups and sources."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from ctgen.common.arrays import Bools
from ctgen.common.errors import InputError
from ctgen.formats.gas_table.names import normalize_heading
from ctgen.formats.gas_table.reading import GasTable
from ctgen.tasks.dga.faults import CLASSES, parse_label
from ctgen.tasks.dga.samples import GasSamples

_LABEL_HEADINGS = (
    r"(?:(?:actual|real|true) )?(?:fault|label|class)(?: (?:type|class|label|code))?|故障类型|故障",
    "actual|act|target|diagnosis",
)
_FALSE_VALUES = ("", "0", "0.0", "false", "no", "n")


@dataclass(frozen=True, eq=False)
class LabelledSamples:
    samples: GasSamples
    skipped: tuple[str, ...]
    """The location and cause of each invalid row."""


def extract_labelled_samples(
    gases: GasTable, label: str | None = None, leave_out: str | None = None, min_group_count: int = 2
) -> LabelledSamples:
    """`label` and `leave_out` are column names. A `group` column must have `min_group_count` groups."""
    texts = _find_label_column(gases) if label is None else _get_column(gases, label)
    selected = np.ones(len(texts), bool)
    if leave_out is not None:
        selected = _get_column(gases, leave_out).str.to_lowercase().is_in(_FALSE_VALUES).to_numpy()
    valid = selected & gases.valid & (texts != "").to_numpy()
    skipped = tuple(
        f"{gases.locate_row(row)}: {gases.errors[row] or 'no label'}"
        for row in np.flatnonzero(selected & ~valid).tolist()
    )
    if not valid.any():
        raise InputError("; ".join([f"{gases.source} has no row with five gases and a label", *skipped[:1]]))
    blank = pl.repeat("", len(texts), eager=True)
    group_names, sources = (next(iter(_match_columns(gases, name)), blank) for name in ("group", "source"))
    ranks = group_names.rank("dense").to_numpy().astype(np.int64)
    groups = np.where(group_names == "", -1 - np.arange(len(texts)), ranks)
    group_count, sample_count = len(np.unique(groups[valid])), int(valid.sum())
    if group_count < min(min_group_count, sample_count):
        raise InputError(
            f"{gases.source}: the `group` column puts the {sample_count:,} samples in "
            f"{group_count} group(s), too few to split into folds; "
            "give only related samples the same `group`, or rename the column"
        )
    samples = GasSamples(
        gases.ppm, _parse_labels(gases, texts, valid), groups, sources.to_numpy(), gases.o2_n2
    )
    return LabelledSamples(samples[valid], skipped)


def _match_columns(gases: GasTable, pattern: str) -> list[pl.Series]:
    return [
        column
        for heading, column in zip(gases.header, gases.columns, strict=True)
        if re.fullmatch(pattern, normalize_heading(heading))
    ]


def _get_column(gases: GasTable, name: str) -> pl.Series:
    if columns := _match_columns(gases, re.escape(normalize_heading(name))):
        return columns[0]
    raise InputError(f"{gases.source} has no column {name!r}")


def _find_label_column(gases: GasTable) -> pl.Series:
    matches = next(filter(None, (_match_columns(gases, pattern) for pattern in _LABEL_HEADINGS)), [])
    if len(matches) != 1:
        cause = "several columns that could hold labels" if matches else "no `fault` column of labels"
        raise InputError(f"{gases.source} has {cause}; name one with --label")
    return matches[0]


def _parse_labels(gases: GasTable, texts: pl.Series, valid: Bools) -> Bools:
    labels = np.zeros((len(texts), len(CLASSES)), bool)
    for text in texts.filter(valid).unique(maintain_order=True):
        rows = valid & (texts == text).to_numpy()
        labels[rows] = classes = parse_label(text)
        if not classes.any():
            raise InputError(
                f"{gases.locate_row(int(rows.argmax()))}: the label {text[:40]!r} is unknown; "
                f"use {', '.join(CLASSES)}, F1 to F5, or several such as T1/T2"
            )
    return labels
