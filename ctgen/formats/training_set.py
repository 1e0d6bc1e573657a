"""CT events in a numpy .npz file, with an array for each field of `Events` and no pickle."""

import zipfile
import zlib

import numpy as np

from ctgen.common.errors import InputError
from ctgen.common.files import PathLike, open_atomic_path
from ctgen.tasks.ct.events import COLUMNS, MAX_SAMPLES, Events, check_size

SUFFIX = ".npz"
FORMAT = 1
MAX_BYTES = 11 * MAX_SAMPLES
DTYPE_KINDS = {"samples": "i", "true": "f", "error": "f", "kind": "U", "core": "U", "group": "i"}


def write_training_set(events: Events, path: PathLike) -> None:
    with open_atomic_path(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, format=FORMAT, **vars(events))


def read_training_set(path: PathLike) -> Events:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES / 1e9:g} GB")
        with np.load(path, allow_pickle=False) as arrays:
            if arrays["format"] != FORMAT:
                raise ValueError(f"it has format {arrays['format']}, and this ctgen reads {FORMAT}")
            columns = {name: arrays[name] for name in COLUMNS}
            events = Events(**columns, samples_per_cycle=int(arrays["samples_per_cycle"]))
        _check_events(events)
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, InputError) as error:
        raise InputError(
            f"{path} is not a training set from `ctgen simulate`, or is damaged ({error})"
        ) from error
    return events


def _check_events(events: Events) -> None:
    event_count, length = events.samples.shape
    check_size(event_count, length, events.samples_per_cycle)
    for name, kind in DTYPE_KINDS.items():
        column = getattr(events, name)
        if column.dtype.kind != kind or column.shape != (
            (event_count, length) if name in COLUMNS[:3] else (event_count,)
        ):
            raise ValueError(f"its array `{name}` has the wrong type or shape")
    if events.samples.dtype != np.int16 or events.group.min() < 0:
        raise ValueError("its samples are not 16-bit counts, or a group is negative")
    if (
        not (np.isfinite(events.true).all() and events.scored.any(axis=1).all())
        or np.isinf(events.error).any()
    ):
        raise ValueError("an event is shorter than one cycle, or has a current that is not finite")
