"""Detection and false alarm rates of `classify` on simulated events, with and without their CT ratio."""

import tempfile
from pathlib import Path

import numpy as np

from ctgen.api.classify import classify
from ctgen.formats.records import Channel, write_comtrade
from ctgen.tasks.ct.events import RATED_COUNTS
from ctgen.trainer.simulation.simulator import simulate_events

EVENT_COUNT, SEED, PRIMARY = 1500, 808, 1200


def main() -> None:
    events = simulate_events(EVENT_COUNT, SEED)
    saturated = np.nanmax(events.error, axis=1) >= 0.15
    for title, ratio in (("with the ratio", (PRIMARY, 5, True)), ("with none", (1, 1, True))):
        with tempfile.TemporaryDirectory() as directory:
            for number, adc_counts in enumerate(events.samples):
                channel = Channel(1, "I", "A", adc_counts * (PRIMARY / RATED_COUNTS), *ratio)
                write_comtrade(
                    Path(directory, f"{number:05}"), [channel], 60 * events.samples_per_cycle, 60, ""
                )
            records = classify(directory, keep_samples=False).records
        flagged = np.array([bool(record.channels[0].spans) for record in records])
        print(
            f"{title}: flags {flagged[saturated].mean():.1%} of {saturated.sum()} saturated events "
            f"and {flagged[events.healthy].mean():.1%} of {events.healthy.sum()} healthy ones"
        )
        for kind in np.unique(events.kind):
            detections, false_alarms = (
                flagged[mask & (events.kind == kind)] for mask in (saturated, events.healthy)
            )
            print(
                f"  {kind:<16}{detections.sum():>5} of {len(detections):<5}"
                f"{false_alarms.sum():>5} of {len(false_alarms)}"
            )


if __name__ == "__main__":
    main()
