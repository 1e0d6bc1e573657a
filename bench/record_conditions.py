"""Detection and false alarm rates of `classify` off nominal frequency, and on residual channels."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ctgen.api.classify import classify
from ctgen.formats.records import Channel, write_comtrade
from ctgen.tasks.ct.events import RATED_COUNTS, Events
from ctgen.trainer.simulation.simulator import simulate_events

EVENT_COUNT, SEED = 450, 909
FREQUENCIES = (40, 45, 50, 57, 63, 70)
RESIDUAL_GAINS = (1, -1, 1 / 3, -12)


def classify_records(records: Iterable[Iterable[np.ndarray]], rate: float) -> list:
    """Classifies records of unnamed channels in ADC counts, each declared as 50 Hz."""
    with tempfile.TemporaryDirectory() as directory:
        for index, currents in enumerate(records):
            channels = [
                Channel(1, "", "A", values * (5 / RATED_COUNTS), 1200, 5, False) for values in currents
            ]
            write_comtrade(Path(directory, f"{index:05}"), channels, rate, 50, "")
        return [record.channels for record in classify(directory, keep_samples=False).records]


def print_frequency_rates(events: Events) -> None:
    saturated = np.nanmax(events.error, axis=1) >= 0.15
    for frequency in FREQUENCIES:
        results = classify_records(events.samples[:, None], frequency * events.samples_per_cycle)
        flagged = np.array([bool(channels[0].spans) for channels in results])
        print(
            f"{frequency} Hz: flags {flagged[saturated].sum()} of {saturated.sum()} saturated events "
            f"and {flagged[events.healthy].sum()} of {events.healthy.sum()} healthy ones"
        )


def print_residual_rates(events: Events) -> None:
    healthy = events.samples[events.healthy].astype(float)
    triples = healthy[: len(healthy) // 3 * 3].reshape(-1, 3, healthy.shape[1])
    rng = np.random.default_rng(SEED)
    for gain in RESIDUAL_GAINS:
        records = [[*phases, gain * rng.normal(phases.sum(axis=0), 2)] for phases in triples]
        results = classify_records(records, 50 * events.samples_per_cycle)
        flags = np.array([[bool(channel.spans) for channel in channels] for channels in results])
        derived = np.array([[bool(channel.derived_from) for channel in channels] for channels in results])
        print(
            f"{gain:.2g} x the sum of three healthy events, {len(results)} records: "
            f"{derived[:, 3].sum()} derived, "
            f"{(flags[:, 3] & ~flags[:, :3].any(axis=1)).sum()} flagged without a flagged phase, "
            f"{derived[:, :3].sum()} phases mistaken for a sum"
        )


if __name__ == "__main__":
    simulated = simulate_events(EVENT_COUNT, SEED)
    print_frequency_rates(simulated)
    print_residual_rates(simulated)
