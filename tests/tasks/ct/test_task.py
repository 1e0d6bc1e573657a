import subprocess
from dataclasses import replace

import numpy as np
import pytest

from ctgen.api.load import load
from ctgen.codegen.execution.host import load_host_runner
from ctgen.codegen.render import render_firmware
from ctgen.common.errors import InputError
from ctgen.ir.operators.dense import Dense
from ctgen.model.model import Model, quantize_model
from ctgen.tasks.ct.front_end import EVIDENCE, MISSING, FrontEnd, compute_gain, compute_log_level
from ctgen.tasks.ct.task import CLIPPED, FILLING, VALID, CtTask
from ctgen.trainer.ct.config import DEFAULT, PAPER, SMALL
from tests.support import create_plan
from tests.tasks.scripted_network import build_scripted_graph

TASK = CtTask(FrontEnd((0, 1)))


def run_scripted(heavy, evidence, current=3000, sample_count=900):
    """The results for a network that outputs heavy, and positive evidence, at the given indices."""
    outputs = np.zeros((sample_count, TASK.output_count), np.int16)
    outputs[:, 0], outputs[:, MISSING], outputs[:, EVIDENCE] = 1000, 512, -1000
    outputs[heavy, 2], outputs[evidence, EVIDENCE] = 2000, 1
    return TASK.run(np.full((1, sample_count), current, np.int16), build_scripted_graph(TASK, outputs))[0]


def test_the_gain_is_within_a_percent_for_every_peak():
    peaks = np.arange(14, 32769)
    assert np.abs(compute_gain(compute_log_level(peaks)) * peaks / 2**24 - 1).max() < 0.01


def test_a_flag_needs_evidence_in_the_last_eight_cycles():
    results = run_scripted(heavy=slice(None), evidence=[10, 100])
    assert np.flatnonzero(results["saturation"]).tolist() == list(range(100, 613))
    assert set(results["compensated"][results["saturation"] == 0]) == {3000}
    assert set(results["compensated"][100:613]) == {4500}
    assert results["confidence"][700] / 32767 == pytest.approx(1 / (1 + np.exp(-1000 / 256)), abs=0.002)


def test_load_current_raises_no_flag_for_any_network_output():
    assert not run_scripted(slice(None), slice(None), current=TASK.pickup_counts)["saturation"].any()
    assert run_scripted(slice(None), slice(None), current=TASK.pickup_counts + 1)["saturation"][63:].all()


def test_held_bridges_pulses_and_then_drops_out():
    held = run_scripted(heavy=[100, 164], evidence=[100])["held"]
    assert np.flatnonzero(held).tolist() == list(range(100, 164 + 97))


def test_filling_and_clipping_are_reported():
    results = run_scripted(slice(None), slice(None), current=-32768, sample_count=70)
    assert results["status"].tolist() == [FILLING] * 63 + [CLIPPED] * 7
    assert set(results["compensated"][:63]) == {-32768}
    assert run_scripted([], [], current=32766)["status"][-1] == VALID


@pytest.mark.parametrize("counts", [0, -200, 1e6, float("nan")])
def test_out_of_range_rated_counts_are_refused(counts):
    with pytest.raises(InputError, match="rated current"):
        TASK.with_rated_counts(counts)


@pytest.mark.parametrize(
    "task",
    [
        DEFAULT.create_task(80).with_rated_counts(10)[0],
        SMALL.create_task(16).with_rated_counts(10_000)[0],
        PAPER.create_task(64),
        TASK,
        replace(SMALL.create_task(64), noise_floor=None),
    ],
    ids=["80 per cycle", "16 per cycle", "paper", "no feedback", "no noise floor"],
)
def test_the_c_equals_python_with_large_random_weights(task):
    rng = np.random.default_rng(0)
    inputs = task.generate_stress_inputs(rng)
    layer = Dense(
        rng.normal(0, 30, (task.output_count, task.feature_count)), np.zeros(task.output_count), "linear"
    )
    model = Model.from_layers("random", task, [layer], calibration=inputs, vectors=inputs)
    expected, actual = quantize_model(model).run(inputs), load_host_runner(model).run(inputs)
    assert len(set(expected["saturation"].ravel())) == 3
    for field in expected.dtype.names:
        assert np.array_equal(expected[field], actual[field]), field


@pytest.fixture
def run_firmware(tool, tmp_path):
    """Runs `ct-small` with a drop-out time and a full scale of 500; returns saturation, held and status."""
    files = render_firmware(create_plan(load("ct-small"), "portable", name="ct"))
    files["main.c"] = """#include <stdio.h>
        #include "ct.h"
        int main(void) {
            ct_state_t state; ct_result_t result; short sample; unsigned short drop_out;
            if (scanf("%hu", &drop_out) != 1) return 1;
            ct_init(&state); ct_set_drop_out(&state, drop_out); ct_set_full_scale(&state, 500);
            while (scanf("%hd", &sample) == 1) {
                ct_step(&state, &sample, &result);
                printf("%d %d %d\\n", result.saturation, result.held, result.status);
            }
        }"""
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    subprocess.run([tool("gcc"), "-o", "main", *tmp_path.glob("*.c")], cwd=tmp_path, check=True)

    def run_samples(samples, drop_out_samples):
        stdin = " ".join(map(str, [drop_out_samples, *samples]))
        stdout = subprocess.check_output(tmp_path / "main", input=stdin, text=True)
        return np.loadtxt(stdout.splitlines(), int, unpack=True)

    return run_samples


def test_the_firmware_sets_drop_out_and_full_scale(run_firmware):
    model = load("ct-small")
    samples = model.vectors[(model.labels == 2).sum(axis=1).argmax()]
    saturation, held, status = run_firmware(samples, 2)
    assert saturation.any()
    assert np.array_equal(held, np.convolve(saturation, np.ones(3))[:-2] > 0)
    assert np.array_equal(status[63:] == CLIPPED, np.abs(samples[63:].astype(int)) >= 500)


def test_the_noise_floor_overrides_the_longest_drop_out(run_firmware):
    angle = 2 * np.pi * np.arange(400) / 64
    collapsing = (4000 * np.sin(angle) * (angle % np.pi < 1.8)).astype(int)
    saturation, held, _ = run_firmware(np.append(collapsing, np.zeros(200, int)), 65535)
    assert held[np.flatnonzero(saturation)[0] : len(collapsing)].all()
    assert not held[len(collapsing) + 75 :].any()
