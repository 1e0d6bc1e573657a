"""Parses concentration units."""

import functools
import re
import unicodedata
from typing import NamedTuple

import polars as pl

UNSUPPORTED = 0.0
"""The scale of a unit that is not a volume or mole fraction of the oil sample."""
PERCENT = 1e4

_PER = r" ?(?:/|per ) ?"
_QUANTITY = r"(?:[kmnμu]?(?:g|l|mol)|[cd]?m3|cc)"
_FRACTION = r"(?:%|per ?cent|pct|pp[mb])"
_MASS = r"(?:w/w|m/m|wt|w|weight|mass|gew|rel|relative)"
# "qualified" (such as % by mass, or 0.1 ppm) and "other" are unsupported.
_SPELLINGS = {
    "qualified": rf"(?:[(\[x×]|\bin ) ?(?:10+|0[.,]0*1) ?{_FRACTION}|"
    rf"{_FRACTION}[ (]*(?:by )?{_MASS}\b|\b{_MASS}[ .-]*{_FRACTION}|"
    rf"{_FRACTION}[ (]*(?:of )?(?:td?cg|lel|sat\w*)\b",
    "ppm": rf"ppm(?:v(?:ol)?)?|vpm|parts per million|[μu]l(?:{_PER}|[ ·.])l(?:[-−]1|it(?:er|re))?|"
    rf"(?:ml|cm3){_PER}m3|nl{_PER}ml|[μu]mol{_PER}mol|мкл/л|(?:[x×] ?)?(?<![\d.-])10\^?[-−]6(?![\d-])|1e-0?6",
    "ppb": rf"ppb(?:v(?:ol)?)?|vpb|parts per billion|nl{_PER}l|[μu]l{_PER}m3|nmol{_PER}mol|нл/л",
    "permille": rf"‰|[o0]/(?:oo|00)|%[o0]\b|p(?:er|ro) ?mill?e?|ml{_PER}l|[μu]l{_PER}ml|mmol{_PER}mol|мл/л",
    "percent": rf"%|per ?cent(?:age)?|pct|prozent|ml{_PER}100 ?ml|[x×] ?10\^?[-−]2",
    "other": rf"(?<![a-z])(?:pp[tq]v?|pphm|kpa|mbar|(?<=[(\[])pa|fraction|"
    rf"{_QUANTITY}{_PER}(?:100 ?)?{_QUANTITY})|^v(?:ol)?/v(?:ol)?$|‱|м?к?г/к?[лг]",
}
_SCALES = {"ppm": 1.0, "ppb": 1e-3, "permille": 1e3, "percent": PERCENT}
UNIT = re.compile(
    "(?:"
    + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _SPELLINGS.items())
    + ")(?:(?<![a-z])|(?![a-z]))"
)
"""Matches in normalized text."""
VOLUME_WORDS = r"\b(?:(?:by )?vol(?:ume)?|v/v|v|mole?|об)\b"
_UNIT_CANDIDATE = (
    r"(?i)[%％‰‱^×]|[lg3³cлгo0v] ?/ ?[\p{L}01]|pp|vp|per|pro|pct|pa\b|mbar|frac|[μµu]l|10[-−⁻]|e-0?6"
)
"""A fast filter that every match of UNIT passes."""


class Unit(NamedTuple):
    scale: float
    """ppm per unit, or UNSUPPORTED."""
    text: str


def normalize_text(text: str) -> str:
    """Lower case, with subscripts as digits, without accents, and with camelCase and snake_case as words."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced))
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", unaccented).casefold()).strip()


def parse_unit(match: re.Match[str]) -> Unit:
    return Unit(_SCALES.get(str(match.lastgroup), UNSUPPORTED), match[0])


@functools.lru_cache(maxsize=4096)
def find_units(text: str) -> tuple[Unit, ...]:
    return tuple(map(parse_unit, UNIT.finditer(normalize_text(text))))


def has_non_ppm_unit(text: str) -> bool:
    return any(unit.scale != 1 for unit in find_units(text))


def is_unit(text: str) -> bool:
    """Whether `text` holds a concentration unit and nothing else."""
    remainder, unit_count = UNIT.subn(" ", normalize_text(text))
    return unit_count > 0 and not re.search(
        r"\w", re.sub(rf"{VOLUME_WORDS}|\b(?:in|of|oil|stp)\b", "", remainder)
    )


def is_unit_cell(text: str) -> bool:
    """Whether a cell under a heading such as `unit` gives a concentration unit, not a name such as PPM-1."""
    remainder, unit_count = UNIT.subn(" ", normalize_text(text))
    return unit_count > 0 and not re.search(r"\d", remainder)


def select_unit_candidates(cells: pl.Series) -> list[str]:
    """The distinct cells that may contain a unit."""
    return cells.filter(cells.str.contains(_UNIT_CANDIDATE)).unique(maintain_order=True).to_list()
