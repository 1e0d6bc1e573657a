"""The results of `classify`."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from ctgen.common.arrays import Floats, Ints

UNCLASSIFIED = -1


class Status(IntEnum):
    OK = 0
    CLIPPED = 1
    WINDOW_FILLING = 2
    DATA_MISSING = 3
    SAMPLED_TOO_SLOWLY = 4
    NOT_A_WAVEFORM = 5

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ") if self else ""


@dataclass(frozen=True, eq=False)
class Samples:
    """A channel at the model's samples per cycle, in the record's unit; NaN where there is no value."""

    time_s: Floats
    current: Floats
    compensated: Floats
    saturation: Ints
    """0 none, 1 light, 2 heavy, or -1 where `status` gives the cause of no class."""
    status: Ints
    """Values of `Status`."""


@dataclass(frozen=True)
class Span:
    """Saturation pulses that are at most the dropout time apart."""

    start_s: float
    end_s: float
    worst: str
    pulses: int
    samples: int


@dataclass(frozen=True)
class ChannelResult:
    number: int
    name: str
    unit: str
    peak: float | None
    rated: float
    """The rated RMS current that was used, in `unit`."""
    rated_from: str
    derived_from: tuple[int, ...]
    """If the channel is a sum, the numbers of the channels from which its result is derived."""
    spans: tuple[Span, ...]
    classified_sample_count: int
    clipped_sample_count: int
    """In the record's own samples, before resampling."""
    statuses: dict[str, int]
    """The number of samples with each status."""
    samples: Samples | None

    @property
    def verdict(self) -> str:
        if self.spans:
            return "heavy" if any(span.worst == "heavy" for span in self.spans) else "light"
        return "none" if self.classified_sample_count else ""

    @property
    def unclassified_cause(self) -> str:
        """The most frequent status if no sample has a class, and otherwise empty."""
        if self.classified_sample_count:
            return ""
        if Status.NOT_A_WAVEFORM.text in self.statuses:
            return Status.NOT_A_WAVEFORM.text
        return max(self.statuses, key=self.statuses.__getitem__)


@dataclass(frozen=True)
class RecordResult:
    path: Path
    frequency_hz: float | None = None
    """The nominal frequency, or the median measured one if that is over 4% from nominal."""
    duration_s: float | None = None
    channels: tuple[ChannelResult, ...] = ()
    notes: tuple[str, ...] = ()
    plot: Path | None = None
    error: str | None = None
    """Why this record, one of several, could not be classified."""


@dataclass(frozen=True)
class Classification:
    model: str
    records: tuple[RecordResult, ...]
    output: Path | None
    summary: Path | None
