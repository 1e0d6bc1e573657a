"""CT events in files: training sets, and records with true and secondary currents."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.common.errors import InputError
from ctgen.common.files import PathLike
from ctgen.common.progress import Progress, ignore_progress
from ctgen.formats import training_set
from ctgen.formats.records import (
    Channel,
    Record,
    find_records,
    list_record_files,
    read_record,
    write_comtrade,
)
from ctgen.formats.scenario import parse_ratio
from ctgen.tasks.ct.events import RATED_COUNTS, Events
from ctgen.tasks.ct.records.grid import build_grid
from ctgen.tasks.ct.records.nominal_frequency import select_nominal_frequency

RECORDED = "recorded"
"""The kind of every event that comes from a record."""
TRUE_NAME = re.compile("true|ideal|prim|ref", re.IGNORECASE)
SECONDARY_NAME = re.compile("sec|meas|sat|ct", re.IGNORECASE)
MIN_CYCLES = 2
MIN_AGREEMENT = 0.04
"""Even a severely saturated CT follows the true current for this fraction of the time."""
STATION = "ctgen simulation"


@dataclass(frozen=True)
class ChannelPairing:
    """The channels and ratio of a study, where its files do not identify them."""

    true: Sequence[int | str] = ()
    secondary: Sequence[int | str] = ()
    """Channel numbers or names, paired in order. If empty, channels are paired by their names."""
    ratio: str | None = None
    """Such as "1200:5". It gives the rating, and the scale of a true current that is in primary amperes."""


def to_paths(data: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(data)] if isinstance(data, str | os.PathLike) else [Path(path) for path in data]


def is_training_set(path: Path) -> bool:
    return path.suffix.lower() == training_set.SUFFIX


def list_event_files(data: PathLike | Iterable[PathLike]) -> list[Path]:
    """Every file that `read_events` reads."""
    paths = find_records(to_paths(data))
    return [
        file for path in paths for file in ((path,) if is_training_set(path) else list_record_files(path))
    ]


def read_events(
    data: PathLike | Iterable[PathLike],
    samples_per_cycle: int,
    pairing: ChannelPairing | None = None,
    progress: Progress = ignore_progress,
) -> Events:
    """Reads training sets, records and directories of records. The events of one record are one group."""
    paths, parts = find_records(to_paths(data)), []
    if not paths:
        raise InputError("--data is empty; give a training set or records")
    for path in paths:
        if is_training_set(path):
            part = training_set.read_training_set(path)
            if part.samples_per_cycle != samples_per_cycle:
                raise InputError(
                    f"{path} has {part.samples_per_cycle} samples per cycle and the model "
                    f"{samples_per_cycle}; see --samples-per-cycle"
                )
        else:
            part = _convert_record(read_record(path), samples_per_cycle, pairing or ChannelPairing())
        parts.append(part)
        progress("reading", len(parts), len(paths))
    return Events.concatenate(parts).merge_duplicate_groups()


def write_event_record(event: Events, path: Path, ratio: tuple[float, float], frequency_hz: float) -> None:
    """Writes the first event as COMTRADE. `ratio` is the CT's primary and secondary rating in amperes."""
    channels = [
        Channel(number, name, "A", counts[0] * (ratio[1] / RATED_COUNTS), *ratio, is_primary=False)
        for number, name, counts in ((1, "CT secondary", event.samples), (2, "True current", event.true))
    ]
    write_comtrade(path, channels, frequency_hz * event.samples_per_cycle, frequency_hz, STATION)


def _convert_record(record: Record, samples_per_cycle: int, pairing: ChannelPairing) -> Events:
    grid = build_grid(record, samples_per_cycle, select_nominal_frequency(record)[0])
    if grid.slow.any() or len(grid.times) < MIN_CYCLES * samples_per_cycle:
        raise InputError(
            f"{record.source} needs {MIN_CYCLES} or more cycles, all at 16 or more samples per cycle"
        )
    rows = []
    for true, secondary in _pair_channels(record, pairing):
        location = f"{record.source}, channels {true.number} and {secondary.number}"
        sides = _find_ratio(location, secondary, pairing)
        measured = (
            grid.resample_channel(secondary) * (secondary.amperes or 1) / sides[not secondary.is_primary]
        )
        amperes = grid.resample_channel(true) * (true.amperes or 1)
        if np.isnan(measured + amperes).any():
            raise InputError(f"{location}: samples are missing; export the study without gaps")
        # The true current may be on either side of the CT; only one of them can match its output.
        referred = max(
            (amperes / side for side in sides), key=lambda item: _compute_agreement(item, measured)
        )
        if _compute_agreement(referred, measured) < MIN_AGREEMENT:
            raise InputError(
                f"{location}: the currents do not match even between saturations; check --ratio, "
                "their units and their polarity"
            )
        if np.abs(measured).max() * RATED_COUNTS > np.iinfo(np.int16).max:
            raise InputError(f"{location}: the current is over 115 times the CT's rating; check --ratio")
        rows.append((referred, measured))
    trues, secondaries = np.stack(rows, axis=1)
    return Events.from_currents(trues, secondaries, samples_per_cycle, RECORDED)


def _compute_agreement(true: Floats, measured: Floats) -> float:
    """The fraction of the samples with current in which `measured` is within 10% of `true`."""
    flowing = np.maximum(np.abs(true), np.abs(measured)) > 0.1 * math.sqrt(2)
    close = np.abs(true - measured) < 0.1 * np.abs(true)
    return float(close[flowing].mean()) if flowing.any() else 1.0


def _find_ratio(location: str, channel: Channel, pairing: ChannelPairing) -> tuple[float, float]:
    if pairing.ratio:
        return parse_ratio(pairing.ratio)
    if channel.primary and channel.secondary and 0 < channel.secondary < channel.primary:
        return channel.primary, channel.secondary
    raise InputError(f"{location}: the file gives no CT ratio; give it, as in --ratio 1200:5")


def _pair_channels(record: Record, pairing: ChannelPairing) -> list[tuple[Channel, Channel]]:
    if pairing.true or pairing.secondary:
        true, secondary = (
            [record.get_channel(item) for item in side] for side in (pairing.true, pairing.secondary)
        )
    else:
        currents = [channel for channel in record.channels if channel.amperes or not channel.unit]
        true = [channel for channel in currents if TRUE_NAME.search(channel.name)]
        secondary = [item for item in currents if item not in true and SECONDARY_NAME.search(item.name)]
    if not true or len(true) != len(secondary) or set(true) & set(secondary):
        raise InputError(
            f"{record.source}: name each true current with --true and its CT's output with --secondary; "
            f"it has {record.list_channels()}"
        )
    return list(zip(true, secondary, strict=True))
