"""The paper's system: a 230 kV line between two sources, solved by symmetrical components.

The paper gives no impedances, so these are those of a typical overhead line and strong sources.
"""

import numpy as np

from ctgen.common.arrays import Array, Floats
from ctgen.trainer.simulation.waveforms import WaveformBuilder

PHASE_VOLTS = 230e3 / np.sqrt(3)
RATED_AMPERES = 1200.0
# Positive- and zero-sequence ohms; the line is 100 km long.
LINE = (3.6 + 48.8j, 28.0 + 135.0j)
NEAR_SOURCE = (0.25 + 5.0j, 0.4 + 5.5j)
FAR_SOURCE = (0.8 + 12.0j, 1.5 + 16.0j)
PHASE_ROTATION = np.exp(2j * np.pi / 3)
TO_EARTH, TWO_PHASE, TWO_PHASE_TO_EARTH, THREE_PHASE = range(4)


def solve_near_end_currents(
    fault_type: Array, location: Array, resistance: Array, load_angle: Array, phase: Array
) -> tuple[Array, Array, Array]:
    """Returns a phase's load and fault phasors in amperes at the near end, and the fault loop's X/R.

    `location` is the distance to the fault as a fraction of the line. An earth fault is on phase 0, and a
    phase-to-phase fault on phases 1 and 2.
    """
    near = [source + location * line for source, line in zip(NEAR_SOURCE, LINE, strict=True)]
    far = [source + (1 - location) * line for source, line in zip(FAR_SOURCE, LINE, strict=True)]
    near_fraction, zero_near_fraction = (
        beyond / (before + beyond) for before, beyond in zip(near, far, strict=True)
    )
    load = PHASE_VOLTS * (1 - np.exp(-1j * load_angle)) / (near[0] + far[0])
    z1, z0 = near[0] * near_fraction + resistance, near[1] * zero_near_fraction + resistance
    types = [fault_type == index for index in range(4)]
    loop = np.select(types, [2 * z1 + z0, 2 * z1, z1 + z1 * z0 / (z1 + z0), z1])
    positive = (PHASE_VOLTS - load * near[0]) / loop
    negative = positive * np.select(types, [1, -1, -z0 / (z1 + z0), 0])
    zero = positive * np.select(types, [1, 0, -z1 / (z1 + z0), 0])
    rotation = PHASE_ROTATION**phase
    fault_component = near_fraction * (positive / rotation + negative * rotation) + zero_near_fraction * zero
    return load / rotation, load / rotation + fault_component, loop.imag / loop.real


def build_line_fault(builder: WaveformBuilder) -> Floats:
    sampler = builder.sampler
    fault_type = sampler.sample_choice(TO_EARTH, TWO_PHASE, TWO_PHASE_TO_EARTH, THREE_PHASE)
    faulted_phase = np.where(fault_type == TO_EARTH, 0, sampler.sample_choice(1, 2))
    phase = np.where(sampler.sample_bernoulli(0.85), faulted_phase, sampler.sample_choice(0, 1, 2))
    load, fault, x_over_r = solve_near_end_currents(
        fault_type,
        sampler.sample_uniform(0.1, 0.97) ** 2,
        sampler.sample_log_uniform(0.01, 20),
        sampler.sample_uniform(-0.4, 0.4),
        phase,
    )
    angle = builder.times + sampler.sample_angle()

    def to_waveform(phasor: Array) -> Floats:
        amplitude, shift = np.abs(phasor) / RATED_AMPERES, np.angle(phasor)
        result: Floats = amplitude.astype(np.float32) * np.sin(angle + shift.astype(np.float32))
        return result

    return builder.switch_current(
        to_waveform(load), to_waveform(fault), builder.sample_onset(), x_over_r.astype(np.float32)
    )
