from decimal import Decimal

import pytest
import xlsxwriter

from ctgen import InputError
from ctgen.formats.gas_table.reading import read_gas_table

NAMES = ["H2", "CH4", "C2H6", "C2H4", "C2H2"]
GASES = ",".join(NAMES)
PPM = [762, 93, 38, 54, 126]
IN_PPM = "762,93,38,54,126"
IN_PERCENT = "0.0762,0.0093,0.0038,0.0054,0.0126"
SPELLINGS = {
    "1": [
        "ppm",
        "ppmv",
        "ppm (v/v)",
        "µL/L",
        "uL/L",
        "ml/m³",
        "µmol/mol",
        "×10⁻⁶",
        "мкл/л",
        "parts per million",
    ],
    "0.001": ["ppb", "PPBV", "nL/L"],
    "1000": ["‰", "mL/L", "per mille", "vol ‰"],
    "10000": ["%", "％", "vol %", "Vol.-%", "% v/v", "percent", "mol%", "% by volume", "ml/100ml"],
}


def build_layouts(unit, values):
    row, pairs = ",".join(values), list(zip(NAMES, values, strict=True))
    return {
        "heading": [",".join(f"{name} ({unit})" for name in NAMES), row],
        "unit row": [f"id,{GASES}", f",{unit}" * 5, f"a,{row}"],
        "unit row above": ["Unit" + f",{unit}" * 5, f"id,{GASES}", f"a,{row}"],
        "unit column": [f"id,Unit,{GASES}", f"a,{unit},{row}"],
        "unnamed unit column": [f"{GASES},Basis", f"{row},{unit}"],
        "unit per gas": [",".join(f"{name},Unit" for name in NAMES), ",".join(f"{x},{unit}" for x in values)],
        "title": [f"All values in {unit}", "Sampled by Acme", f"id,{GASES}", f"a,{row}"],
        "title outside the table": [f"Concentrations in {unit}", f",{GASES}", f",{row}"],
        "title in a corner": [f",,,,,,单位：{unit}", f"id,{GASES},CO", f"a,{row},0"],
        "key and value": [f"Unit:,{unit}", GASES, row],
        "merged header": [f"id,Gas content ({unit}),,,,,Water (mg/kg)", f",{GASES},", f"a,{row},9"],
        "footnote": [f"id,{GASES}", f"a,{row}", f"Note: gases are in {unit}"],
        "suffix": [GASES, ",".join(f"{value} {unit}" for value in values)],
        "long, unit column": ["id,gas,value,unit", *(f"a,{name},{x},{unit}" for name, x in pairs)],
        "long, heading": [f"id,gas,value ({unit})", *(f"a,{name},{x}" for name, x in pairs)],
        "long, analyte": ["id,gas,value", *(f"a,{name} [{unit}],{x}" for name, x in pairs)],
        "long, title": [f"Results in {unit}", "id,gas,value", *(f"a,{name},{x}" for name, x in pairs)],
    }


LAYOUTS = list(build_layouts("", NAMES))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_unit_is_converted_in_each_layout(read_lines, layout):
    for scale, units in SPELLINGS.items():
        values = [f"{value / Decimal(scale):f}" for value in PPM]
        for unit in units:
            assert read_lines(*build_layouts(unit, values)[layout]).ppm[0].tolist() == PPM, unit


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_units_are_rejected_in_each_layout(read_lines, layout):
    for unit in ["mg/kg", "µg/L", "ppt", "wt %", "ppm w/w", "ppmw", "mmol/L", "% LEL", "kPa", "g/m³"]:
        with pytest.raises(InputError, match="is not supported"):
            read_lines(*build_layouts(unit, IN_PPM.split(","))[layout])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["All values in %", GASES.replace("H2,", "H2 (ppm),"), IN_PPM], "contradict"),
        ([GASES.replace("H2,", "H2 (ppm),"), "%,%,%,%,%", IN_PPM], "contradict"),
        (["Values in ppm", f"unit,{GASES}", f"%,{IN_PERCENT}"], "contradict"),
        ([f"{GASES} (vol %)", IN_PERCENT], "H2 has none"),
        (["Tout en %", f"id,{GASES}", f"a,{IN_PERCENT}"], "may or may not be the unit"),
        ([f"{GASES},Moisture,Unit", f"{IN_PPM},5,%"], "may or may not be the unit"),
        ([GASES, IN_PPM, "%,%,%,%,%", IN_PERCENT], "line 3: '%' changes the unit"),
        (["Gas content (%),4.5", f"id,{GASES}", f"a,{IN_PERCENT}"], "may or may not be the unit"),
        (["Temperature corrected (vol %)", GASES, IN_PERCENT], "may or may not be the unit"),
        ([f"unit,{GASES}", f"v/v,{IN_PERCENT}"], "not supported"),
        (["Values in 1000 ppm", GASES, IN_PPM], "not supported"),
        ([",".join(f"{name} (0.1 ppm)" for name in NAMES), IN_PPM], "not supported"),
    ],
)
def test_contradictory_or_ambiguous_units_are_rejected(read_lines, lines, cause):
    with pytest.raises(InputError, match=cause):
        read_lines(*lines)


@pytest.mark.parametrize(
    "title",
    [
        "Load 80%",
        "Unit 3 at 80 % load",
        "Humidity,45,%",
        "Tap position (%),12",
        "Moisture in mg/kg",
        "Oil density g/ml",
        "Gases in ppm, moisture in mg/kg, O2 and N2 in %",
        "Acme Co gas report (ppm); uncertainty in %",
        "Pittsburgh PA 2026-10-6",
        ",,,,,,Gas content (%)",
        ",,,,,,%",
    ],
)
def test_units_of_other_quantities_are_ignored(read_lines, title):
    assert read_lines(title, f"id,{GASES},RH", f"a,{IN_PPM},4").ppm.tolist() == [PPM]


def test_unit_column_is_read_by_row(read_lines):
    rows = [f"%,{IN_PERCENT}", f"ppm,{IN_PPM}", f"mg/kg,{IN_PPM}", f",{IN_PERCENT}", f"xyz,{IN_PPM}"]
    gases = read_lines(f"unit,{GASES}", *rows)
    assert gases.ppm[:2].tolist() == [PPM, PPM]
    assert gases.valid.tolist() == [True, True, False, False, False]


def test_unit_column_without_a_concentration_unit_names_the_asset(read_lines):
    gases = read_lines(f"unit,{GASES}", f"PPM-1,{IN_PPM}", f"PA,{IN_PPM}")
    assert (gases.names.to_list(), gases.ppm.tolist()) == (["PPM-1", "PA"], [PPM, PPM])


@pytest.mark.parametrize(
    ("title", "headings", "cells", "expected"),
    [
        ("Gases in ppm", "O2 (%),N2 (ppm)", "0.5,50000", 0.1),
        ("Gases in ppm, O2 and N2 in %", "O2,N2", "0.5,5", 0.1),
        ("", "O2/N2 (%)", "10", 0.1),
        ("", "O2 (%),N2", "0.5,5", float("nan")),
    ],
)
def test_air_gases_have_their_own_units(read_lines, title, headings, cells, expected):
    gases = read_lines(title, f"{GASES},{headings}", f"{IN_PPM},{cells}")
    assert (gases.ppm.tolist(), gases.o2_n2[0]) == ([PPM], pytest.approx(expected, nan_ok=True))


def test_fractions_of_the_gas_total_are_not_concentrations(read_lines):
    assert "add up to 100%" in read_lines(GASES, "%,%,%,%,%", "71,8.7,3.5,5,11.7").errors[0]


def test_excel_percent_format_is_converted(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "lab.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, NAMES)
        sheet.write_row(1, 0, [value / 1e6 for value in PPM], book.add_format({"num_format": "0.0000%"}))
    assert read_gas_table(tmp_path / "lab.xlsx").ppm.tolist() == [PPM]
