"""Synthetic waveforms, in ADC counts, on which an export's C is compared with the reference."""

import numpy as np

from ctgen.common.arrays import Array
from ctgen.tasks.ct.events import to_counts

FAULT_COUNT = 48
FAULT_CYCLES = 8


def generate_faults(rng: np.random.Generator, rated_peak: int, samples_per_cycle: int) -> Array:
    """Load, then an offset fault: in even rows through a core with a sharp knee, in odd rows an ideal CT.

    The first two rows have the largest current and the full offset.
    """
    angle = 2 * np.pi * (np.arange(FAULT_CYCLES * samples_per_cycle) / samples_per_cycle - 1.5)
    amplitude, phase, x_over_r, flux_limit = rng.uniform(
        [2, -np.pi, 5, 1], [12, np.pi, 30, 4], (FAULT_COUNT, 4)
    ).T
    amplitude[:2], phase[:2], x_over_r[:2], flux_limit[:2] = 12, -np.pi / 2, 15, 2.5
    flux_limit *= amplitude
    flux_limit[1::2] = np.inf
    offset = np.sin(phase) * np.exp(-np.maximum(angle[:, None], 0) / x_over_r)
    fault = amplitude * (np.sin(angle[:, None] + phase) - offset)
    primary = np.where(angle[:, None] < 0, 0.5 * np.sin(angle[:, None]), fault)
    # With a resistive burden, the secondary current is the derivative of the flux.
    flux, step = np.zeros((len(angle) + 1, FAULT_COUNT)), 2 * np.pi / samples_per_cycle
    for index, current in enumerate(primary):
        flux[index + 1] = np.clip(flux[index] + step * current, -flux_limit, flux_limit)
    return to_counts(rated_peak * (np.diff(flux, axis=0) / step + rng.normal(0, 0.004, primary.shape)).T)


def generate_extremes(rng: np.random.Generator, rated_peak: int, samples_per_cycle: int) -> Array:
    """Steps, square waves, collapses, interruptions and noise, over the longest time constant."""
    indices = np.arange(12 * samples_per_cycle)
    angle = 2 * np.pi * indices / samples_per_cycle
    collapsing = np.sin(angle) * (angle % np.pi < 1.8)
    shapes = [np.ones(len(indices)), np.sin(angle), collapsing, np.abs(collapsing), indices % 97 == 90]
    shapes += [np.sign(np.sin(angle * order + 0.1)) for order in (0.1, 1, samples_per_cycle / 2)]
    shapes += [indices < 0.7 * indices.size, rng.uniform(-1, 1, indices.size)]
    shapes += [rng.choice([-1, 1], indices.size)]
    shapes += [np.where(indices // samples_per_cycle % 4 < 2, collapsing, 0.05 * np.sin(angle / 7))]
    waveforms = [amplitude * shape for shape in shapes for amplitude in (40_000, -40_000, 6 * rated_peak)]
    return to_counts(np.array([*waveforms, 0 * indices]))
