import pytest

from ctgen.trainer.simulation.simulator import simulate_events


@pytest.fixture(scope="session")
def events():
    return simulate_events(600, seed=3)
