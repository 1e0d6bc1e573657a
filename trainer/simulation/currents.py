"""The primary current of each kind of event, in multiples of the CT's rated peak."""

from collections.abc import Callable

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.trainer.simulation.line import build_line_fault
from ctgen.trainer.simulation.waveforms import CYCLE, WaveformBuilder


def _build_faulted_load(builder: WaveformBuilder, start: Floats) -> Floats:
    sampler, level = builder.sampler, builder.sample_fault_level()
    ringing = builder.build_ringing(
        start, level * sampler.sample_log_uniform(0.005, 0.08) * sampler.sample_bernoulli(0.4)
    )
    return builder.apply_fault(builder.build_load(), start, level) + ringing


def build_fault(builder: WaveformBuilder) -> Floats:
    return _build_faulted_load(builder, builder.sample_onset())


def build_breaker_opening(builder: WaveformBuilder) -> Floats:
    start = builder.sample_onset()
    current = np.where(
        builder.sampler.sample_bernoulli(0.85),
        _build_faulted_load(builder, start),
        builder.build_sine(builder.sampler.sample_log_uniform(0.3, 8)),
    )
    return builder.clear_fault(current, builder.sample_later_time(start, 0.7, 6))[0]


def build_reclosing(builder: WaveformBuilder) -> Floats:
    """The dead time is shortened to a few cycles, so the second fault starts with the first one's flux."""
    sampler, start, level = builder.sampler, builder.sample_onset(), builder.sample_fault_level()
    current, end = builder.clear_fault(
        builder.apply_fault(builder.build_load(), start, level), builder.sample_later_time(start, 1, 3)
    )
    reclose_time = builder.sample_later_time(end, 1, 3.5)
    is_permanent = sampler.sample_bernoulli(0.7)
    fault_level, load_level = level * sampler.sample_uniform(0.7, 1.1), sampler.sample_log_uniform(0.2, 2)
    current = builder.apply_fault(current, reclose_time, np.where(is_permanent, fault_level, load_level))
    return current + builder.build_ringing(reclose_time, sampler.sample_log_uniform(0.03, 1.5))


def build_evolving_fault(builder: WaveformBuilder) -> Floats:
    """The amplitude and angle change as other phases become involved and other breakers open."""
    sampler, start, level = builder.sampler, builder.sample_onset(), builder.sample_fault_level()
    angle, x_over_r = sampler.sample_angle(), sampler.sample_log_uniform(*builder.fault_ranges.x_over_r)
    current = builder.build_load()
    for probability in (1.0, 1.0, 0.5):
        changed = builder.switch_current(current, level * np.sin(builder.times + angle), start, x_over_r)
        changed += builder.build_ringing(
            start, level * sampler.sample_log_uniform(0.005, 0.08) * sampler.sample_bernoulli(0.3)
        )
        current = np.where(sampler.sample_bernoulli(probability), changed, current)
        start, angle = builder.sample_later_time(start, 0.15, 4), angle + sampler.sample_uniform(-1.1, 1.1)
        level = np.minimum(level * sampler.sample_log_uniform(0.35, 3.5), builder.fault_ranges.fault_level[1])
    return current


def build_line_ringing(builder: WaveformBuilder) -> Floats:
    """A fault on a long line or cable, or its energization."""
    sampler, start = builder.sampler, builder.sample_onset()
    energizing = sampler.sample_bernoulli(0.35)
    level = np.where(energizing, sampler.sample_log_uniform(0.2, 4), builder.sample_fault_level())
    amplitude = level * np.where(
        energizing, sampler.sample_log_uniform(0.3, 3), sampler.sample_log_uniform(0.04, 0.35)
    )
    return builder.apply_fault(builder.build_load(), start, level) + builder.build_ringing(start, amplitude)


def build_inrush(builder: WaveformBuilder) -> Floats:
    """A transformer's limbs saturate in turn; a delta winding mixes their currents."""
    sampler, start, angle = builder.sampler, builder.sample_onset(), builder.sampler.sample_angle()
    decay = builder.compute_decay(start, CYCLE * sampler.sample_log_uniform(4, 100))
    rounding = sampler.sample_log_uniform(0.01, 0.12)
    knee, since = sampler.sample_uniform(1.1, 1.35), builder.compute_elapsed(start)

    def compute_limb_current(shift: float) -> Floats:
        offset = np.cos(angle + shift) + sampler.sample_uniform(-0.7, 0.7)
        flux = offset * decay - np.cos(since + angle + shift)
        excess = np.abs(flux) - knee
        corner = rounding * np.log1p(np.exp(-np.minimum(np.abs(excess) / rounding, 30)))
        magnetizing: Floats = np.copysign(np.maximum(excess, 0) + corner, flux)
        return magnetizing

    mixed = sampler.sample_bernoulli(0.6)
    current = compute_limb_current(0) - mixed * (
        sampler.sample_uniform(0, 1) * compute_limb_current(CYCLE / 3)
        + sampler.sample_uniform(0, 0.5) * compute_limb_current(-CYCLE / 3)
    )
    peak = np.maximum(np.abs(current).max(axis=1, keepdims=True), 0.3)
    current *= sampler.sample_log_uniform(0.7, 14) / peak
    current += builder.build_load() * sampler.sample_bernoulli(0.3)
    return builder.switch_current(np.zeros_like(current), current, start, sampler.sample_log_uniform(0.1, 1))


def build_motor_start(builder: WaveformBuilder) -> Floats:
    sampler, start = builder.sampler, builder.sample_onset()
    level, run_up_time = sampler.sample_uniform(2, 9), builder.sample_later_time(start, 3, 25)
    run_up = np.tanh((builder.times - run_up_time) / (CYCLE * sampler.sample_uniform(0.7, 3)))
    amplitude = level * (0.15 + 0.85 * (0.5 - 0.5 * run_up))
    rotor = level * sampler.sample_uniform(0, 0.2)
    rotor = rotor * builder.compute_decay(start, CYCLE * sampler.sample_log_uniform(2, 10))
    current = builder.build_sine(amplitude)
    current += rotor * np.sin(sampler.sample_uniform(0.05, 0.9) * builder.compute_elapsed(start))
    load = builder.build_load() * sampler.sample_bernoulli(0.3)
    return builder.switch_current(load, current, start, sampler.sample_log_uniform(2, 20))


def build_power_swing(builder: WaveformBuilder) -> Floats:
    """Two sources slip past each other, and switching may disturb them."""
    sampler = builder.sampler
    amplitude = sampler.sample_log_uniform(0.5, 10)
    slip = sampler.sample_log_uniform(0.004, 0.15) * sampler.sample_choice(-1, 1)
    current: Floats = builder.build_sine(amplitude) + amplitude * sampler.sample_uniform(0.4, 1) * np.sin(
        (1 + slip) * builder.times + sampler.sample_angle()
    )
    start = builder.sample_later_time(builder.sample_onset(), 0, 6)
    step = amplitude * sampler.sample_log_uniform(0.05, 0.7) * sampler.sample_bernoulli(0.6)
    current = builder.switch_current(
        current, current + builder.build_sine(step), start, sampler.sample_log_uniform(1, 20)
    )
    return current + builder.build_ringing(start, step * sampler.sample_uniform(0, 0.8))


def build_distorted_load(builder: WaveformBuilder) -> Floats:
    """Harmonics, rectifiers and arcs, with steps and switching transients."""
    sampler = builder.sampler
    phase = np.sin(builder.times + sampler.sample_angle())
    gap = sampler.sample_uniform(0.3, 0.85)
    six_pulse = 0.5 * (np.tanh((phase - 0.5) * 12) + np.tanh((phase + 0.5) * 12))
    capacitive = np.copysign(np.maximum(np.abs(phase) - gap, 0), phase) / (1 - gap)
    rectifier = np.where(sampler.sample_bernoulli(0.5), six_pulse, capacitive)
    shape = phase + sampler.sample_uniform(0, 1) * sampler.sample_bernoulli(0.4) * (rectifier - phase)
    shape += builder.build_harmonics(sampler.sample_log_uniform(0.03, 0.4), (2, 3, 4, 5, 7, 9, 11, 13))
    shape *= 1 + sampler.sample_log_uniform(0.01, 0.2) * np.sin(
        sampler.sample_log_uniform(0.03, 0.5) * builder.times + sampler.sample_angle()
    )
    # Up to several times rated, since a record's rating is often assumed.
    amplitude = sampler.sample_log_uniform(0.1, 4)
    start = builder.sample_later_time(builder.sample_onset(), 0, 6)
    stepped = amplitude * np.where(sampler.sample_bernoulli(0.6), sampler.sample_log_uniform(0.4, 2), 1)
    current = builder.switch_current(
        amplitude * shape, stepped * shape, start, sampler.sample_log_uniform(0.1, 5)
    )
    return current + builder.build_ringing(
        start, amplitude * sampler.sample_log_uniform(0.05, 1) * sampler.sample_bernoulli(0.5)
    )


def build_load_switching(builder: WaveformBuilder) -> Floats:
    """Load steps, and the current of the healthy phases during a fault."""
    sampler, start = builder.sampler, builder.sample_onset()
    amplitude = sampler.sample_log_uniform(0.15, 4)
    current = steady = builder.build_sine(amplitude)
    for _ in range(2):
        change = amplitude * sampler.sample_log_uniform(0.1, 2)
        stays_on = sampler.sample_bernoulli(0.85) | (amplitude > 1.5)
        x_over_r = np.where(
            stays_on, sampler.sample_log_uniform(0.1, 20), sampler.sample_log_uniform(0.02, 1)
        )
        current = builder.switch_current(
            current, (steady + builder.build_sine(change)) * stays_on, start, x_over_r
        )
        current += builder.build_ringing(
            start, change * sampler.sample_log_uniform(0.03, 0.7) * sampler.sample_bernoulli(0.6)
        )
        start = builder.sample_later_time(start, 1, 5)
    return current


def build_dead_channel(builder: WaveformBuilder) -> Floats:
    """No load: only noise, induced current and the spikes of an intermittent earth fault."""
    sampler = builder.sampler
    amplitude = sampler.sample_log_uniform(0.003, 1) * sampler.sample_bernoulli(0.8)
    current = builder.build_sine(amplitude * sampler.sample_uniform(0, 1))
    current += amplitude * sampler.sample_uniform(0, 1) * sampler.sample_noise(builder.times.shape[1])
    for _ in range(4):
        start = CYCLE * sampler.sample_uniform(0, 11)
        spike = amplitude * sampler.sample_uniform(-3, 3) * sampler.sample_bernoulli(0.4)
        decay = builder.compute_decay(start, sampler.sample_log_uniform(0.05, 0.5))
        current += spike * (builder.times > start) * decay
    return current


# Each kind's builder, and its fraction of the wide mix.
KINDS: dict[str, tuple[Callable[[WaveformBuilder], Floats], float]] = {
    "line-fault": (build_line_fault, 0.08),
    "fault": (build_fault, 0.20),
    "breaker-opening": (build_breaker_opening, 0.13),
    "reclosing": (build_reclosing, 0.08),
    "evolving-fault": (build_evolving_fault, 0.10),
    "line-ringing": (build_line_ringing, 0.08),
    "inrush": (build_inrush, 0.09),
    "motor-start": (build_motor_start, 0.05),
    "power-swing": (build_power_swing, 0.05),
    "distorted-load": (build_distorted_load, 0.06),
    "load-switching": (build_load_switching, 0.05),
    "dead-channel": (build_dead_channel, 0.03),
}
