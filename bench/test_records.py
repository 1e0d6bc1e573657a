"""Time and peak memory of `ctgen classify` as a command, and of the readers alone."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from ctgen.formats.records import Channel, read_record, write_comtrade
from ctgen.formats.tables import read_table

RATE = 4800
SECONDS = {"usual": 2, "one minute": 60, "ten minutes": 600}


@pytest.fixture(scope="module", params=SECONDS)
def directory(request, tmp_path_factory):
    """Three phases of load, with a collapsing fault current every ten seconds, as COMTRADE and as CSV."""
    path = tmp_path_factory.mktemp("record")
    times = np.arange(SECONDS[request.param] * RATE) / RATE
    currents = {}
    for phase, name in enumerate(("Ia", "Ib", "Ic")):
        angle = 2 * np.pi * (60 * times - phase / 3)
        amplitude = np.where(np.abs(times % 10 - 1) < 0.1, 120 * (angle % np.pi < 2), 4)
        currents[name] = amplitude * np.sin(angle) + np.random.default_rng(phase).normal(0, 0.02, len(times))
    channels = [Channel(1, name, "A", values, 1200, 5, False) for name, values in currents.items()]
    write_comtrade(path / "x.cfg", channels, RATE, 60, "bench")
    pl.DataFrame({"time": times, **currents}).write_csv(path / "x.csv", float_precision=6)
    return path


@pytest.mark.skipif(not hasattr(os, "wait4"), reason="needs wait4 for the child's peak memory")
@pytest.mark.parametrize("name", ["x.cfg", "x.csv"])
def test_classify(benchmark, directory, name):
    command = [sys.executable, "-m", "ctgen", "classify", name, "-o", "out.csv", "--plot", "out.png"]

    def run_command():
        _, status, usage = os.wait4(
            subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL).pid, 0
        )
        assert status == 0
        benchmark.extra_info.update(cpu_s=usage.ru_utime + usage.ru_stime, peak_mb=usage.ru_maxrss / 1024)

    benchmark.pedantic(run_command, rounds=1, warmup_rounds=1)
    print("\n{cpu_s:.1f} s of CPU, {peak_mb:.0f} MB".format(**benchmark.extra_info))


@pytest.mark.parametrize("name", ["x.cfg", "x.csv"])
def test_read_record(benchmark, directory, name):
    benchmark.pedantic(read_record, [directory / name], rounds=1)


def test_read_wide_table(benchmark, tmp_path):
    pl.DataFrame(np.random.default_rng(0).uniform(0, 999, (100_000, 100))).write_csv(
        tmp_path / "x.csv", float_precision=1
    )
    benchmark.pedantic(read_table, [tmp_path / "x.csv", lambda row: len(row) == 100, "header"], rounds=1)
