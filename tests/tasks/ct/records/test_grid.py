import numpy as np
import pytest

from ctgen.tasks.ct.records.grid import build_grid
from ctgen.tasks.ct.records.record import Channel, Record
from tests.formats.records.test_waveform import TIMES, compute_sine


def build_record(times, values=None, **options):
    return Record(
        "x", times, (Channel(1, "Ia", "A", compute_sine(times) if values is None else values),), **options
    )


@pytest.mark.parametrize("rate", [960, 3840, 15360])
def test_no_interpolation_across_gaps(rate):
    times = np.delete(np.arange(rate // 2) / rate, np.s_[rate // 10 : rate // 8])
    values = np.where((times > 0.3) & (times < 0.31), np.nan, compute_sine(times))
    record = build_record(times, values, breaks=(rate // 10,))
    grid = build_grid(record, 64, 60)
    sampled = grid.resample_channel(record.channels[0])
    gaps = (np.abs(grid.times - 0.1125) < 0.012) | (np.abs(grid.times - 0.305) < 0.004)
    assert grid.times == pytest.approx(np.arange(len(sampled)) / 3840)
    assert np.isnan(sampled[gaps]).all()
    assert np.isnan(sampled).sum() < gaps.sum() + 35
    assert np.nanmax(np.abs(sampled - compute_sine(grid.times))) < 0.12


def test_join_is_one_missing_sample():
    record = build_record(TIMES, breaks=(200,))
    assert np.flatnonzero(
        np.isnan(build_grid(record, 64, 60).resample_channel(record.channels[0]))
    ).tolist() == [200]


def test_slow_segments_are_marked():
    times = np.concatenate(
        [np.arange(0, 0.1, 1 / 1920), np.arange(0.1, 0.199, 1 / 720), np.arange(0.2, 1, 1 / 60)]
    )
    record = build_record(times)
    grid = build_grid(record, 64, 60)
    assert (grid.slow == (grid.times > 0.1001)).all()
    assert (np.isnan(grid.resample_channel(record.channels[0])) == (grid.times > 0.2001)).all()


def test_long_gap_is_truncated():
    grid = build_grid(build_record(np.concatenate([TIMES, TIMES + 200_000]), breaks=(400,)), 64, 60)
    assert len(grid.times) == 800 + 60 * 3840
    assert grid.times[-400:] == pytest.approx(TIMES + 200_000, abs=1e-6)


@pytest.mark.parametrize("skew_s", [-200e-6, 400e-6, 5e-3])
def test_skew_is_compensated(skew_s):
    times = np.arange(200) / 1920
    channel = Channel(1, "Ia", "A", compute_sine(times + skew_s), skew_s=skew_s)
    grid = build_grid(Record("x", times, (channel,)), 64, 60)
    sampled = grid.resample_channel(channel)
    assert (np.isnan(sampled) == (grid.times < skew_s - 1 / 1920)).all()
    assert np.nanmax(np.abs(sampled - compute_sine(grid.times))) < 0.2
