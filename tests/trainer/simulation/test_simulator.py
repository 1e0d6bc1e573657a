import numpy as np
import pytest

from ctgen.common.errors import InputError
from ctgen.tasks.ct.events import RATED_PEAK
from ctgen.trainer.simulation import line
from ctgen.trainer.simulation.cores import CORES
from ctgen.trainer.simulation.currents import KINDS
from ctgen.trainer.simulation.simulator import Simulation, simulate_events


def test_the_wide_mix_has_every_kind_and_core(events):
    assert set(events.kind) == set(KINDS)
    assert set(events.core) == set(CORES)
    assert np.isfinite(events.true).all()
    assert np.isfinite(events.error).all()
    assert np.abs(events.true).max() > 50 * RATED_PEAK


@pytest.mark.parametrize("kind", ["fault", "breaker-opening", "reclosing", "inrush", "motor-start"])
def test_each_high_current_kind_has_healthy_and_saturated_events(events, kind):
    subset = events[events.kind == kind]
    assert subset.healthy.any()
    assert subset.saturated.any()


def test_events_start_unsaturated(events):
    assert np.quantile(events.error[:, :8], 0.99) < 0.05


def test_a_seed_gives_the_same_events_and_another_gives_others():
    paper = Simulation("paper", cores=("psrc",), samples_per_cycle=80)
    first, repeated, other = (simulate_events(4, seed, paper) for seed in (1, 1, 2))
    assert first.samples.shape == (4, 11 * 80)
    assert np.array_equal(first.samples, repeated.samples)
    assert not np.array_equal(first.samples, other.samples)


def test_line_faults_follow_symmetrical_components():
    def compute_amperes(fault_type, phase):
        return abs(line.solve_near_end_currents(*map(np.array, (fault_type, 0.5, 0.0, 0.0, phase)))[1])

    three_phase = line.PHASE_VOLTS / abs(line.NEAR_SOURCE[0] + line.LINE[0] / 2)
    assert compute_amperes(line.THREE_PHASE, 1) == pytest.approx(three_phase)
    assert compute_amperes(line.TWO_PHASE, 2) == pytest.approx(three_phase * np.sqrt(3) / 2)
    assert compute_amperes(line.TWO_PHASE, 0) == pytest.approx(0, abs=1e-6)
    assert compute_amperes(line.TO_EARTH, 1) < 0.05 * compute_amperes(line.TO_EARTH, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Simulation(kinds=("storm",)), "storm"),
        (lambda: simulate_events(0, 0), "1 or more"),
        (lambda: simulate_events(10**9, 0), "limit"),
        (lambda: simulate_events(1, -1), "seed"),
        (lambda: simulate_events(1, 0, Simulation(samples_per_cycle=8)), "16 to 256"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
