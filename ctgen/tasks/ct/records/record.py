"""A disturbance record in memory, as every reader returns it."""

import re
import unicodedata
from dataclasses import dataclass

from ctgen.common.arrays import Floats
from ctgen.common.errors import InputError

MAX_SAMPLES = 20_000_000
MAX_VALUES = 100_000_000
"""Samples times analog channels."""
MAX_MAGNITUDE = 1e15
"""A larger value is treated as missing."""

CURRENT_UNIT = re.compile(
    r"(?P<prefix>[kкm]|м|千|毫|kilo|milli)?(?:[aа]|amps?|amp[eè]res?|ампер|安培?)"
    r"(?:[ _.]*\(?(?:p|s|pri|prim|primary|sec|secondary|rms|peak)\.?\)?)?\.?"
)
KILO_PREFIXES = ("k", "к", "千", "kilo")
MAX_LISTED_CHANNELS = 8


def normalize_text(text: str) -> str:
    """Applies NFKC and case folding, and collapses whitespace, for comparisons."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@dataclass(frozen=True, eq=False)
class Channel:
    number: int
    name: str
    unit: str
    values: Floats
    """In `unit`; NaN where missing."""
    primary: float | None = None
    secondary: float | None = None
    """The transformer ratio primary:secondary, as the file states it."""
    is_primary: bool | None = None
    """Whether `values` are primary values; None if the file does not state it."""
    skew_s: float = 0.0
    """The channel was sampled at `Record.times` + `skew_s`."""

    @property
    def amperes(self) -> float | None:
        """Amperes per `unit`, or None if `unit` is not a unit of current."""
        match = CURRENT_UNIT.fullmatch(normalize_text(self.unit))
        if not match:
            return None
        return 1.0 if not match["prefix"] else 1e3 if match["prefix"] in KILO_PREFIXES else 1e-3


@dataclass(frozen=True, eq=False)
class Record:
    source: str
    times: Floats
    """Seconds from the first sample, strictly increasing."""
    channels: tuple[Channel, ...]
    """The analog channels."""
    frequency: float | None = None
    """The nominal frequency in Hz, if the file states it."""
    breaks: tuple[int, ...] = ()
    """Indices of the samples that follow a gap or a join."""
    notes: tuple[str, ...] = ()
    """The file's defects, and how the reader handled each."""

    def get_channel(self, selector: int | str) -> Channel:
        """Returns the channel with this number, or else with this name in any letter case."""
        text = str(selector).strip()
        matches = (
            [channel for channel in self.channels if str(channel.number) == text]
            or [channel for channel in self.channels if channel.name == text]
            or [channel for channel in self.channels if normalize_text(channel.name) == normalize_text(text)]
        )
        if not matches:
            raise InputError(f"{self.source} has no analog channel {text!r}; it has {self.list_channels()}")
        if len(matches) > 1:
            numbers = ", ".join(str(channel.number) for channel in matches)
            raise InputError(f"{self.source}: channels {numbers} are all named {text!r}; select by number")
        return matches[0]

    def list_channels(self) -> str:
        labels = [
            f"{channel.number} {channel.name}" + (f" ({channel.unit})" if channel.unit else "")
            for channel in self.channels[:MAX_LISTED_CHANNELS]
        ]
        omitted_count = len(self.channels) - len(labels)
        return ", ".join(labels) + (f" and {omitted_count} more" if omitted_count else "")


def check_record_size(source: str, sample_count: int, channel_count: int) -> None:
    if sample_count > MAX_SAMPLES or sample_count * channel_count > MAX_VALUES:
        raise InputError(
            f"{source} has {sample_count:,} samples of {channel_count:,} analog channels; the limits are "
            f"{MAX_SAMPLES:,} samples and {MAX_VALUES:,} values, so export a shorter interval"
        )
