"""Flags and compensation end within 1.25 cycles of the current falling to the noise floor."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ctgen.api.load import load
from ctgen.codegen.execution.host import load_host_runner
from ctgen.common.errors import InputError
from ctgen.ir.operators.dense import Dense
from ctgen.model.model import Model, quantize_model
from ctgen.tasks.ct.events import RATED_PEAK, to_counts
from ctgen.tasks.ct.front_end import EVIDENCE, MISSING, FrontEnd
from ctgen.tasks.ct.task import CtTask
from ctgen.trainer.ct.config import DEFAULT, PAPER, SMALL
from ctgen.trainer.simulation.cores import ExcitationCurve, Psrc, solve_secondary_current
from tests.tasks.scripted_network import build_scripted_graph

EVENT_COUNT = 60


def generate_interruptions(task, rng):
    """Faults of 1.5 to 40 times rated, cut at any angle. Returns the samples and the cycles since the cut."""
    cycles = np.arange(12 * task.samples_per_cycle) / task.samples_per_cycle
    level, angle, cut, offset, tail = rng.uniform(0, 1, (5, EVENT_COUNT, 1))
    level, elapsed = 1.5 * (40 / 1.5) ** level, cycles - (2 + cut)
    fault = np.clip(task.rated_peak * level * np.sin(2 * np.pi * (cycles + angle)), -32767, 32767)
    subsidence = (
        0.01 * (2 * tail - 1) * np.abs(fault).max(axis=1, keepdims=True) * np.exp(-np.abs(elapsed) / 20)
    )
    noise = task.rated_peak * (0.08 * (2 * offset - 1) + rng.uniform(-0.08, 0.08, elapsed.shape))
    return to_counts(np.where(elapsed < 0, fault, subsidence) + noise), elapsed


def assert_passed_through(results, samples, selected):
    assert selected.any()
    assert not results["saturation"][selected].any()
    assert not results["held"][selected].any()
    assert np.array_equal(results["compensated"][selected], samples[selected])


@pytest.fixture(scope="module", params=["ct", "ct-small"])
def builtin(request):
    return load(request.param)


@pytest.fixture(scope="module")
def run_builtin(builtin):
    return load_host_runner(builtin).run


@pytest.mark.parametrize("config", [DEFAULT, SMALL, PAPER], ids=["default", "small", "paper"])
@pytest.mark.parametrize(
    ("samples_per_cycle", "rated_counts"), [(16, 10), (33, 10_000), (64, 200), (128, 37.5)]
)
def test_the_bound_holds_for_a_network_that_always_flags(config, samples_per_cycle, rated_counts):
    task = config.create_task(samples_per_cycle).with_rated_counts(rated_counts)[0]
    samples, elapsed = generate_interruptions(task, np.random.default_rng(samples_per_cycle))
    outputs = np.full(task.output_count, 32767, np.int16)
    outputs[0] = -32768
    results = task.run(samples, build_scripted_graph(task, outputs))
    assert results["saturation"][(elapsed > 0) & (elapsed < 0.6)].all()
    assert_passed_through(results, samples, elapsed >= 1.25)


@pytest.mark.parametrize(
    "task",
    [
        DEFAULT.create_task(80).with_rated_counts(10)[0],
        SMALL.create_task(16).with_rated_counts(10_000)[0],
        PAPER.create_task(32),
    ],
    ids=["default", "small", "paper"],
)
def test_the_bound_holds_in_c_for_random_weights(task):
    rng = np.random.default_rng(1)
    samples, elapsed = generate_interruptions(task, rng)
    bias = 20.0 * (np.arange(task.output_count) > 0)
    layer = Dense(rng.normal(0, 10, (task.output_count, task.feature_count)), bias, "linear")
    model = Model.from_layers("random", task, [layer], calibration=samples, vectors=samples)
    results = load_host_runner(model).run(samples)
    assert results["held"][elapsed > 0].any()
    assert_passed_through(results, samples, elapsed >= 1.25)
    assert np.array_equal(results, quantize_model(model).run(samples))


def test_the_timeout_is_exact_and_a_reclosure_needs_new_evidence():
    task = CtTask(FrontEnd((0, 1)))
    samples = np.full((1, 600), 3000, np.int16)
    samples[0, 200:300] = 57
    outputs = np.zeros((600, task.output_count), np.int16)
    outputs[:, 2], outputs[:, MISSING], outputs[[199, 400], EVIDENCE] = 1000, 512, 1
    results = task.run(samples, build_scripted_graph(task, outputs))[0]
    assert np.flatnonzero(results["held"]).tolist() == [*range(199, 275), *range(400, 600)]


def test_a_healthy_reclosure_after_a_fuse_has_the_usual_false_alarm_rate(run_builtin):
    rng = np.random.default_rng(2)
    cycles = np.arange(14 * 64) / 64
    level, duration, dead_time, angle, load_level = rng.uniform(0, 1, (5, 500, 1))
    pulse = (5 + 35 * level) * np.interp((cycles - 2) / (0.1 + 0.4 * duration), [0, 0.5, 1], [0, 1, 0])
    elapsed = cycles - (4 + 4 * dead_time)
    reclosed = 20**load_level * (
        np.sin(2 * np.pi * (elapsed + angle)) - np.sin(2 * np.pi * angle) * np.exp(-np.abs(elapsed))
    )
    samples = to_counts(RATED_PEAK * (pulse + reclosed * (elapsed > 0) + rng.normal(0, 0.005, pulse.shape)))
    results = run_builtin(samples)
    assert_passed_through(results, samples, (cycles > 3.75) & (elapsed < 0))
    assert results["held"][:, cycles > 3.75].any(axis=1).mean() <= 0.006


def test_deep_saturation_under_a_full_offset_keeps_its_flag(builtin, run_builtin):
    rng = np.random.default_rng(3)
    level, x_over_r, knee_ratio, remanence, slope = (
        rng.uniform((10, 30, 0.1, 0, 15), (40, 150, 0.5, 0.8, 30), (EVENT_COUNT, 5)).astype(np.float32).T
    )
    angle = 2 * np.pi * np.maximum(np.arange(8 * 256) / 256 - 2, 0)
    primary = (level[:, None] * (np.exp(-angle / x_over_r[:, None]) - np.cos(angle))).astype(np.float32)
    ones, resistance = np.ones_like(level), 1 / (knee_ratio * level)
    core = Psrc(ExcitationCurve(2 * ones, slope, 0.004 * ones, 1e-4 * ones), remanence)
    secondary = solve_secondary_current(
        primary, core, resistance, 0.01 * resistance, remanence, 2 * np.pi / 256
    )
    samples = to_counts(RATED_PEAK * secondary[:, ::4])
    assert (np.abs(samples[:, 160:224]) < 0.2 * RATED_PEAK).mean(axis=1).max() > 0.7
    held = run_builtin(samples)["held"]
    assert held[:, 3 * 64 :].all(axis=1).mean() > 0.8
    unbounded = replace(builtin.task, noise_floor=None).run(samples, quantize_model(builtin).graph)
    assert np.array_equal(held, unbounded["held"])


def test_the_fuse_record_is_not_flagged_after_91_ms(run_builtin, shared):
    path = shared / "failing/records/fuse_interruption.csv"
    seconds, amperes = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    samples = to_counts(amperes[None] * RATED_PEAK / np.sqrt(2))
    assert_passed_through(run_builtin(samples), samples, seconds[None] > 0.091)


def test_a_format_1_model_gets_the_bound():
    model = load(Path(__file__).parents[2] / "model/format1/ct.ctgen")
    assert model.task.noise_floor == CtTask(model.task.front_end).noise_floor is not None


def test_no_noise_floor_leaves_the_flags_to_the_network():
    task = CtTask(FrontEnd((0,), peak_scaled=False), noise_floor=None)
    results = task.run(np.zeros((1, 300), np.int16), build_scripted_graph(task, [0, 0, 1]))
    assert results["saturation"][0, 63:].all()


@pytest.mark.parametrize("noise_floor", [0, -1, 1.3, float("nan")])
def test_an_out_of_range_noise_floor_is_refused(noise_floor):
    with pytest.raises(InputError, match="noise_floor"):
        CtTask(FrontEnd((0, 1)), noise_floor=noise_floor)
