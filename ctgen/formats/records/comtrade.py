"""COMTRADE (IEEE C37.111) as recorders write it."""

import re
from pathlib import Path

import numpy as np

from ctgen.common.errors import InputError
from ctgen.formats.records.configuration import Configuration, parse_configuration
from ctgen.formats.records.samples import ZERO_PADDING, parse_samples
from ctgen.formats.records.timebase import build_comtrade_time_axis
from ctgen.formats.text import decode_text, read_bytes
from ctgen.tasks.ct.records.record import MAX_MAGNITUDE, Channel, Record

MAX_BYTES = 1_000_000_000
MAX_CONFIGURATION_BYTES = 5_000_000
SECTION_MARKER = re.compile(rb"--+ *file type[ :]*(CFG|INF|HDR|DAT)[^\r\n]*(?:\r*\n|\r)", re.IGNORECASE)


def read_pair(cfg: Path, dat: Path) -> Record:
    configuration = _decode_configuration(read_bytes(cfg, MAX_CONFIGURATION_BYTES), cfg)
    return _build_record(cfg, configuration, read_bytes(dat, MAX_BYTES), str(dat))


def read_combined(cff: Path) -> Record:
    """Reads a .cff, which concatenates the other files with the data section last."""
    data = read_bytes(cff, MAX_BYTES)
    starts: dict[bytes, tuple[int, int]] = {}
    for marker in SECTION_MARKER.finditer(data, 0, 4 * MAX_CONFIGURATION_BYTES):
        starts.setdefault(marker[1].upper(), marker.span())
        if b"DAT" in starts:
            break
    for name in (b"CFG", b"DAT"):
        if name not in starts:
            raise InputError(f"{cff} has no line '--- file type: {name.decode()} ---'; copy it again")
    start = starts[b"CFG"][1]
    configuration = _decode_configuration(
        data[start : min(begin for begin, _ in starts.values() if begin >= start)], cff
    )
    data = data[starts[b"DAT"][1] :]
    return _build_record(cff, configuration, data, str(cff))


def _decode_configuration(data: bytes, path: Path) -> Configuration:
    configuration = parse_configuration(decode_text(re.sub(ZERO_PADDING, b"", data), path), str(path))
    if not configuration.analogs:
        raise InputError(f"{path} has no current channel: it has status channels only")
    return configuration


def _build_record(path: Path, configuration: Configuration, data: bytes, data_source: str) -> Record:
    samples = parse_samples(data, configuration, data_source)
    times, breaks = build_comtrade_time_axis(samples, configuration, str(path))
    numbers = [analog.number for analog in configuration.analogs]
    if 0 in numbers or len(set(numbers)) < len(numbers):
        numbers = list(range(1, len(numbers) + 1))
    channels = []
    for number, analog, values in zip(numbers, configuration.analogs, samples.values, strict=True):
        with np.errstate(all="ignore"):
            values[:] = values.astype(np.float64) * analog.gain + analog.offset
        values[~(np.abs(values) < MAX_MAGNITUDE)] = np.nan
        ratio = analog.primary, analog.secondary, analog.is_primary
        channels.append(Channel(number, analog.name, analog.unit, values, *ratio, analog.skew_s))
    notes = []
    if len(times) < configuration.sample_count:
        notes.append(
            f"the data are truncated: {len(times):,} of the {configuration.sample_count:,} declared samples"
        )
    if breaks:
        notes.append(f"the samples are in {len(breaks) + 1:,} segments, with gaps or joins between them")
    return Record(str(path), times, tuple(channels), configuration.frequency, breaks, tuple(notes))
