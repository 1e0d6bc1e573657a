"""A COMTRADE .dat, in its four formats."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ctgen.common.arrays import Bools, Floats, Ints
from ctgen.common.errors import InputError
from ctgen.formats.records.configuration import Configuration
from ctgen.formats.text import decode_text, normalize_minus_signs
from ctgen.tasks.ct.records.record import check_record_size
from ctgen.tasks.ct.runs import find_runs

BINARY_TYPES = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}
MISSING_TIMESTAMP = 0xFFFFFFFF
ASCII_MISSING_1991, ASCII_MISSING = (999_999,), (999_999, 99_999)
FLOAT_MISSING = 1e38
BLOCK_BYTES = 1 << 21
PADDING = b" \t\0\x1a"
ZERO_PADDING = rb"\0{4,}"
MAX_VALID_MINUS_ONE_NEIGHBOR = 16


@dataclass(frozen=True, eq=False)
class RawSamples:
    """Unscaled values; NaN where missing."""

    numbers: Floats
    timestamps: Floats
    values: Floats
    """Shape (analog_count, sample_count)."""


def parse_samples(data: bytes, configuration: Configuration, source: str) -> RawSamples:
    parse_data = _parse_ascii if configuration.data_format == "ASCII" else _parse_binary
    samples = parse_data(data, configuration, source)
    # Rows past the declared end are kept while their sample numbers are consecutive.
    end = configuration.sample_count or len(samples.numbers)
    end += int(np.argmin(np.append(np.diff(samples.numbers[end - 1 :]) == 1, False)))
    if not len(samples.numbers[:end]):
        raise InputError(f"{source} holds no complete sample; copy it again")
    return RawSamples(samples.numbers[:end], samples.timestamps[:end], samples.values[:, :end])


def _parse_binary(data: bytes, configuration: Configuration, source: str) -> RawSamples:
    dtype = np.dtype(BINARY_TYPES[configuration.data_format])
    fields = [("number", "<u4"), ("timestamp", "<u4"), ("values", dtype, (len(configuration.analogs),))]
    row = np.dtype([*fields, ("status", "<u2", (-(-configuration.status_count // 16),))])
    check_record_size(source, len(data) // row.itemsize, len(configuration.analogs))
    rows = np.frombuffer(data, row, len(data) // row.itemsize)
    filler = (
        _find_filler_rows(data, len(rows), row.itemsize)
        if rows["number"].any()
        else np.zeros(len(rows), bool)
    )
    steps = np.diff(rows["number"][~filler][: configuration.sample_count or None].astype(np.int64))
    if len(steps) and np.mean((steps >= 0) & (steps < 1000)) < 0.8:
        raise InputError(
            f"{source} does not have the {row.itemsize}-byte rows of {configuration.data_format} data; "
            "check that it belongs to this configuration"
        )
    rows = rows[: len(rows) - int(np.argmin(np.append(filler[::-1], False)))]
    filler = filler[: len(rows)]
    raw = rows["values"].T
    values: Floats = raw.astype(np.float32, order="C")
    values[:, filler] = np.nan
    for index, raw_values in enumerate(raw):
        channel = values[index]
        if configuration.is_1991 and configuration.data_format == "BINARY":
            _mask_1991_markers(channel)
        elif dtype.kind == "f":
            channel[~(np.abs(channel) < FLOAT_MISSING)] = np.nan
        else:
            channel[raw_values == np.iinfo(dtype).min] = np.nan
    timestamps = np.where(filler | (rows["timestamp"] == MISSING_TIMESTAMP), np.nan, rows["timestamp"])
    return RawSamples(np.where(filler, np.nan, rows["number"]), timestamps, values)


def _find_filler_rows(data: bytes, row_count: int, row_bytes: int) -> Bools:
    """Marks rows of one repeated byte, which the recorder allocated and never wrote."""
    table = np.frombuffer(data, np.uint8, row_count * row_bytes).reshape(row_count, row_bytes)
    filler: Bools = (table[:, 0] == table[:, 3]) & (table[:, 0] == table[:, -1])
    filler[filler] = (table[filler] == table[filler][:, :1]).all(axis=1)
    filler[:1] = False
    return filler


def _mask_1991_markers(channel: Floats) -> None:
    """0xFFFF is both the missing-value marker and -1; it is kept only where the adjacent samples fit -1."""
    starts, ends = find_runs(channel == -1)
    padded = np.pad(channel, 1)
    before, after = padded[starts], padded[ends + 1]
    magnitudes = np.maximum(np.abs(before), np.abs(after))
    crossing = (ends - starts == 1) & (np.abs(before + after) < magnitudes / 4)
    missing = np.repeat((magnitudes > MAX_VALID_MINUS_ONE_NEIGHBOR) & ~crossing, ends - starts)
    channel[np.flatnonzero(channel == -1)[missing]] = np.nan


def _parse_ascii(data: bytes, configuration: Configuration, source: str) -> RawSamples:
    column_count = 2 + len(configuration.analogs)
    if not data.isascii():
        data = _convert_to_ascii(data, source)
    time_blocks, value_blocks = [np.empty((2, 0))], [np.empty((column_count - 2, 0), np.float32)]
    width = row_count = 0
    for lines in _split_lines(data, source):
        widths = lines.str.count_matches(",", literal=True).to_numpy() + 1
        width = width or _detect_row_width(lines, widths, configuration, source)
        row_count += len(lines)
        check_record_size(source, row_count, len(configuration.analogs))
        cells = lines.str.split_exact(",", column_count - 1).struct.unnest()
        table = cells.select(pl.all().cast(pl.Float64, strict=False)).to_numpy(writable=True).T
        # In a row of another length, no value can be matched to its channel.
        table[:, widths != width] = np.nan
        table[~(np.abs(table) < FLOAT_MISSING)] = np.nan
        time_blocks.append(table[:2].copy())
        value_blocks.append(table[2:].astype(np.float32))
    (numbers, times), values = np.concatenate(time_blocks, axis=1), np.concatenate(value_blocks, axis=1)
    times[times == MISSING_TIMESTAMP] = np.nan
    for channel in values:
        for marker in ASCII_MISSING_1991 if configuration.is_1991 else ASCII_MISSING:
            if not (channel > marker).any():
                channel[channel == marker] = np.nan
    is_truncated = not data[-64:].rstrip(PADDING).endswith((b"\n", b"\r"))
    if row_count and is_truncated and (row_count < configuration.sample_count or np.isnan(numbers[-1])):
        row_count -= 1
    return RawSamples(numbers[:row_count], times[:row_count], values[:, :row_count])


def _convert_to_ascii(data: bytes, source: str) -> bytes:
    """Any character other than a minus sign or a space becomes "?", which makes its value missing."""
    try:
        text = decode_text(re.sub(ZERO_PADDING, b"", data), source)
    except InputError as error:
        raise InputError(f"{error}; check that it belongs to this ASCII configuration") from error
    return normalize_minus_signs(re.sub(r"[\ufeff\xa0\u2009\u202f\u3000]", "", text)).encode(
        "ascii", "replace"
    )


def _split_lines(data: bytes, source: str) -> Iterator[pl.Series]:
    start = 0
    while start < len(data):
        line_end = re.compile(rb"[\r\n]").search(data, start + BLOCK_BYTES)
        end = line_end.end() if line_end else len(data)
        text = data[start:end].translate(bytes.maketrans(b"\r", b"\n"), PADDING + b'"').decode("ascii")
        if len(text) > 2 * BLOCK_BYTES:
            raise InputError(f"{source} has a line of megabytes; check that it belongs to this configuration")
        lines = pl.Series([text]).str.split("\n").item()
        lines = lines.filter(lines.str.contains("[0-9]"))
        if len(lines):
            yield lines
        start = end


def _detect_row_width(lines: pl.Series, widths: Ints, configuration: Configuration, source: str) -> int:
    width = int(np.bincount(widths).argmax())
    filled = lines[int(np.argmax(widths == width))].rstrip(",").count(",") + 1
    declared = 2 + len(configuration.analogs) + configuration.status_count
    if width < 2 + len(configuration.analogs) or filled > declared:
        raise InputError(
            f"{source} has {width} values a row where its configuration declares {declared} in ASCII; "
            "check that the two belong together, and that no number has a decimal comma"
        )
    return width
