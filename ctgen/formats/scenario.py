"""A scenario in TOML: a CT as its data sheet gives it, and the system around it."""

import math
import re
import tomllib
from itertools import pairwise
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct, field

from ctgen.common.errors import InputError
from ctgen.common.files import PathLike
from ctgen.formats.text import decode_text, read_bytes
from ctgen.tasks.ct.events import SAMPLES_PER_CYCLE, SAMPLES_PER_CYCLE_RANGE
from ctgen.tasks.ct.scenario import Scenario

MAX_BYTES = 100_000
FAULT_LEVELS = (1, 80)
"""In multiples of the CT's rating; higher currents overflow 16-bit samples."""
MIN_SLOPE, MAX_SLOPE = 4.0, 50.0
MAX_BURDEN = 0.5
"""The maximum burden voltage at rated current, as a fraction of the saturation voltage."""
C_CLASS_MULTIPLE, C_CLASS_ERROR = 20, 0.10

Positive = Annotated[float, Meta(gt=0, le=1e7)]
NonNegative = Annotated[float, Meta(ge=0, le=1e7)]


class _Ct(Struct, forbid_unknown_fields=True):
    ratio: str
    winding_ohms: NonNegative
    accuracy_class: str | None = field(default=None, name="class")
    rated_burden_va: Positive | None = None
    excitation: list[tuple[Positive, Positive]] | None = None
    burden_ohms: NonNegative | None = None
    burden_va: NonNegative | None = None
    burden_power_factor: Annotated[float, Meta(ge=0.3, le=1)] = 1.0
    remanence: Annotated[float, Meta(ge=0, le=0.9)] = 0.8


class _System(Struct, forbid_unknown_fields=True):
    fault_amperes: Positive
    x_over_r: Annotated[float, Meta(ge=0.5, le=200)]
    frequency_hz: Annotated[float, Meta(ge=15, le=400)] = 60.0


class _Relay(Struct, forbid_unknown_fields=True):
    samples_per_cycle: Annotated[int, Meta(ge=SAMPLES_PER_CYCLE_RANGE[0], le=SAMPLES_PER_CYCLE_RANGE[1])] = (
        SAMPLES_PER_CYCLE
    )


class _File(Struct, forbid_unknown_fields=True):
    ct: _Ct
    system: _System
    relay: _Relay = field(default_factory=_Relay)


class _Knee(NamedTuple):
    volts: float
    amperes: float
    slope: float | None = None


def read_scenario(path: PathLike) -> Scenario:
    text = decode_text(read_bytes(Path(path), MAX_BYTES), path)
    try:
        return _build_scenario(msgspec.convert(tomllib.loads(text), _File))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(f"{path}: {str(error).replace('$.', '')}") from error


def _build_scenario(file: _File) -> Scenario:
    ct, system = file.ct, file.system
    primary, secondary = parse_ratio(ct.ratio)
    if (ct.burden_ohms is None) == (ct.burden_va is None):
        raise InputError("[ct] needs the connected burden, as either burden_ohms or burden_va")
    burden = ct.burden_ohms or (ct.burden_va or 0) / secondary**2
    knee = (
        _extrapolate_knee(ct.excitation, secondary)
        if ct.excitation is not None
        else _compute_class_knee(ct, secondary)
    )
    rated_volts = (ct.winding_ohms + burden) * secondary
    if not 0 < rated_volts <= MAX_BURDEN * knee.volts:
        raise InputError(
            f"the winding and burden need {rated_volts:.3g} V at rated current, and the CT saturates at "
            f"{knee.volts:.3g} V; check their units"
        )
    if not FAULT_LEVELS[0] <= system.fault_amperes / primary <= FAULT_LEVELS[1]:
        raise InputError(
            f"fault_amperes is {system.fault_amperes / primary:.3g} times the CT's rating; it must be "
            f"{FAULT_LEVELS[0]} to {FAULT_LEVELS[1]} times, in primary amperes"
        )
    return Scenario(
        primary,
        secondary,
        *knee,
        ct.winding_ohms + burden * ct.burden_power_factor,
        burden * math.sqrt(1 - ct.burden_power_factor**2),
        ct.remanence,
        system.fault_amperes,
        system.x_over_r,
        system.frequency_hz,
        file.relay.samples_per_cycle,
    )


def parse_ratio(text: str) -> tuple[float, float]:
    """The primary and secondary amperes of a ratio such as 1200:5 or 600/1 A."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)A?[:/](\d+(?:\.\d+)?)A?", "".join(text.upper().split()))
    if not match or not 0 < float(match[2]) <= float(match[1]):
        raise InputError(f'the ratio {text!r} is not primary to secondary amperes, such as "1200:5"')
    return float(match[1]), float(match[2])


def _compute_class_knee(ct: _Ct, secondary: float) -> _Knee:
    """The minimum that the class guarantees: its error limit at its accuracy limit factor and burden."""
    name = "".join((ct.accuracy_class or "").upper().split())
    if ansi := re.fullmatch(r"[CKT]([1-9]\d{0,3})", name):
        limit = C_CLASS_MULTIPLE * secondary
        return _Knee(float(ansi[1]) + limit * ct.winding_ohms, C_CLASS_ERROR * limit)
    if iec := re.fullmatch(r"(5|10)PR?([1-9]\d?)", name):
        if ct.rated_burden_va is None:
            raise InputError(f"class {name} needs rated_burden_va, the VA on the CT's plate")
        limit = float(iec[2]) * secondary
        return _Knee(
            limit * (ct.winding_ohms + ct.rated_burden_va / secondary**2), float(iec[1]) / 100 * limit
        )
    cause = f"class {name!r} is unknown" if name else "[ct] has no class"
    raise InputError(f'{cause}; give one such as "C400" or "5P20", or else points of the excitation curve')


def _extrapolate_knee(points: list[tuple[float, float]], secondary: float) -> _Knee:
    """Extends the log-log line through the top two points to twice rated current, as for a C class."""
    points = sorted(points)
    if len(points) < 2 or any(high[0] <= low[0] or high[1] <= low[1] for low, high in pairwise(points)):
        raise InputError("excitation needs two or more [volts, amperes] points, with both rising")
    (lower_volts, lower_amperes), (volts, amperes) = points[-2:]
    slope = math.log(amperes / lower_amperes) / math.log(volts / lower_volts)
    if slope < MIN_SLOPE:
        raise InputError("the excitation curve's top two points must lie above its knee, as [volts, amperes]")
    slope, limit = min(slope, MAX_SLOPE), C_CLASS_ERROR * C_CLASS_MULTIPLE * secondary
    return _Knee(volts * (limit / amperes) ** (1 / slope), limit, slope)
