"""Synthetic gas samples, in tenths of a ppm."""

import numpy as np

from ctgen.common.arrays import Floats, Ints
from ctgen.tasks.dga.front_end import convert_to_tenths
from ctgen.tasks.dga.gases import MAX_PPM, Gas

_FULL_RANGE_FRACTION = 0.04


def sample_gases(sample_count: int, rng: np.random.Generator) -> Ints:
    """Samples the full input range, mostly at typical levels, independently of any real sample."""
    typical_level = rng.normal(np.log(40), 1.7, (sample_count, 1))
    is_typical = rng.random((sample_count, 1)) < 0.8
    level = np.where(is_typical, typical_level, rng.uniform(-3, np.log(MAX_PPM), (sample_count, 1)))
    ppm = np.exp(level + rng.normal(size=(sample_count, len(Gas))) * rng.uniform(0.5, 2.5, (sample_count, 1)))
    return _clip_to_tenths(ppm * (rng.random(ppm.shape) >= [0.05, 0.05, 0.08, 0.05, 0.35]))


def sample_gases_near(ppm: Floats, sample_count: int, rng: np.random.Generator) -> Ints:
    """Perturbs random rows of `ppm` at several scales, and mixes in samples from the full range."""
    perturbed = ppm[rng.integers(len(ppm), size=sample_count)]
    gas_noise = rng.normal(size=perturbed.shape) * rng.uniform(0.1, 1.1, (sample_count, 1))
    gas_noise *= rng.random(perturbed.shape) < 0.75
    common_noise = rng.normal(0, 0.7, (sample_count, 1)) * (rng.random((sample_count, 1)) < 0.7)
    perturbed *= np.exp(gas_noise + common_noise)
    # Multiplicative noise cannot move C2H2 to or from zero, as a laboratory's detection limit does.
    toggled_rows = np.flatnonzero(rng.random(sample_count) < 0.1)
    perturbed[toggled_rows, Gas.C2H2] = np.where(
        perturbed[toggled_rows, Gas.C2H2] > 0, 0, rng.lognormal(0, 1.2, len(toggled_rows))
    )
    tenths = _clip_to_tenths(perturbed)
    full_range_rows = np.flatnonzero(rng.random(sample_count) < _FULL_RANGE_FRACTION)
    tenths[full_range_rows] = sample_gases(len(full_range_rows), rng)
    return tenths


def _clip_to_tenths(ppm: Floats) -> Ints:
    return convert_to_tenths(np.minimum(ppm, MAX_PPM))
