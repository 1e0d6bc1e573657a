import numpy as np
import pytest

from ctgen.common.errors import InputError
from ctgen.formats.records import read_record

TIMES = np.arange(400) / 3840


def compute_sine(times, hertz=60):
    return 100 * np.sin(2 * np.pi * hertz * times + 0.3)


def read_csv_text(directory, header, row, keep=slice(None), edit=lambda text: text):
    rows = [row.format(t=t, ms=t * 1e3, i=compute_sine(t), n=n) for n, t in enumerate(TIMES)]
    (directory / "x.csv").write_text(header + edit("\n".join(np.array(rows)[keep])) + "\n", encoding="utf-8")
    return read_record(directory / "x.csv")


@pytest.mark.parametrize(
    ("header", "row", "name", "unit"),
    [
        ("time_s,Ia\n", "{t:.7f},{i:.4f}", "Ia", ""),
        ("Feeder 3\nTime,12:30:05\n\nTime (ms),Ia [kA]\n", "{ms:.4f},{i:.4f}", "Ia", "kA"),
        ("I_A,TIME\n", "{i:.4f},{t:.6e}", "I_A", ""),
        ("t\tIa\nms\tA\n", "{ms:.4f}\t{i:.4f}", "Ia", "A"),
        ("x-axis,1\nsecond,Ampere\n", "{t:.7f},{i:.4f}", "1", "Ampere"),
        (",time,Ia,state\n", "{n},{t:.7f},{i:.4f},closed", "Ia", ""),
        ("sample,clock,Ia\n", "{n},{t:.7f},{i:.4f}", "Ia", ""),
        ("Время, мс;Ток, кА\n", "{ms:.4f};{i:.4f}", "Ток", "кА"),
        ("time,Ia\n", "{ms:.4f} ms,{i:.4f} A", "Ia", "A"),
        ("timestamp,Ia\n", "2025-03-04 12:30:0{t:.6f},{i:.4f}", "Ia", ""),
        ("", "   {t:.7E}   {i:.6E}", "column 2", ""),
        ("time,Ia\n", "{t:.4f},{i:.4f}", "Ia", ""),
        ("time,Ia\n", "{t:.3f},{i:.4f}", "Ia", ""),
    ],
)
def test_forms(tmp_path, header, row, name, unit):
    record = read_csv_text(tmp_path, header, row)
    (channel,) = record.channels
    assert (channel.name, channel.unit, record.breaks) == (name, unit, ())
    assert record.times == pytest.approx(TIMES, abs=2e-5)
    assert np.ptp(np.diff(record.times)) < 1e-9
    assert channel.values == pytest.approx(compute_sine(TIMES), abs=1e-3)


def test_decimal_commas(tmp_path):
    record = read_csv_text(tmp_path, "Zeit;Ia\n", "{t:.6f};{i:.3f}", edit=lambda text: text.replace(".", ","))
    assert record.channels[0].values == pytest.approx(compute_sine(TIMES), abs=1e-3)


def test_variable_steps_are_kept(tmp_path):
    times = TIMES + np.random.default_rng(0).uniform(0, 5e-5, len(TIMES))
    np.savetxt(tmp_path / "x.csv", np.column_stack([times, compute_sine(times)]), delimiter=",")
    assert read_record(tmp_path / "x.csv").times == pytest.approx(times - times[0], abs=1e-12)


def test_missing_row_is_a_gap(tmp_path):
    record = read_csv_text(tmp_path, "t,Ia\n", "{t:.6f},{i:.3f}", np.arange(400) != 200)
    assert record.breaks == (200,)
    assert record.times == pytest.approx(np.delete(TIMES, 200), abs=1e-6)


def test_a_bad_cell_is_missing_and_named(tmp_path):
    record = read_csv_text(
        tmp_path,
        "t,Ia\n",
        "{t:.6f},{i:.3f}",
        edit=lambda text: text.replace("29.552", "#REF!", 1) + "\nTotal,5",
    )
    assert np.flatnonzero(np.isnan(record.channels[0].values)).tolist() == [0]
    assert len(record.times) == 400
    assert any("line 2: Ia is '#REF!'" in note for note in record.notes)


@pytest.mark.parametrize(
    ("header", "row", "keep", "message"),
    [
        ("time,Ia\n", "{ms:.4f},{i:.3f}", slice(None), r"time \(ms\)"),
        ("time,Ia\n", "{t:.6f},{i:.3f}", np.r_[0:9, 3:20], "line 11: the time decreases"),
        ("time,Ia\n", "{t:.6f},{i:.3f}", slice(0), "no rows of numbers"),
        ("Ia,Ib\n", "{i:.3f},{i:.3f}", slice(None), "no column of increasing times"),
        ("time,Ia\n", "0,{n},{i:.0f},5", slice(None), "more cells than the header"),
    ],
)
def test_invalid_tables(tmp_path, header, row, keep, message):
    with pytest.raises(InputError, match=message):
        read_csv_text(tmp_path, header, row, keep)
