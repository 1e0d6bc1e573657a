import numpy as np
import pytest

from ctgen.tasks.dga.faults import CLASSES, PAPER_CLASSES, convert_class_masks, parse_label
from ctgen.tasks.dga.gate import apply_gate


@pytest.mark.parametrize(
    ("o2_n2", "limits"),
    [(0.2, [80, 90, 90, 50, 1]), (0.21, [40, 20, 15, 50, 2]), (np.nan, [40, 20, 15, 50, 1])],
)
def test_gate_includes_each_limit(o2_n2, limits):
    ppm = np.vstack([limits, limits + 0.1 * np.eye(5)])
    assert apply_gate(ppm, o2_n2).gated.tolist() == [True] + [False] * 5


def test_gate_marks_borderline_and_high_samples():
    ppm = np.array([[80, 90, 90, 50, 1], [80, 90, 90, 50, 1], [81, 0, 0, 0, 0], [0, 0, 0, 0, 0]])
    levels = apply_gate(ppm, np.array([np.nan, 0.4, np.nan, np.nan]))
    assert levels.borderline.tolist() == [True, False, False, False]
    assert levels.high.tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("d2", "D2"),
        (" T1 / T2 ", "T1 T2"),
        ("F2", "PD D1"),
        ("中低温过热", "T1 T2"),
        ("火花放电", "D1"),
        ("High-energy discharge", "D2"),
        ("N/A", ""),
        ("T4", ""),
        ("", ""),
    ],
)
def test_parse_label(label, expected):
    assert " ".join(np.array(CLASSES)[parse_label(label)]) == expected


def test_iec_classes_map_to_paper_classes():
    assert convert_class_masks(np.eye(7, dtype=bool), PAPER_CLASSES).argmax(axis=1).tolist() == [
        0,
        1,
        1,
        2,
        3,
        3,
        4,
    ]
