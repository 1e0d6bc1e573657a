import numpy as np
import pytest

from ctgen.tasks.ct.resampling import resample, resample_interval

RATES = [16, 20, 24, 36, 48, 64, 66, 80, 128, 511.8]


def compute_fault_current(cycles):
    return np.exp(-cycles / 3) - np.cos(2 * np.pi * cycles + 0.7)


@pytest.mark.parametrize("rate", RATES)
def test_no_delay_and_no_error_even_at_the_ends(rate):
    values = resample(compute_fault_current(np.arange(round(5 * rate)) / rate), rate, 64)
    assert len(values) == int((round(5 * rate) - 1) * 64 / rate) + 1
    assert np.abs(values - compute_fault_current(np.arange(len(values)) / 64)).max() < 0.0012


@pytest.mark.parametrize("rate", RATES)
def test_a_step_barely_overshoots_and_does_not_ring(rate):
    values = resample((np.arange(round(4 * rate)) >= 2 * rate) * 1.0, rate, 64)
    cycles = np.arange(len(values)) / 64
    distant = np.abs(cycles - 2) > 2 / rate + 3 / 64
    assert values.max() < 1.07
    assert np.abs(values - (cycles > 2))[distant].max() < 1e-9


@pytest.mark.parametrize("harmonic", [45, 63, 65, 127, 200])
def test_anti_alias_filter(harmonic):
    tone = np.sin(2 * np.pi * harmonic * np.arange(2560) / 512)
    assert np.abs(resample(tone, 512, 64)[4:-4]).max() < 0.01


def test_the_same_rate_changes_nothing():
    values = np.random.default_rng(0).normal(size=200)
    assert resample(values, 3840, 3840) == pytest.approx(values, abs=1e-12)


@pytest.mark.parametrize("rate", [20, 128])
def test_batch_equals_single_rows(rate):
    batch = np.random.default_rng(0).normal(size=(3, 300)).astype(np.float32)
    resampled = resample(batch, rate, 64)
    assert resampled.dtype == np.float32
    assert resampled[1] == pytest.approx(resample(batch[1], rate, 64), abs=1e-6)


def test_variable_rate():
    times = np.concatenate([np.arange(0, 2, 1 / 256), np.arange(2, 4, 1 / 24)])
    values = resample_interval(times, compute_fault_current(times), 0.5, 200, 64)
    assert np.abs(values - compute_fault_current(0.5 + np.arange(200) / 64)).max() < 0.001
