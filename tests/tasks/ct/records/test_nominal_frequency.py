import numpy as np
import pytest

from ctgen.tasks.ct.records.nominal_frequency import select_nominal_frequency
from tests.formats.records.test_waveform import TIMES, compute_sine
from tests.tasks.ct.records.test_grid import build_record


@pytest.mark.parametrize("hertz", [49, 50, 51.5, 58.5, 60])
@pytest.mark.parametrize("declared", [None, 50.0, 60.0])
def test_waveform_determines_nominal_frequency(hertz, declared):
    values = compute_sine(TIMES, hertz) + 100 * np.exp(-TIMES / 0.05)
    frequency, note = select_nominal_frequency(build_record(TIMES, values, frequency=declared))
    assert frequency == round(hertz, -1)
    assert (note is None) == (declared == frequency)


def test_noise_does_not_override_declared_frequency():
    noise = np.cumsum(np.random.default_rng(0).normal(size=400))
    assert [
        select_nominal_frequency(build_record(TIMES, noise, frequency=hertz))[0] for hertz in (50, 60)
    ] == [50, 60]
