"""Parses column headings and analyte names."""

import functools
import re
from typing import NamedTuple

from ctgen.formats.gas_table.units import UNIT, VOLUME_WORDS, normalize_text
from ctgen.tasks.dga.gases import CARBON_OXIDES, Gas

FAULT_GASES = tuple(gas.name for gas in Gas)
O2, N2, O2_N2 = "O2", "N2", "O2/N2"
ALL_GASES = (*FAULT_GASES, *CARBON_OXIDES, O2, N2, O2_N2)

NOT_DETECTED = (
    r"(?i)^(?:n\.? ?/?d\.?|n\.? ?n\.?|b\.?d\.?l\.?|b?lo[dq]|[-−–—]{1,3}|nil|not detected|"
    r"non[- ]?detect(?:ed)?|未检出|未檢出|отс\.?|н/о|[<＜≤]=? ?(?:[0-9.,]+(?:e[-+]?[0-9]+)?|[a-z]{2,3})?)$"
)
"""The cell of a gas that is below the detection limit."""

_NAMES = {
    "H2": "hydrogen[eo]?|hidrogenio|hidrogeno|idrogeno|wasserstoff|waterstof|водород|氢气?|水素",
    "CH4": "methane?|metano?|methaan|метан|甲烷|メタン",
    "C2H6": "ethane?|etano?|ethaan|этан|乙烷|エタン",
    "C2H4": "ethylene?|ethene?|etilen[eo]?|etheen|этилен|乙烯|エチレン",
    "C2H2": "a[cz]eth?[yi]len[eo]?|eth[yi]ne?|ацетилен|乙炔|アセチレン",
    "CO2": "c02|carbon ?dioxide?|dioxyde de carbone|dioxido de carbono|kohlen(?:stoff)?dioxid|二氧化碳",
    "CO": "carbon ?mono?oxide?|monoxyde de carbone|monoxido de carbono|kohlen(?:stoff)?monoxid|一氧化碳",
    O2: "ox[yi]gen(?:e|i?o)?|ossigeno|sauerstoff|zuurstof|кислород|氧气|酸素",
    N2: "nitrogen(?:e|i?o)?|azot[eo]|stickstoff|stikstof|азот|氮气|窒素",
}
_LETTER = "a-zа-я"
MAX_NAME_LENGTH = 120


def _build_formula_pattern(gas: str) -> str:
    # Russian tables often type a formula's C, H and O in Cyrillic.
    homoglyphs = {"C": "[cс]", "H": "[hн]", "O": "[oо]"}
    return " ?".join(homoglyphs.get(character, character.lower()) for character in gas)


_ANY_GAS = re.compile(
    rf"(?<![{_LETTER}0-9])(?:"
    + "|".join(f"(?P<{gas}>{_build_formula_pattern(gas)}|{names})" for gas, names in _NAMES.items())
    + rf")(?![{_LETTER}0-9])"
)
_FILLER = re.compile(
    rf"\b(?:gas|dga|dissolved|in|oil|conc|concentration|content|value|result)\b|{VOLUME_WORDS}|含量|浓度"
)
_DERIVED = re.compile(
    r"\b(?:rate|roc|ratio|limit|lim|max|min|delta|diff|change|inc|increase|trend|growth|prev|previous|prior|last|"
    r"baseline|alarm|warn\w*|threshold|norm\w*|status|flag|code|level code|condition|lod|loq|mdl|uncertainty|"
    r"share|log|ln|avg|mean|sum|total|day|week|month|year|yr|d|sul\w+|grenzwert|old)\b|[δ∆+]|速率|注意值|增"
)
UNIT_HEADING = re.compile(r"\b(?:units?|uom|\w*einheit|unite|unidade?|unita|ед(?:иницы?)?)\b|单位|單位|単位")


class GasName(NamedTuple):
    gas: str
    exact: bool
    """Whether the text has no word other than the gas, a unit and filler words."""


def normalize_heading(text: str) -> str:
    return normalize_text(text[:MAX_NAME_LENGTH])


def find_gases(normalized: str) -> list[str]:
    """The distinct gases that normalized text mentions, in order."""
    return list(dict.fromkeys(str(match.lastgroup) for match in _ANY_GAS.finditer(normalized)))


@functools.lru_cache(maxsize=4096)
def parse_gas_name(text: str) -> GasName | None:
    """The gas whose concentration `text` names; None for a ratio, rate, limit or unit of a gas."""
    words, unit_count = UNIT.subn(" ", normalize_heading(text))
    gases = find_gases(words)
    remainder = _FILLER.sub(" ", _ANY_GAS.sub(" ", words))
    if gases == [O2, N2] and not re.search(r"[\w+]", remainder.replace("ratio", "")):
        return GasName(O2_N2, True)
    if len(gases) != 1 or _DERIVED.search(remainder) or re.search(r"/\s*\w", remainder):
        return None
    if UNIT_HEADING.search(remainder) and not unit_count:
        return None
    return GasName(gases[0], not re.search(r"\w", remainder))
