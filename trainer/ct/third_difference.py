"""The classical baseline: Kang's third difference, which spikes at the start and end of saturation."""

from dataclasses import dataclass, replace

import numpy as np

from ctgen.common.arrays import Array, Ints
from ctgen.tasks.ct.events import RATED_PEAK, Events
from ctgen.tasks.ct.saturation import HEAVY, LIGHT, NONE, compute_trailing_peak

MAX_TUNING_EVENTS = 1000
PARAMETER_GRID = {
    "threshold": (0.002, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32),
    "spacing": (1, 2, 3, 4),
    "floor": (0.02, 0.1, 0.3, 1.0),
    "blanking_time": (0.05, 0.1, 0.2, 0.5),
    "heavy_after": (0.0, 0.03, 0.06, 0.1, 0.2),
    "max_duration": (0.2, 0.35, 0.5),
}


@dataclass(frozen=True)
class ThirdDifference:
    """Saturation starts at a spike that drives a large current toward zero. It ends at a later spike of the
    same sign, at a zero crossing, or after `max_duration`. Times are in cycles."""

    threshold: float = 0.02
    """A fraction of the last cycle's peak."""
    floor: float = 0.1
    """A fraction of the rated peak, added to the threshold as a noise margin."""
    spacing: int = 2
    """Samples between the four that are differenced."""
    blanking_time: float = 0.2
    """Spikes are ignored for this long after a start."""
    heavy_after: float = 0.06
    max_duration: float = 0.5

    def classify_samples(self, samples: Array, samples_per_cycle: int) -> Ints:
        """Classifies `samples`, in counts and of shape (events, samples)."""
        current, gap = samples.astype(np.float32), self.spacing
        third = padded = np.pad(current, ((0, 0), (3 * gap, 0)), "edge")
        for _ in range(3):
            third = third[:, gap:] - third[:, :-gap]
        peak = compute_trailing_peak(current, samples_per_cycle)
        spikes = np.sign(third) * (np.abs(third) > self.threshold * peak + self.floor * RATED_PEAK)
        # A fault's inception spikes too, but from a small current.
        before = -spikes * padded[:, : -3 * gap]
        starts = (spikes * current < 0) & (before > np.maximum(0.2 * peak, 1.5 * RATED_PEAK))
        spikes, starts = np.ascontiguousarray(spikes.T), np.ascontiguousarray(starts.T)
        signs = np.ascontiguousarray(np.sign(current).T)
        ages, polarity = np.zeros(spikes.shape, np.int16), np.zeros(len(current), np.float32)
        for time in range(samples_per_cycle - 1, len(spikes)):
            age = ages[time - 1]
            ended = (spikes[time] == -polarity) & (age > self.blanking_time * samples_per_cycle)
            ended |= (signs[time] == -polarity) | (age > self.max_duration * samples_per_cycle)
            polarity = np.where(age == 0, signs[time], polarity)
            ages[time] = np.where(age == 0, starts[time], (age + 1) * ~ended)
        heavy = self.heavy_after * samples_per_cycle < ages.T
        return np.select([heavy, ages.T > 0], [HEAVY, LIGHT], NONE).astype(np.int8)


def tune_parameters(events: Events) -> ThirdDifference:
    """Maximizes accuracy by coordinate search; the textbook threshold is far below realistic noise."""
    events = events[:MAX_TUNING_EVENTS]
    labels, best = events.labels, ThirdDifference()
    for name in [*PARAMETER_GRID] * 2:
        best = max(
            (replace(best, **{name: value}) for value in PARAMETER_GRID[name]),  # type: ignore[arg-type]
            key=lambda candidate: np.count_nonzero(
                candidate.classify_samples(events.samples, events.samples_per_cycle) == labels
            ),
        )
    return best
