"""Batches of one-cycle sequences for truncated BPTT, with importance sampling of events."""

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.common.progress import Progress, ignore_progress
from ctgen.ir.operators.dense import Dense
from ctgen.tasks.ct.events import Events
from ctgen.tasks.ct.saturation import HEALTHY_ERROR
from ctgen.tasks.ct.task import BATCH_SAMPLE_COUNT, CtTask
from ctgen.trainer.ct.loss import TARGET_COLUMN_COUNT, compute_targets
from ctgen.trainer.gradients.bptt import UnrolledNetwork

REPEAT_PROBABILITY = 0.15
"""The probability that a healthy last cycle is repeated, which trains the memory's steady state."""
MAX_REPEATS = 24
STATE_CARRYOVER_PROBABILITY = 0.3
"""The probability that an event starts with the previous event's memory, which trains its decay."""
MIN_SAMPLING_RATE = 0.15
"""The sampling rate of an event with zero gradient, relative to the mean rate."""
QUEUE_LENGTH = 4096


class SequenceSet:
    """Each event's features and targets from its first full window on, in sequences of one cycle."""

    def __init__(self, events: Events, task: CtTask, progress: Progress = ignore_progress) -> None:
        first, length = task.filling_samples, task.samples_per_cycle
        self.sequence_counts = np.maximum(events.scored.sum(axis=1) // length, 1)
        self.starts = np.cumsum(self.sequence_counts) - self.sequence_counts
        total_count = self.sequence_counts.sum()
        self.features = np.empty((total_count, length, task.front_end.extracted_count), np.int16)
        self.targets = np.empty((total_count, TARGET_COLUMN_COUNT + 1, length), np.float16)
        """The loss's target columns, followed by the gain ratio."""
        self.ends_healthy = np.nanmax(events.error[:, -2 * length :], axis=1, initial=0) < HEALTHY_ERROR
        self.ends_healthy &= ~np.isnan(events.error[:, -1])
        max_count, chunk_size = int(self.sequence_counts.max()), max(1, BATCH_SAMPLE_COUNT // events.length)
        times = np.minimum(first + np.arange(max_count * length), events.length - 1)
        for start in range(0, len(events), chunk_size):
            chunk = events[start : start + chunk_size]
            features = task.extract_features(chunk.samples)
            used = np.arange(max_count) < self.sequence_counts[start : start + chunk_size, None]
            rows = slice(self.starts[start], self.starts[start] + used.sum())
            values = features.values[times].transpose(2, 0, 1)
            self.features[rows] = values.reshape(len(chunk), max_count, length, -1)[used]
            gain_ratios = (features.gain / np.roll(features.gain, 1, axis=0)).astype(np.float32).T
            columns = np.concatenate([compute_targets(chunk, features), gain_ratios[None]])
            columns = columns.take(times, axis=2).reshape(-1, len(chunk), max_count, length)
            self.targets[rows] = columns.transpose(1, 2, 0, 3)[used]
            progress("extracting features", start + len(chunk), len(events))


class SequenceBatch:
    """Feeds each column of an UnrolledNetwork with the consecutive sequences of one event after another.

    Events are sampled in proportion to their last gradient norm and weighted by the inverse, which keeps
    the gradient unbiased and lowers its variance.
    """

    def __init__(
        self, sequences: SequenceSet, unrolled: UnrolledNetwork, scaling: Dense, rng: np.random.Generator
    ):
        self._sequences, self._unrolled, self._scaling, self._rng = sequences, unrolled, scaling, rng
        self._gradient_norms = np.full(len(sequences.sequence_counts), np.nan)
        self._queue: list[tuple[int, float]] = []
        batch_size = unrolled.memory.shape[1]
        self._events, self._positions, self._ends = np.zeros((3, batch_size), np.int64)
        self._squared_norms = np.zeros(batch_size)
        self.weights = np.ones(batch_size, np.float32)
        for column in range(batch_size):
            self._start_event(column)
        # Staggered, so that every batch contains all phases of an event.
        self._positions = np.arange(batch_size) % sequences.sequence_counts[self._events]

    def load_inputs(self) -> Floats:
        """Writes the next sequences to the network, and returns their targets (columns, time x events)."""
        last = self._sequences.sequence_counts[self._events] - 1
        rows = self._sequences.starts[self._events] + np.minimum(self._positions, last)
        features = self._sequences.features[rows].astype(np.float32)
        np.matmul(self._scaling.weights, features.transpose(1, 2, 0), out=self._unrolled.features)
        self._unrolled.features += self._scaling.bias[:, None]
        targets = np.ascontiguousarray(self._sequences.targets[rows].transpose(1, 2, 0)).astype(np.float32)
        self._unrolled.gain_ratios[:] = targets[-1]
        return targets[:-1].reshape(TARGET_COLUMN_COUNT, -1)

    def advance_positions(self, norms: Floats) -> None:
        """`norms` holds the norm of each sequence's output gradient."""
        self._squared_norms += norms * norms
        self._positions += 1
        for column in np.flatnonzero(self._positions == self._ends):
            mean_square = self._squared_norms[column] / self._positions[column]
            self._gradient_norms[self._events[column]] = np.sqrt(mean_square)
            self._start_event(int(column))

    def _start_event(self, column: int) -> None:
        if not self._queue:
            self._sample_events()
        event, self.weights[column] = self._queue.pop()
        is_repeated = self._sequences.ends_healthy[event] and self._rng.random() < REPEAT_PROBABILITY
        repeats = self._rng.integers(MAX_REPEATS) if is_repeated else 0
        self._events[column], self._ends[column] = event, self._sequences.sequence_counts[event] + repeats
        self._positions[column], self._squared_norms[column] = 0, 0
        if self._rng.random() >= STATE_CARRYOVER_PROBABILITY:
            self._unrolled.memory[:, column] = 0

    def _sample_events(self) -> None:
        known_norms = self._gradient_norms[~np.isnan(self._gradient_norms)]
        mean = known_norms.mean() + 1e-9 if len(known_norms) else 1.0
        rates = np.nan_to_num(self._gradient_norms / mean, nan=1.0) + MIN_SAMPLING_RATE
        rates /= rates.mean()
        events = self._rng.choice(len(rates), min(QUEUE_LENGTH, len(rates)), p=rates / rates.sum())
        self._queue = list(zip(events.tolist(), (1 / rates[events]).tolist(), strict=True))
