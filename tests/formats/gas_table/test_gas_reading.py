import contextlib
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from ctgen import InputError
from ctgen.formats.gas_table.labelled import extract_labelled_samples
from ctgen.formats.gas_table.names import parse_gas_name
from ctgen.formats.gas_table.reading import parse_sample, read_gas_table

EXPORTS = Path(__file__).with_name("lab_exports")
CLEAN = [
    [762, 93, 38, 54, 126],
    [179, 306, 73, 579, 0],
    [14.7, 3.7, 10.5, 2.7, 0],
    [1607, 615, 80, 916, 1294],
]
GASES = "h2,ch4,c2h6,c2h4,c2h2"


@pytest.mark.parametrize(
    "path", sorted(set(EXPORTS.iterdir()) - {EXPORTS / "bad_rows.csv"}), ids=lambda p: p.name
)
def test_lab_exports_hold_the_clean_samples(path):
    gases = read_gas_table(path)
    assert gases.ppm.tolist() == CLEAN
    assert gases.columns[0].to_list() == ["007", "008", "009", "010"]


def test_workbook_gives_the_clean_samples(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "lab.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["Oil report"], [], GASES.split(","), *CLEAN]):
            sheet.write_row(number, 1, row)
    assert read_gas_table(tmp_path / "lab.xlsx").ppm.tolist() == CLEAN


def test_each_invalid_row_reports_its_cause():
    gases = read_gas_table(EXPORTS / "bad_rows.csv")
    assert gases.errors.to_list() == [
        "",
        "no gas values: all five are missing",
        "CH4 is negative (-4)",
        "C2H6 is missing",
        "",
        "H2 is not a number (12o)",
    ]
    assert np.isnan(gases.ppm[~gases.valid]).all()


@pytest.mark.parametrize(
    ("heading", "gas"),
    [
        ("Acethylene", "C2H2"),
        ("C₂H₄ [µl/l]", "C2H4"),
        ("HydrogenPPM", "H2"),
        ("dga_ch4_ppm", "CH4"),
        ("Méthane", "CH4"),
        ("Ethan", "C2H6"),
        ("С2Н6", "C2H6"),
        ("乙炔含量", "C2H2"),
        ("Oxigen", "O2"),
        ("Carbon Monoxide (CO)", "CO"),
        ("CO₂", "CO2"),
        ("O2/N2 ratio", "O2/N2"),
        *(
            (other, None)
            for other in [
                "c2h6/ch4",
                "H2O",
                "H2S",
                "CO2/CO",
                "H2 unit",
                "Hydrogen sulfide",
                "H2 limit",
                "H2/TDCG",
            ]
        ),
        *(
            (other, None)
            for other in ["H2 (ppm/day)", "ch4_rate", "ΔH2", "C2H4+C2H6", "PrevH2", "H2 ppm per day"]
        ),
    ],
)
def test_parse_gas_name(heading, gas):
    assert getattr(parse_gas_name(heading), "gas", None) == gas


@pytest.mark.parametrize(
    "cell", ["ND", "n.d.", "-", "<1", "< 0.5", "<LOD", "BDL", "未检出", "<1 ppm", "0 ppm"]
)
def test_not_detected_is_zero(read_lines, cell):
    assert read_lines(GASES, f"1,2,3,4,{cell}").ppm.tolist() == [[1, 2, 3, 4, 0]]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("", "missing"),
        ("N/A", "missing"),
        (">5000", "over the laboratory's range"),
        ("1000000.1", "over 1,000,000 ppm"),
        ("inf", "not a number"),
        ("5 mg/kg", "not supported"),
        ("<1.1", "detection limit of C2H2 (1.1 ppm) is over the gate's limit (1 ppm)"),
        ("<0.001 %", "detection limit of C2H2 (10 ppm)"),
        ("1,607", "more cells than the header"),
    ],
)
def test_invalid_cell_invalidates_only_its_row(read_lines, cell, cause):
    gases = read_lines(GASES, f"1,2,3,4,{cell}", "1,2,3,4,1000000")
    assert cause in gases.errors[0]
    assert gases.valid.tolist() == [False, True]


def test_dash_and_summary_rows_are_invalid(read_lines):
    gases = read_lines(f"id,{GASES}", "a,-,-,-,-,-", "b,ND,ND,ND,ND,ND", "Total,5,5,5,5,5")
    assert gases.valid.tolist() == [False, True, False]


def test_detection_limit_is_compared_with_the_limit_for_the_oxygen_ratio(read_lines):
    gases = read_lines(
        f"{GASES},O2/N2", "<50,1,1,1,0,0.1", "<50,1,1,1,0,0.3", "1,1,1,1,<2,0.3", "1,1,1,1,<2,"
    )
    assert gases.valid.tolist() == [True, False, True, False]


def test_detection_limit_column_applies_to_undetected_gases(read_lines):
    rows = [f"{name},{gas},ND,{limit}" for name, limit in (("a", 1), ("b", 500)) for gas in GASES.split(",")]
    assert read_lines("sample,gas,value,detection limit", *rows).valid.tolist() == [True, False]


@pytest.mark.parametrize(
    ("heading", "row", "is_dropout"),
    [
        ("CO2", "0,0,0,0,0,0", True),
        ("N2", "0,0,0,0,0,0.0", True),
        ("Timestamp", "0,0,0,0,0,2026-01-01 08:00", True),
        ("N2", "0,0,0,0,0,50000", False),
        ("N2", "ND,ND,ND,ND,ND,0", False),
        ("id", "0,0,0,0,0,a", False),
    ],
)
def test_monitor_dropout_is_invalid(read_lines, heading, row, is_dropout):
    assert ("dropout" in read_lines(f"{GASES},{heading}", row).errors[0]) == is_dropout


def test_nitrogen_without_oxygen_gives_a_warning(read_lines):
    assert "N2 but no O2" in read_lines(f"{GASES},Oxgn,N2", "1,1,1,1,1,500,55000").warnings[0]


def test_sheets_are_concatenated_each_with_its_own_columns_and_unit(tmp_path):
    sheets = {
        "North": [["id", *GASES.split(","), "fault"], ["a", *CLEAN[0], "D2"]],
        "Empty": [GASES.split(",")],
        "South": [["Gases in ppb"], [*GASES.split(",")[::-1], "fault"], [0, 579e3, 73e3, 306e3, 179e3, "T4"]],
    }
    with xlsxwriter.Workbook(tmp_path / "lab.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    gases = read_gas_table(tmp_path / "lab.xlsx")
    assert gases.ppm.tolist() == CLEAN[:2]
    assert (gases.header[-1], gases.columns[-1].to_list()) == ("sheet", ["North", "South"])
    with pytest.raises(InputError, match="sheet 'South', row 3: the label 'T4'"):
        extract_labelled_samples(gases)


def test_constant_group_is_rejected_by_column_name(read_lines):
    gases = read_lines(f"{GASES},fault,group", "1,1,1,1,1,N,a", "900,1,1,1,1,PD,a")
    with pytest.raises(InputError, match="the `group` column puts the 2 samples in 1 group"):
        extract_labelled_samples(gases)
    assert len(extract_labelled_samples(gases, min_group_count=1).samples) == 2


def test_exact_ppm_column_is_preferred(read_lines):
    assert read_lines(f"H2 %,H2 sensor,{GASES}", "9,8,1,2,3,4,5").ppm.tolist() == [[1, 2, 3, 4, 5]]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["h2,ch4,c2h6,c2h4", "1,2,3,4"], "no column for C2H2"),
        ([f"Hydrogen,{GASES}", "9,1,2,3,4,5"], "'Hydrogen' and 'h2' each could be H2"),
        ([GASES], "no samples"),
        (["a,b", "1,2"], "no header that names the gases"),
        (["id,test,result", "1,acidity,2"], "names no gas"),
    ],
)
def test_invalid_tables_are_rejected(read_lines, lines, cause):
    with pytest.raises(InputError, match=cause):
        read_lines(*lines)


def test_unit_row_is_not_a_sample(read_lines):
    assert read_lines(f"id,{GASES}", ",ppm,ppm,ppm,ppm,µl/l", "a,1,2,3,4,5").ppm.tolist() == [[1, 2, 3, 4, 5]]


def test_o2_n2_is_computed_or_read(read_lines):
    gases = read_lines(f"{GASES},O2,N2,O2/N2", "1,1,1,1,1,10,50,", "1,1,1,1,1,,,0.3", "1,1,1,1,1,0,0,0")
    np.testing.assert_equal(gases.o2_n2, [0.2, 0.3, np.nan])


def test_other_equipment_is_marked(read_lines):
    rows = ["LTC,mineral,x", "OCB,,x", "TRN,FR3,x", "TRN,mineral,OLTC"]
    gases = read_lines(f"apprtype,fluid,LTC type,{GASES}", *(f"{row},1,1,1,1,1" for row in rows))
    assert [warning.partition(":")[0] for warning in gases.warnings] == [
        "a tap changer",
        "a circuit breaker",
        "not mineral oil",
        "",
    ]


def test_long_form_is_grouped_by_sample_attributes(read_lines):
    samples = [("T1", "May", 10), ("T1", "June", 20), ("T2", "May", 30)]
    rows = [
        f"{base + n},{unit},{date},{gas},{n},{'<' * (n == 4)},{1 if n == 4 else base + n},ppm"
        for unit, date, base in samples
        for n, gas in enumerate([*GASES.split(","), "water"])
    ]
    gases = read_lines("row,unit,date,gas,order,qualifier,value,units", *rows)
    assert gases.header[:3] == ("unit", "date", "H2")
    assert gases.ppm.tolist() == [[base, base + 1, base + 2, base + 3, 0] for *_, base in samples]


def test_long_form_handles_merged_names_duplicates_and_unsupported_units(read_lines):
    other_rows = [f",{gas},1,ppm" for gas in GASES.split(",")[1:]]
    gases = read_lines(
        "id,gas,value,unit",
        "a,h2,1,ppm",
        *other_rows,
        "b,h2,1,mg/kg",
        *other_rows,
        "c,h2,1,ppm",
        ",h2,2,ppm",
        *other_rows,
    )
    assert gases.errors.to_list() == [
        "",
        "the unit of H2 in 'mg/kg' is not supported; convert to ppm, ppb, ‰ or % by volume",
        "H2 is given more than once (1 & 2)",
    ]


def test_partial_samples_are_never_merged(read_lines):
    gases = read_lines("sample,gas,value", "a,h2,1", "a,ch4,1", "b,c2h6,1", "b,c2h4,1", "b,c2h2,1")
    assert gases.valid.tolist() == [False, False]


def test_parse_sample_reads_a_point_as_the_decimal_mark():
    cells = dict(zip(GASES.split(","), ["1.607", "2", "3", "4", "<1"], strict=True))
    assert parse_sample(cells).ppm.tolist() == [[1.607, 2, 3, 4, 0]]
    with pytest.raises(InputError, match="thousands separator"):
        parse_sample(cells | {"h2": "1,607"})


def test_labelled_samples_have_labels_groups_and_skipped_rows(read_lines):
    rows = ["1,1,1,1,1,T1/T2,a,0", "2,1,1,1,1,正常,a,", "3,1,1,1,1,N,,0", "4,1,1,1,1,N,,0"]
    rows += ["5,1,1,1,1,N,b,1", "6,1,1,1,1,,b,0", "7,1,,1,1,N,b,0"]
    labelled = extract_labelled_samples(read_lines(f"{GASES},Fault type,group,held", *rows), leave_out="held")
    assert labelled.samples.labels.sum(axis=1).tolist() == [2, 1, 1, 1]
    assert np.unique(labelled.samples.groups, return_counts=True)[1].tolist() == [1, 1, 2]
    assert [cause.split(", ")[1] for cause in labelled.skipped] == [
        "line 7: no label",
        "line 8: C2H6 is missing",
    ]


def test_unknown_label_is_rejected(read_lines):
    with pytest.raises(InputError, match="line 3: the label 'T4' is unknown"):
        extract_labelled_samples(read_lines(f"{GASES},fault", "1,1,1,1,1,N", "1,1,1,1,1,T4"))


CELLS = st.sampled_from(
    [
        "",
        "1",
        "2,5",
        "1.607",
        "<1",
        "ND",
        "-3",
        "1e999",
        "h2",
        "ch4",
        "%",
        "ppm",
        "5 ppb",
        "mg/kg",
        "0",
        "{}",
        '"',
        "N",
    ]
)
HEADERS = [
    f"{GASES},fault",
    f"{GASES},o2,n2,type",
    "id,gas,value,unit,flag",
    "gas,value",
    f"unit,{GASES},co",
    "unit,test,gas,ppm",
]


@given(st.sampled_from(HEADERS), st.lists(st.lists(CELLS | st.text(max_size=3), max_size=8), max_size=6))
def test_arbitrary_cells_give_gases_in_range_or_an_error(tmp_path_factory, header, rows):
    path = tmp_path_factory.getbasetemp() / "fuzzed_gases.csv"
    path.write_text("\n".join(";".join(row) for row in [header.split(","), *rows]), "utf-8")
    with contextlib.suppress(InputError):
        gases = read_gas_table(path)
        assert (((gases.ppm >= 0) & (gases.ppm <= 1e6)).all(axis=1) == gases.valid).all()
        extract_labelled_samples(gases)
