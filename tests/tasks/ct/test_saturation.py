import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ctgen.tasks.ct.saturation import (
    classify_errors,
    compute_saturation_error,
    compute_trailing_peak,
    is_clear_cut,
)


@given(st.lists(st.integers(-99, 99), min_size=1, max_size=60), st.integers(1, 80))
def test_trailing_peak_is_the_largest_magnitude_of_the_window(values, length):
    expected = [max(map(abs, values[max(0, end - length) : end])) for end in range(1, len(values) + 1)]
    assert compute_trailing_peak(np.array(values, float), length).tolist() == expected


def test_error_is_against_the_last_cycle_or_the_rated_peak():
    true = np.array([0.5, 10, 0, 0, 0, 0])
    assert compute_saturation_error(true, true - 0.5, 3, rated_peak=2).tolist() == [
        0.25,
        0.05,
        0.05,
        0.05,
        0.25,
        0.25,
    ]


def test_classes_and_clear_cut_limits():
    error = np.array([0.04, 0.099, 0.1, 0.2, 0.499, 0.5, 0.61])
    assert classify_errors(error).tolist() == [0, 0, 1, 1, 1, 2, 2]
    assert is_clear_cut(error).tolist() == [True, False, False, True, False, False, True]
