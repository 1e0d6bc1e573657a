"""IEC 60599's classes, and their synonyms."""

import re
import unicodedata

import numpy as np

from ctgen.common.arrays import Array, Bools

CLASS_DESCRIPTIONS = {
    "N": "normal",
    "PD": "partial discharge",
    "D1": "low-energy discharge",
    "D2": "high-energy discharge",
    "T1": "thermal fault under 300 C",
    "T2": "thermal fault at 300 to 700 C",
    "T3": "thermal fault over 700 C",
    "F1": "normal",
    "F2": "partial or low-energy discharge",
    "F3": "high-energy discharge",
    "F4": "thermal fault under 700 C",
    "F5": "thermal fault over 700 C",
}
CLASSES = ("N", "PD", "D1", "D2", "T1", "T2", "T3")
NORMAL = 0

PAPER_MEMBERS = {"F1": "N", "F2": "PD/D1", "F3": "D2", "F4": "T1/T2", "F5": "T3"}
PAPER_CLASSES = tuple(PAPER_MEMBERS)

_SYNONYMS = {
    "N": "normal|nf|no fault|healthy|正常",
    "PD": "partial discharge|partial discharges|corona|局部放电",
    "D1": "low energy discharge|discharge of low energy|spark discharge|sparking|低能放电|火花放电",
    "D2": "high energy discharge|discharge of high energy|arc discharge|arcing|高能放电|电弧放电",
    "T1": "low temperature overheating|低温过热",
    "T2": "medium temperature overheating|middle temperature overheating|中温过热",
    "T3": "high temperature overheating|高温过热",
    "T1/T2": "t12|t1 t2|中低温过热",
    "D1/D2": "d|d1 d2|discharge",
    "T1/T2/T3": "t|thermal|thermal fault|overheating",
}
_LABEL_CLASSES = {
    **{name.lower(): name for name in CLASSES},
    **{CLASS_DESCRIPTIONS[name].lower().replace("-", " "): name for name in CLASSES},
    **{name.lower(): members for name, members in PAPER_MEMBERS.items()},
    **{synonym: name for name, synonyms in _SYNONYMS.items() for synonym in synonyms.split("|")},
}


def parse_label(label: str) -> Bools:
    """The mask of CLASSES that a label such as `D2`, `T1/T2` or `F4` allows; all false if it is unknown."""
    normalized = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", label).casefold())
    parts = [_LABEL_CLASSES.get(part.strip(), "") for part in re.split(r"/|\bor\b", normalized)]
    names = "/".join(parts).split("/") if all(parts) else []
    return np.array([name in names for name in CLASSES])


def parse_labels(labels: Array) -> Bools:
    """Each label's mask of CLASSES, [labels, CLASSES]."""
    distinct, indices = np.unique(labels, return_inverse=True)
    masks = np.array([parse_label(str(label)) for label in distinct], bool).reshape(-1, len(CLASSES))
    return np.asarray(masks[indices])


def convert_class_masks(masks: Bools, names: tuple[str, ...]) -> Bools:
    """Converts masks of CLASSES to masks of `names`, which is CLASSES or PAPER_CLASSES."""
    overlaps: Bools = masks @ parse_labels(np.array(names)).T
    return overlaps
