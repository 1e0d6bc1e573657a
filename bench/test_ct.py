"""The speed of simulating, training and running the CT detector."""

from dataclasses import replace

import pytest

from ctgen.api.load import load
from ctgen.codegen.execution.host import load_host_runner
from ctgen.model.model import quantize_model
from ctgen.trainer.ct.config import DEFAULT
from ctgen.trainer.ct.training import train_detector
from ctgen.trainer.simulation.simulator import simulate_events


@pytest.fixture(scope="module")
def events():
    return simulate_events(1000, seed=0)


@pytest.mark.parametrize("event_count", [64, 6000])
def test_simulate(benchmark, event_count):
    assert len(benchmark.pedantic(simulate_events, (event_count, 0), rounds=1)) == event_count


def test_train_1000_steps(benchmark, events):
    config = replace(DEFAULT, steps=1000, training=replace(DEFAULT.training, epochs=2))
    history = benchmark.pedantic(train_detector, (events, config, 0), rounds=1).history
    assert history.loss[-1] < history.loss[0]


@pytest.mark.parametrize(
    "build_runner", [quantize_model, load_host_runner], ids=["integer reference", "generated C"]
)
def test_run(benchmark, events, build_runner):
    assert benchmark.pedantic(build_runner(load("ct")).run, (events.samples,), rounds=2)["saturation"].any()
