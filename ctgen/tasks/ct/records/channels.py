"""Selection of a record's current channels, and detection of recorder clipping."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from ctgen.common.arrays import Bools, Floats
from ctgen.common.errors import InputError
from ctgen.tasks.ct.records.record import Channel, Record, normalize_text
from ctgen.tasks.ct.runs import find_runs

NO_UNIT = re.compile(r"|none|-|p\.?u\.?")
EXPLICIT_CURRENT_NAME = re.compile(r"(?i)(?<![a-z])(3?i[_ ]?[abcn0](?![a-z])|curr|strom)|ток|电流")
CURRENT_NAME = re.compile(
    r"(?i:(?<![a-z])(3?i[_ ]?(?:[abcnegrstoавс]|l[123]|pri|\d|$)|ct(?![a-z])|amp))|^i[A-Z]|^[iIc][_(:]"
)
VOLTAGE_NAME = re.compile(
    r"(?i:(?<![a-z])(3?[uve][_ ]?(?:[abcnrsto]{0,2}|l[123]|\d+)(?![a-z])|volt|spann)|напр|电压)"
)
VOLTAGE_PREFIX = re.compile(
    r"[uv][A-Z]|V(?!AL)[A-Z]|[uvUV][_(:.]|(?i:[uv](?:bus|src|source|load|line|grid|gen|sec|pri|out|in|ph|dc))"
)
"""As simulators name a node voltage: vSBUS_A, v:BUSA, V(out), Vload."""
OTHER_QUANTITY_NAME = re.compile(
    r"(?i:(?<![a-z])(?:ang|deg(?:rees?)?|rad(?:ians?)?|phi|theta|arg|freq(?:uency)?)(?![a-z])"
    r"|(?<!tri)angle|winkel|угол|[°∠φθ角])|[a-z](?:Ang|Deg|Phi)(?![a-z])"
)
MIN_CLIPPED_RUN = 3


def is_declared_current(channel: Channel) -> bool:
    """Returns whether the channel's unit, or its name if it has no unit, identifies a current."""
    name = unicodedata.normalize("NFKC", channel.name)
    if channel.amperes:
        return True
    if not NO_UNIT.fullmatch(normalize_text(channel.unit)) or OTHER_QUANTITY_NAME.search(name):
        return False
    return bool(
        EXPLICIT_CURRENT_NAME.search(name) or (CURRENT_NAME.search(name) and not VOLTAGE_PREFIX.match(name))
    )


def _is_unidentified(channel: Channel) -> bool:
    name = unicodedata.normalize("NFKC", channel.name)
    is_identified = (
        VOLTAGE_NAME.search(name) or VOLTAGE_PREFIX.match(name) or OTHER_QUANTITY_NAME.search(name)
    )
    return bool(NO_UNIT.fullmatch(normalize_text(channel.unit)) and not is_identified)


def find_current_channels(record: Record) -> list[Channel]:
    """Names count only in a table or without any channel in amperes; unidentified channels only without."""
    in_amperes = [channel for channel in record.channels if channel.amperes]
    if in_amperes and record.frequency:
        return in_amperes
    return [
        channel
        for channel in record.channels
        if is_declared_current(channel) or (not in_amperes and _is_unidentified(channel))
    ]


def select_channels(record: Record, selectors: Sequence[int | str]) -> list[Channel]:
    """Returns the channels with these numbers or names, or all current channels if there is none."""
    selected = list(dict.fromkeys(map(record.get_channel, selectors))) or find_current_channels(record)
    if not selected:
        raise InputError(
            f"{record.source} has no current channel: it has {record.list_channels()}; "
            "--channel selects one regardless of its unit"
        )
    return selected


def find_clipped_samples(values: Floats) -> Bools:
    """Marks a constant extreme value that the current reaches at a slope above the quantization step."""
    clipped = np.zeros(len(values), bool)
    filled = np.nan_to_num(values)
    extremes = filled.max(), filled.min()
    for level in extremes:
        is_extreme = values == level
        if np.count_nonzero(is_extreme) < MIN_CLIPPED_RUN or abs(level) < max(map(abs, extremes)) / 2:
            continue
        starts, ends = find_runs(is_extreme)
        rises = np.abs(level - filled[np.maximum(starts - 2, 0)])
        steps = np.abs(np.diff(filled))
        resolution = steps[steps > 0].min(initial=np.inf)
        if ((ends - starts >= MIN_CLIPPED_RUN) & (rises > max(16 * resolution, abs(level) / 1000))).any():
            clipped |= is_extreme
    return clipped
