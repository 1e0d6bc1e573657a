"""Requirements on the built-in detectors, tested through their generated C."""

import numpy as np
import pytest

from bench.ct_field import score_field
from ctgen.api.load import load
from ctgen.codegen.execution.host import load_host_runner
from ctgen.tasks.ct.events import RATED_PEAK, to_counts
from ctgen.trainer.ct.scoring import score_detector
from ctgen.trainer.simulation.simulator import Simulation, simulate_events

CYCLE_COUNT = 300


@pytest.fixture(scope="module", params=["ct", "ct-small"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def run_detector(name):
    return load_host_runner(load(name)).run


def generate_steady_currents(event_count):
    """Five seconds of sines from 0 to 40 times rated, off frequency and with noise, offset and harmonics."""
    rng = np.random.default_rng(0)
    amplitude, frequency_error, phase, fifth_harmonic, offset = rng.uniform(-1, 1, (5, event_count, 1))
    angle = 2 * np.pi * (np.arange(64 * CYCLE_COUNT) / 64 * (1 + 0.02 * frequency_error) + phase)
    current = 40 * amplitude**3 * (np.sin(angle) + 0.02 * fifth_harmonic * np.sin(5 * angle)) + 0.03 * offset
    return to_counts(RATED_PEAK * (current + rng.normal(0, 0.005, angle.shape)))


def test_steady_current_is_never_flagged(run_detector):
    assert not run_detector(generate_steady_currents(100))["saturation"].any()


def test_flags_end_on_steady_current_after_saturation(name, run_detector):
    model = load(name)
    saturated = model.vectors[(model.labels == 2).any(axis=1)]
    results = run_detector(np.hstack([saturated, generate_steady_currents(len(saturated))]))
    assert results["held"][:, : saturated.shape[1]].any(axis=1).mean() > 0.8
    assert not results["held"][:, saturated.shape[1] + 64 * 16 :].any()


def test_the_papers_faults_are_classified_and_compensated():
    events = simulate_events(200, 77, Simulation("paper"))
    results = load_host_runner(load("ct")).run(events.samples)
    scores = score_detector(events, results["saturation"], results["compensated"])
    assert scores.accuracy >= 0.98
    assert scores.residual < scores.uncompensated / 2


def test_field_records(name, shared):
    scores = score_field(name)
    assert len(scores.healthy_flags) == 30
    assert not any(scores.healthy_flags.values())
    assert all(scores.span_flags.values())
    assert scores.clean_fault_flags <= 5
    assert max(scores.error_ratios.values()) <= 0.5
