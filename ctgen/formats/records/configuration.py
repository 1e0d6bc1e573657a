"""A COMTRADE .cfg, revisions 1991 to 2013."""

import math
import re
from dataclasses import dataclass
from itertools import accumulate
from typing import NoReturn

from ctgen.common.errors import InputError
from ctgen.formats.text import normalize_minus_signs, remove_control_characters
from ctgen.tasks.ct.records.record import check_record_size

DATA_FORMATS = ("ASCII", "BINARY", "BINARY32", "FLOAT32")
CHANNEL_COUNTS = re.compile(r"\d{1,9},(\d{1,9}) *A,(\d{1,9}) *D,*", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
NANOSECONDS = re.compile(r":\d+\.\d{7}")
MAX_CHANNELS = 10_000
MAX_RATES = 10_000
MAX_MULTIPLIER = 1e12
RATE_RANGE_HZ = (1e-3, 1e9)
MAX_SKEW_S = 1.0
UNIT_FIELD = 4


@dataclass(frozen=True)
class AnalogDefinition:
    number: int
    name: str
    unit: str
    gain: float
    offset: float
    skew_s: float
    primary: float | None
    secondary: float | None
    is_primary: bool | None


@dataclass(frozen=True)
class Configuration:
    is_1991: bool
    analogs: tuple[AnalogDefinition, ...]
    status_count: int
    frequency: float | None
    rates: tuple[tuple[float, int], ...]
    """Each rate in Hz with its last sample number; empty if the timestamps are the only time base."""
    sample_count: int
    data_format: str
    timestamp_unit_s: float


class _LineReader:
    def __init__(self, text: str, source: str) -> None:
        self.source = source
        lines = re.split(r"\r*\n|\r", text.replace("\x1a", "").replace("\0", ""))
        self.remaining = [(number, line) for number, line in enumerate(lines, 1) if line.strip()][::-1]
        self.number = 0

    def peek_line(self) -> str:
        return ",".join(_split_fields(self.remaining[-1][1])) if self.remaining else ""

    def read_fields(self, description: str) -> list[str]:
        if not self.remaining:
            raise InputError(f"{self.source} ends before {description}; it is truncated, so copy it again")
        self.number, line = self.remaining.pop()
        return _split_fields(line)

    def raise_error(self, problem: str) -> NoReturn:
        raise InputError(f"{self.source}, line {self.number}: {problem}")

    def parse_number(self, field: str, description: str) -> float:
        if not NUMBER.fullmatch(field) or not math.isfinite(float(field)):
            self.raise_error(f"{description} must be a number, not {remove_control_characters(field)[:40]!r}")
        return float(field)

    def read_number(self, description: str) -> float:
        """Reads a line of one number, in which a comma can only be a decimal mark."""
        return self.parse_number(".".join(self.read_fields(description)).rstrip(".") or "0", description)


def _split_fields(line: str) -> list[str]:
    return [field.strip() for field in line.split(",")]


def parse_configuration(text: str, source: str) -> Configuration:
    lines = _LineReader(text, source)
    station = [""] if CHANNEL_COUNTS.fullmatch(lines.peek_line()) else lines.read_fields("the station's name")
    counts_match = CHANNEL_COUNTS.fullmatch(",".join(lines.read_fields("the channel counts")))
    if not counts_match:
        lines.raise_error("not a COMTRADE configuration: expected channel counts, such as 12,4A,8D")
    analog_count, status_count = map(int, counts_match.groups())
    if analog_count + status_count > MAX_CHANNELS:
        lines.raise_error(
            f"it declares {analog_count + status_count:,} channels; the limit is {MAX_CHANNELS:,}"
        )
    is_1991 = len(station) < 3 or not re.fullmatch(r"199[2-9]|2\d\d\d", station[-1])
    analogs = tuple(_parse_analog(lines, position, is_1991) for position in range(1, analog_count + 1))
    for _ in range(status_count):
        lines.read_fields("its last status channel")
    frequency = lines.read_number("the line frequency") if _has_frequency(lines) else 0
    rates, sample_count = _parse_rates(lines)
    check_record_size(source, sample_count, analog_count)
    data_format, timestamp_unit_s = _parse_format(lines)
    return Configuration(
        is_1991, analogs, status_count, frequency or None, rates, sample_count, data_format, timestamp_unit_s
    )


def _has_frequency(lines: _LineReader) -> bool:
    """Returns False if the frequency line was empty, so that the number of rates is next."""
    return len(lines.remaining) < 2 or len(lines.remaining[-2][1].strip(", ").split(",")) == 1


def _parse_analog(lines: _LineReader, position: int, is_1991: bool) -> AnalogDefinition:
    fields = lines.read_fields(f"analog channel {position}")
    numeric_fields = [normalize_minus_signs(field) for field in fields]
    unit = _find_unit_index(numeric_fields)
    if unit is None:
        lines.raise_error(
            f"analog channel {position} has no unit and multiplier; check the counts on the second line"
        )
    scaling = numeric_fields[unit + 1 :]
    while not scaling[-1]:
        scaling.pop()
    side = scaling.pop()[0].upper() if scaling[-1][0] in "PSps" else None
    if len(scaling) > 7 or len(scaling) == 6 or (len(scaling) == 7 and is_1991 and not side):
        lines.raise_error(
            f"analog channel {position} has too many fields; write its numbers with decimal points"
        )
    gain, offset, skew, _, _, primary, secondary = scaling + [""] * (7 - len(scaling))
    skew_s = float(skew) * 1e-6 if NUMBER.fullmatch(skew) else 0.0
    if abs(skew_s) > MAX_SKEW_S:
        lines.raise_error(
            f"analog channel {position} has a skew of {skew_s:g} s; the field must be in microseconds"
        )
    return AnalogDefinition(
        number=int(fields[0]) if re.fullmatch("[0-9]{1,6}", fields[0]) else 0,
        name=remove_control_characters(", ".join(fields[1 : unit - 2])),
        unit=remove_control_characters(fields[unit]),
        gain=lines.parse_number(gain, "the multiplier"),
        offset=lines.parse_number(offset or "0", "the offset"),
        skew_s=skew_s,
        primary=float(primary) if NUMBER.fullmatch(primary) else None,
        secondary=float(secondary) if NUMBER.fullmatch(secondary) else None,
        is_primary=side == "P" if side else None,
    )


def _find_unit_index(fields: list[str]) -> int | None:
    """Returns the index of the unit field, which each comma in the channel name increases."""
    if len(fields) == 13 and fields[-1].upper() in ("P", "S") and fields[UNIT_FIELD + 1]:
        return UNIT_FIELD
    for index in range(UNIT_FIELD, len(fields) - 1):
        if NUMBER.fullmatch(fields[index + 1]) and (len(fields) == 10 or not NUMBER.fullmatch(fields[index])):
            return index
    return None


def _parse_rates(lines: _LineReader) -> tuple[tuple[tuple[float, int], ...], int]:
    rate_count = lines.read_number("the number of sample rates")
    if not 0 <= rate_count <= MAX_RATES:
        lines.raise_error(f"it declares {rate_count:,.0f} sample rates; the limit is {MAX_RATES:,}")
    if rate_count == 0 and ":" in lines.peek_line():
        return (), 0
    rates, ends = [], []
    for _ in range(max(int(rate_count), 1)):
        *rate, end = ",".join(lines.read_fields("its sample rates")).rstrip(",").split(",")
        rates.append(lines.parse_number(".".join(rate), "the sample rate"))
        ends.append(int(lines.parse_number(end, "the last sample's number")))
        if ends[-1] < 0 or not (rates[-1] == 0 or RATE_RANGE_HZ[0] <= rates[-1] <= RATE_RANGE_HZ[1]):
            lines.raise_error(f"{ends[-1]:,} samples at {rates[-1]:g} Hz is out of range")
    sections = [(rate, end) for rate, end in zip(rates, ends, strict=True) if end or len(ends) == 1]
    rates, ends = [rate for rate, _ in sections], [end for _, end in sections]
    if ends != sorted(ends):
        # Some recorders write each rate's sample count, not its last sample number.
        ends = list(accumulate(ends))
    return tuple(zip(rates, ends, strict=True)) if all(rates) else (), max(ends, default=0)


def _parse_format(lines: _LineReader) -> tuple[str, float]:
    # The dates may be invalid: only their number of decimals is used.
    dates = ""
    for _ in range(2):
        if lines.peek_line().upper().rstrip(",") not in DATA_FORMATS:
            dates += ",".join(lines.read_fields("its dates")) + "\n"
    data_format = lines.read_fields("the data format")[0].upper()
    if data_format not in DATA_FORMATS:
        lines.raise_error(
            f"the data format must be one of {', '.join(DATA_FORMATS)}, "
            f"not {remove_control_characters(data_format)[:40]!r}"
        )
    multiplier = 1.0
    if NUMBER.fullmatch(lines.peek_line().rstrip(",").replace(",", ".")):
        multiplier = abs(lines.read_number("the time multiplier")) or 1.0
        if multiplier > MAX_MULTIPLIER:
            lines.raise_error(f"a time multiplier of {multiplier:g} is out of range")
    return data_format, multiplier * (1e-9 if NANOSECONDS.search(dates) else 1e-6)
