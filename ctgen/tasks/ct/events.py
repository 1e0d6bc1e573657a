"""CT events: the sampled secondary current with the true current and the saturation error."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ctgen.common.arrays import Array, Bools, Floats, Ints
from ctgen.common.errors import InputError
from ctgen.tasks.ct.saturation import HEALTHY_ERROR, LIGHT_ERROR, classify_errors, compute_saturation_error

RATED_COUNTS = 200.0
"""Events are stored in ADC counts, with rated RMS current at this value; 16 bits hold 115 times rated."""
RATED_PEAK = RATED_COUNTS * math.sqrt(2)
SAMPLES_PER_CYCLE = 64
SAMPLES_PER_CYCLE_RANGE = (16, 256)
MAX_SAMPLES = 400_000_000
"""Per set of events, which then takes 4 GB."""
UNSCORED = -1
COLUMNS = ("samples", "true", "error", "kind", "core", "group")


def check_size(events: int, length: int, samples_per_cycle: int) -> None:
    low, high = SAMPLES_PER_CYCLE_RANGE
    if not low <= samples_per_cycle <= high:
        raise InputError(f"{samples_per_cycle} samples per cycle is outside {low} to {high}")
    if events < 1:
        raise InputError(f"the number of events is {events}; it must be 1 or more")
    if events * length > MAX_SAMPLES:
        raise InputError(
            f"{events:,} events of {length:,} samples exceed the limit of {MAX_SAMPLES:,} samples in total"
        )


def to_counts(current: Floats) -> Ints:
    counts: Ints = np.clip(np.rint(current), -32768, 32767).astype(np.int16)
    return counts


@dataclass(frozen=True, eq=False)
class Events:
    """Each array has one row per event. Indexing by a slice, mask or index list selects events."""

    samples: Ints
    """The ADC's 16-bit counts."""
    true: Floats
    """The true current in counts, through the same filter and without noise."""
    error: Floats
    """The saturation error; NaN where a short event is padded."""
    kind: Array
    core: Array
    group: Ints
    """No split separates events of one group, such as the phases of a record."""
    samples_per_cycle: int

    @classmethod
    def from_currents(cls, true: Floats, secondary: Floats, samples_per_cycle: int, kind: str) -> Self:
        """One group of events, from rows of currents in multiples of rated RMS."""
        true, secondary = (np.asarray(rows * RATED_COUNTS, np.float32) for rows in (true, secondary))
        return cls(
            to_counts(secondary),
            true,
            compute_saturation_error(true, secondary, samples_per_cycle, RATED_PEAK),
            np.full(len(true), kind),
            np.full(len(true), "unknown"),
            np.zeros(len(true), np.int64),
            samples_per_cycle,
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Concatenates `parts`, renumbering their groups and padding short events."""
        if len(parts) == 1:
            return parts[0]
        rates = sorted({part.samples_per_cycle for part in parts})
        if len(rates) > 1:
            raise InputError(f"the events have {rates[0]} and {rates[-1]} samples per cycle; use one rate")
        length = max(part.length for part in parts)
        check_size(sum(map(len, parts)), length, rates[0])

        def pad_rows(rows: Array, fill_value: float) -> Array:
            missing = length - rows.shape[1]
            return np.pad(rows, ((0, 0), (0, missing)), constant_values=fill_value) if missing else rows

        offsets = np.cumsum([0, *(part.group.max() + 1 for part in parts[:-1])])
        return cls(
            np.concatenate([pad_rows(part.samples, 0) for part in parts]),
            np.concatenate([pad_rows(part.true, 0) for part in parts]),
            np.concatenate([pad_rows(part.error, np.nan) for part in parts]),
            np.concatenate([part.kind for part in parts]),
            np.concatenate([part.core for part in parts]),
            np.concatenate([part.group + offset for part, offset in zip(parts, offsets, strict=True)]),
            rates[0],
        )

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, rows: slice | Array | list[int]) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in COLUMNS})

    @property
    def length(self) -> int:
        return int(self.samples.shape[1])

    @property
    def scored(self) -> Bools:
        """A mask that excludes padding and the samples before the first full window."""
        scored: Bools = ~np.isnan(self.error)
        scored[:, : self.samples_per_cycle - 1] = False
        return scored

    @property
    def labels(self) -> Ints:
        """Each sample's class, or UNSCORED."""
        return np.where(self.scored, classify_errors(self.error), np.int8(UNSCORED))

    @property
    def max_error(self) -> Floats:
        error: Floats = np.nanmax(self.error, axis=1)
        return error

    @property
    def healthy(self) -> Bools:
        return self.max_error < HEALTHY_ERROR

    @property
    def saturated(self) -> Bools:
        return self.max_error >= LIGHT_ERROR

    def split_windows(self, length: int, hop: int) -> Self:
        """Splits events into windows of at most `length` samples, `hop` apart, in the same groups."""
        ends = np.count_nonzero(~np.isnan(self.error), axis=1)
        offsets = [np.unique(np.minimum(np.arange(0, end, hop), max(end - length, 0))) for end in ends]
        rows = np.repeat(np.arange(len(self)), [len(starts) for starts in offsets])
        indices = rows[:, None], np.concatenate(offsets)[:, None] + np.arange(min(length, self.length))
        columns = {name: getattr(self, name) for name in COLUMNS}
        return replace(
            self, **{name: column[indices if column.ndim > 1 else rows] for name, column in columns.items()}
        )

    def merge_duplicate_groups(self) -> Self:
        """Gives groups with identical samples one group number, so that no split separates the copies."""
        digests: dict[int, list[bytes]] = {}
        for group, row in zip(self.group.tolist(), np.ascontiguousarray(self.samples), strict=True):
            digests.setdefault(group, []).append(hashlib.sha1(row, usedforsecurity=False).digest())
        originals: dict[frozenset[bytes], int] = {}
        numbers = {group: originals.setdefault(frozenset(rows), group) for group, rows in digests.items()}
        return replace(self, group=np.array([numbers[group] for group in self.group.tolist()]))

    def split_groups(self, fraction: float, rng: np.random.Generator) -> tuple[Self, Self]:
        """Returns a training set and a held-out set of about `fraction` of the groups, both shuffled."""
        groups = rng.permutation(np.unique(self.group))
        if len(groups) < 2:
            raise InputError(
                "too few independent events to split into training, validation and test sets; "
                "add more with --data or --events"
            )
        is_held_out = np.isin(
            self.group, groups[: min(max(round(fraction * len(groups)), 1), len(groups) - 1)]
        )
        rest, held_out = (rng.permutation(np.flatnonzero(rows)) for rows in (~is_held_out, is_held_out))
        return self[rest], self[held_out]
