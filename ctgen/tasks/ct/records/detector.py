"""The per-sample results of one channel: from the detector, or derived from other channels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctgen.common.arrays import Array, Bools, Floats
from ctgen.tasks.ct.records.rating import Rating
from ctgen.tasks.ct.records.results import UNCLASSIFIED, Samples, Span, Status
from ctgen.tasks.ct.runs import find_runs
from ctgen.tasks.ct.saturation import CLASS_NAMES, NONE
from ctgen.tasks.ct.task import FILLING, CtTask


@dataclass(frozen=True)
class Detector:
    task: CtTask
    run: Callable[[Array], Array]
    """Maps ADC counts of shape (event_count, sample_count) to results of `task.result_dtype`."""

    @property
    def max_peak_ratio(self) -> float:
        """The largest input, in multiples of rated RMS current."""
        return (self.task.full_scale - 1) / self.task.rated_counts

    def classify_samples(self, samples: Samples, rating: Rating) -> Samples:
        """Fills the arrays of `samples`, which come from `initialize_samples`, and returns it."""
        scale = rating.rms / self.task.rated_counts
        # The detector's state is reset after each gap, as in firmware after a lost sample.
        for start, end in zip(*find_runs(samples.status == Status.WINDOW_FILLING), strict=True):
            if end - start <= self.task.filling_samples:
                continue
            if not rating.is_waveform:
                samples.status[start:end] = Status.NOT_A_WAVEFORM
                continue
            adc_counts = np.rint(samples.current[start:end] / scale).astype(np.int16)
            results = self.run(adc_counts[None])[0]
            classified = results["status"] != FILLING
            samples.status[start:end][classified] = Status.OK
            samples.saturation[start:end][classified] = results["saturation"][classified]
            samples.compensated[start:end] += (results["compensated"] - adc_counts) * np.float32(scale)
        return samples

    def find_spans(self, samples: Samples) -> tuple[Span, ...]:
        starts, ends = find_runs(samples.saturation > NONE)
        splits = np.flatnonzero(starts[1:] - ends[:-1] > self.task.drop_out_samples) + 1
        return tuple(
            Span(
                start_s=round(float(samples.time_s[pulse_starts[0]]), 9),
                end_s=round(float(samples.time_s[pulse_ends[-1] - 1]), 9),
                worst=CLASS_NAMES[samples.saturation[pulse_starts[0] : pulse_ends[-1]].max()],
                pulses=len(pulse_starts),
                samples=int((pulse_ends - pulse_starts).sum()),
            )
            for pulse_starts, pulse_ends in zip(np.split(starts, splits), np.split(ends, splits), strict=True)
            if len(pulse_starts)
        )


def initialize_samples(times: Floats, current: Floats, slow: Bools) -> Samples:
    """Returns unclassified samples, with the status WINDOW_FILLING wherever a class is possible."""
    status = np.full(len(current), Status.WINDOW_FILLING, np.int8)
    status[np.isnan(current)] = Status.DATA_MISSING
    status[slow] = Status.SAMPLED_TOO_SLOWLY
    return Samples(times, current, current.copy(), np.full(len(current), UNCLASSIFIED, np.int8), status)


def derive_samples(samples: Samples, terms: Sequence[tuple[Samples, float]]) -> Samples:
    """Gives a sum the worst class of its sources, and the sum of their corrections times their gains."""
    terms = [term for term in terms if not (term[0].status == Status.NOT_A_WAVEFORM).any()] or terms
    saturation = np.max([source.saturation for source, _ in terms], axis=0)
    status = np.max([source.status for source, _ in terms], axis=0)
    # One flagged source determines the class, but `none` needs every source.
    status[(saturation > NONE) | (status == Status.CLIPPED)] = Status.OK
    status = np.where(samples.status == Status.WINDOW_FILLING, status, samples.status)
    saturation[status != Status.OK] = UNCLASSIFIED
    flagged = saturation > NONE
    for source, gain in terms:
        samples.compensated[flagged] += gain * np.nan_to_num(
            source.compensated[flagged] - source.current[flagged]
        )
    return replace(samples, saturation=saturation, status=status)
