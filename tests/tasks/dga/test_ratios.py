"""Compares the rule tables with separate reference implementations, on and around every threshold."""

import csv
import math
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from ctgen.tasks.dga import ratios
from ctgen.tasks.dga.classical import apply_classical_methods
from ctgen.tasks.dga.faults import parse_label

TENTH = Fraction(1, 10)


def divide_gases(top, bottom):
    return Fraction(top, bottom) if bottom else math.inf if top else math.nan


def bracket_thresholds(*thresholds):
    return [0, *(Fraction(edge) + Fraction(step, 1000) for edge in thresholds for step in (-1, 0, 1))]


def generate_gases(*thresholds):
    """Gases from the ratios CH4/H2, C2H6/CH4, C2H4/C2H6 and C2H2/C2H4; then every pattern of zeros."""
    rows = [np.cumprod([10**15, *factors]).tolist() for factors in product(*thresholds)]
    return np.array([[int(gas) for gas in row] for row in rows] + list(product([0, 1, 5, 60], repeat=5)))


def classify_rogers(h2, ch4, c2h6, c2h4, c2h2):
    mh, em, ee, ae = values = (
        divide_gases(ch4, h2),
        divide_gases(c2h6, ch4),
        divide_gases(c2h4, c2h6),
        divide_gases(c2h2, c2h4),
    )
    if any(map(math.isnan, values)):
        return ""
    code = "5" if mh < TENTH else "0" if mh < 1 else "1" if mh <= 3 else "2"
    code += f"{int(em >= 1)}{(ee >= 1) + (ee > 3)}{(ae >= TENTH) + (ae > 3)}"
    codes_by_class = {
        "N": "0000",
        "T1": "1000 2000 1100 2100 0100",
        "T2": "0010 1010",
        "T3": "1020",
        "PD": "5000 5001 5002",
        "D1": "0001 0022",
        "D2": "0011 0012 0021",
    }
    return next((name for name, codes in codes_by_class.items() if code in codes.split()), "")


def classify_ieee_rogers(h2, ch4, c2h6, c2h4, c2h2):
    ae, mh, ee = divide_gases(c2h2, c2h4), divide_gases(ch4, h2), divide_gases(c2h4, c2h6)
    matches = {
        "N": ae < TENTH and TENTH <= mh <= 1 and ee < 1,
        "PD": ae < TENTH and mh < TENTH and ee < 1,
        "D2": TENTH <= ae <= 3 and TENTH <= mh <= 1 and ee > 3,
        "T1": ae < TENTH and TENTH <= mh <= 1 and 1 <= ee <= 3,
        "T2": ae < TENTH and mh > 1 and 1 <= ee <= 3,
        "T3": ae < TENTH and mh > 1 and ee > 3,
    }
    return "/".join(name for name in matches if matches[name])


def classify_iec(h2, ch4, c2h6, c2h4, c2h2):
    ae, mh, ee = divide_gases(c2h2, c2h4), divide_gases(ch4, h2), divide_gases(c2h4, c2h6)
    matches = {
        "PD": mh < TENTH and ee < 2 * TENTH,
        "D1": ae > 1 and TENTH <= mh <= 0.5 and ee > 1,
        "D2": 6 * TENTH <= ae <= 2.5 and TENTH <= mh <= 1 and ee > 2,
        "T1": mh > 1 and ee < 1,
        "T2": ae < TENTH and mh > 1 and 1 <= ee <= 4,
        "T3": ae < 2 * TENTH and mh > 1 and ee > 4,
    }
    return "/".join(name for name in matches if matches[name])


def classify_doernenburg(h2, ch4, c2h6, c2h4, c2h2):
    if h2 <= 200_000 and ch4 <= 240_000 and c2h4 <= 100_000 and c2h2 <= 2_000:
        return ""
    high_h2, high_ch4, high_c2h2 = h2 > 100_000, ch4 > 120_000, c2h2 > 1_000
    if not ((high_h2 or high_ch4) and (high_c2h2 or (c2h4 > 50_000 and high_ch4 and c2h6 > 65_000))):
        return ""
    mh, ae, am, ea = (
        divide_gases(ch4, h2),
        divide_gases(c2h2, c2h4),
        divide_gases(c2h2, ch4),
        divide_gases(c2h6, c2h2),
    )
    matches = {
        "T1/T2/T3": mh > 1 and ae < 0.75 and am < 3 * TENTH and ea > 4 * TENTH,
        "PD": mh < TENTH and am < 3 * TENTH and ea > 4 * TENTH,
        "D1/D2": TENTH <= mh <= 1 and ae > 0.75 and am > 3 * TENTH and ea < 4 * TENTH,
    }
    return "/".join(name for name in matches if matches[name])


@pytest.mark.parametrize(
    ("method", "reference", "ethane_thresholds"),
    [
        (ratios.ROGERS, classify_rogers, bracket_thresholds(1)),
        (ratios.IEEE_ROGERS, classify_ieee_rogers, [1]),
        (ratios.IEC_RATIOS, classify_iec, [1]),
    ],
)
def test_method_matches_reference_at_thresholds_and_zeros(method, reference, ethane_thresholds):
    gases = generate_gases(
        bracket_thresholds("0.1", "0.5", 1, 3),
        ethane_thresholds,
        bracket_thresholds("0.2", 1, 2, 3, 4),
        bracket_thresholds("0.1", "0.2", "0.6", 1, "2.5", 3),
    )
    expected = [reference(*row) for row in gases.tolist()]
    assert method(gases).tolist() == expected
    assert set(expected) == {"", *(rule[0] for rule in method.rules)}


def test_doernenburg_matches_reference_at_thresholds_and_zeros():
    rows = list(product([0, 1_000, 300_000, 9_000_000], repeat=5))
    for mh, ae, am, ea in product(
        bracket_thresholds("0.1", 1),
        bracket_thresholds("0.75")[1:],
        bracket_thresholds("0.3"),
        bracket_thresholds("0.4"),
    ):
        ch4 = 749 * 751 * 3 * 10**9 * mh
        rows.append(
            [int(gas) for gas in (749 * 751 * 3 * 10**9, ch4, ch4 * am * ea, ch4 * am / ae, ch4 * am)]
        )
    gases = np.array(rows)
    expected = [classify_doernenburg(*row) for row in gases.tolist()]
    assert ratios.classify_doernenburg(gases).tolist() == expected
    assert len(set(expected)) == 4


@pytest.mark.parametrize(
    ("ppm", "gas", "label"),
    [
        # One of H2, CH4, C2H4 and C2H2 must exceed twice L1.
        ([200, 10, 5, 5, 1.5], 0, "PD"),
        ([5, 240, 5, 5, 1.5], 1, "T1/T2/T3"),
        ([5, 130, 70, 100, 0], 3, "T1/T2/T3"),
        # One gas of each ratio must exceed L1.
        ([100, 50, 5, 40, 60], 0, "D1/D2"),
        ([50, 120, 70, 200, 0], 1, "T1/T2/T3"),
        ([50, 300, 65, 200, 0], 2, "T1/T2/T3"),
        ([50, 300, 70, 50, 0], 3, "T1/T2/T3"),
        ([900, 10, 5, 5, 1], 4, "PD"),
    ],
)
def test_doernenburg_applies_the_validity_steps(ppm, gas, label):
    samples = ppm + np.outer([0, 0.1], np.eye(5)[gas])
    assert apply_classical_methods(samples)["doernenburg"].tolist() == ["", label]


def test_decimal_ratio_on_a_threshold_is_exact():
    assert 0.3 / 3 < 0.1
    assert apply_classical_methods(np.array([[3, 0.3, 0.2, 0.1, 0]]))["rogers"] == "N"


def test_rogers_scores_38_of_60_on_table_11():
    with (Path(__file__).parents[3] / "examples/table11.csv").open() as file:
        rows = list(csv.reader(file))[1:]
    labels = apply_classical_methods(np.array([row[1:6] for row in rows], float))["rogers"]
    assert (
        sum((parse_label(label) & parse_label(row[6])).any() for label, row in zip(labels, rows, strict=True))
        == 38
    )
