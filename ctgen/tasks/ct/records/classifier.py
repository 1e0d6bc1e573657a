"""Classification of a record: frequency tracking, resampling, sums, ratings and the detector, in order."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ctgen.common.arrays import Bools, Floats
from ctgen.common.errors import InputError
from ctgen.tasks.ct.records.channels import find_clipped_samples, find_current_channels, select_channels
from ctgen.tasks.ct.records.detector import Detector, derive_samples, initialize_samples
from ctgen.tasks.ct.records.frequency_tracking import FrequencyTrack, track_frequency
from ctgen.tasks.ct.records.grid import Grid, build_grid
from ctgen.tasks.ct.records.nominal_frequency import MAX_FREQUENCY, MIN_FREQUENCY, select_nominal_frequency
from ctgen.tasks.ct.records.rating import ASSUMED, Rating, select_ratings
from ctgen.tasks.ct.records.record import Channel, Record, check_record_size
from ctgen.tasks.ct.records.residuals import find_sums
from ctgen.tasks.ct.records.results import UNCLASSIFIED, ChannelResult, RecordResult, Samples, Status
from ctgen.tasks.ct.records.statistics import compute_statistics
from ctgen.tasks.ct.resampling import MIN_SAMPLES_PER_CYCLE

CAUSES = {
    Status.WINDOW_FILLING.text: "no continuous data longer than a cycle; export a longer interval",
    Status.DATA_MISSING.text: "data missing; check the values in the file",
    Status.SAMPLED_TOO_SLOWLY.text: (
        f"sampled too slowly; export at least {MIN_SAMPLES_PER_CYCLE} samples per cycle"
    ),
    Status.NOT_A_WAVEFORM.text: (
        "not a waveform at {frequency:g} Hz; export instantaneous currents, or set --frequency"
    ),
}


@dataclass(frozen=True)
class ClassifyOptions:
    channels: Sequence[int | str] = ()
    rated: float | None = None
    frequency: float | None = None

    def __post_init__(self) -> None:
        if self.rated is not None and not (math.isfinite(self.rated) and self.rated > 0):
            raise InputError(
                f"--rated is {self.rated:g}; it must be a positive current in amperes, such as 5"
            )
        if self.frequency is not None and not MIN_FREQUENCY <= self.frequency <= MAX_FREQUENCY:
            raise InputError(
                f"--frequency is {self.frequency:g}; it must be {MIN_FREQUENCY:g} to {MAX_FREQUENCY:g} Hz"
            )


@dataclass(frozen=True)
class _FrequencyGroup:
    """The channels that follow one frequency track, on a grid in that track's warped time."""

    track: FrequencyTrack
    grid: Grid
    currents: Mapping[Channel, Floats]


def classify_record(path: Path, record: Record, detector: Detector, options: ClassifyOptions) -> RecordResult:
    """Returns the selected channels' results, with an `error` if no sample could be classified."""
    selected = select_channels(record, options.channels)
    nominal, nominal_note = (
        (options.frequency, None) if options.frequency else select_nominal_frequency(record)
    )
    # Unselected currents also determine frequencies, sums and ratings, so --channel changes no result.
    involved = {*selected, *find_current_channels(record)}
    channels = [channel for channel in record.channels if channel in involved]
    results: dict[Channel, ChannelResult] = {}
    channel_notes: dict[str, list[int]] = {}
    frequencies = []
    for group in _group_by_frequency(record, channels, detector.task.samples_per_cycle, nominal):
        for channel, result, rating in _classify_group(group, selected, detector, options.rated):
            results[channel] = result
            frequencies.append(group.track.median)
            for note in filter(None, [_describe_track(group.track, nominal), rating.note]):
                channel_notes.setdefault(note, []).append(channel.number)

    ordered = tuple(results[channel] for channel in selected)
    notes = [*record.notes, *filter(None, [nominal_note]), *_describe_gaps(ordered)]
    for note, numbers in channel_notes.items():
        notes.append(note if len(numbers) == len(ordered) else f"channel {_join_numbers(numbers)}: {note}")
    if any(result.rated_from == ASSUMED and result.classified_sample_count for result in ordered):
        notes.append(
            "an assumed rating is biased high and may hide weak saturation; --rated sets the CT's own"
        )
    error = None
    if not any(result.classified_sample_count for result in ordered):
        cause = CAUSES[ordered[0].unclassified_cause].format(frequency=frequencies[0])
        error = f"{path}: nothing was classified. Channel {ordered[0].number} {ordered[0].name}: {cause}"
        error += "".join(f"; {note}" for note in record.notes[:1])
    duration = round(float(record.times[-1]), 9)
    return RecordResult(path, frequencies[0], duration, ordered, tuple(notes), error=error)


def _group_by_frequency(
    record: Record, channels: Sequence[Channel], samples_per_cycle: int, nominal: float
) -> Iterator[_FrequencyGroup]:
    def resample_channels(
        source: Record, frequency: float, members: Sequence[Channel]
    ) -> tuple[Grid, dict[Channel, Floats]]:
        grid = build_grid(source, samples_per_cycle, frequency)
        check_record_size(f"{record.source}, at the model's rate,", len(grid.times), len(members))
        return grid, {channel: grid.resample_channel(channel) for channel in members}

    while channels:
        grid, currents = resample_channels(record, nominal, channels)
        track, channels = track_frequency(currents, grid)
        currents = {channel: current for channel, current in currents.items() if channel not in channels}
        if track.median != nominal or (track.frequencies != nominal).any():
            warped = replace(record, times=track.warp_times(record.times))
            grid, currents = resample_channels(warped, track.median, list(currents))
        yield _FrequencyGroup(track, grid, currents)


def _classify_group(
    group: _FrequencyGroup, selected: Sequence[Channel], detector: Detector, rated: float | None
) -> Iterator[tuple[Channel, ChannelResult, Rating]]:
    grid, currents = group.grid, group.currents
    times = group.track.warp_times(grid.times, inverse=True)
    clipped = {channel: find_clipped_samples(channel.values) for channel in currents}
    clipped_points = {channel: grid.resample_mask(clipped[channel], channel.skew_s) for channel in currents}
    sums = find_sums(
        {
            channel: _mask_values(currents[channel], grid.slow | clipped_points[channel])
            for channel in currents
        },
        grid.samples_per_cycle,
    )
    statistics = {
        channel: compute_statistics(_mask_values(current, grid.slow), grid.samples_per_cycle)
        for channel, current in currents.items()
        if channel not in sums
    }
    ratings = select_ratings(statistics, rated, detector.max_peak_ratio)
    selected = [channel for channel in selected if channel in currents]
    measured = {
        channel: detector.classify_samples(
            initialize_samples(times, currents[channel], grid.slow), ratings[channel]
        )
        for channel in {source for channel in selected for source in sums.get(channel, [channel])}
    }
    for channel in selected:
        terms = sums.get(channel, {})
        source_numbers = tuple(source.number for source in terms)
        if terms:
            samples = derive_samples(
                initialize_samples(times, currents[channel], grid.slow),
                [(measured[source], gain) for source, gain in terms.items()],
            )
            rms = max(ratings[source].rms * abs(gain) for source, gain in terms.items())
            rating = Rating(float(f"{rms:.3g}"), f"derived from {_join_numbers(source_numbers)}", True)
        else:
            samples, rating = measured[channel], ratings[channel]
        samples.status[clipped_points[channel] & (samples.status == Status.OK)] = Status.CLIPPED
        status_counts = np.bincount(samples.status, minlength=len(Status)).tolist()
        peak = np.fmax.reduce(np.abs(channel.values))
        result = ChannelResult(
            number=channel.number,
            name=channel.name,
            unit=channel.unit,
            peak=None if np.isnan(peak) else float(f"{peak:.6g}"),
            rated=float(f"{rating.rms:.6g}"),
            rated_from=rating.source,
            derived_from=source_numbers,
            spans=detector.find_spans(samples),
            classified_sample_count=int(np.count_nonzero(samples.saturation != UNCLASSIFIED)),
            clipped_sample_count=int(np.count_nonzero(clipped[channel])),
            statuses={
                status.text: status_counts[status] for status in Status if status and status_counts[status]
            },
            samples=samples,
        )
        yield channel, result, rating


def _mask_values(values: Floats, mask: Bools) -> Floats:
    return np.where(mask, np.float32("nan"), values) if mask.any() else values


def _join_numbers(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers))


def _describe_track(track: FrequencyTrack, nominal: float) -> str | None:
    low, high = track.frequencies.min(), track.frequencies.max()
    if low == high == nominal:
        return None
    measured = f"{low:g} Hz" if low == high else f"{low:g} to {high:g} Hz"
    return f"classified at the measured frequency of {measured} (nominal {nominal:g} Hz)"


def _describe_gaps(results: Sequence[ChannelResult]) -> Iterator[str]:
    def measure_duration(samples: Samples | None, status: Status) -> float:
        assert samples
        return float(np.diff(samples.time_s)[samples.status[:-1] == status].sum())

    for status in (Status.DATA_MISSING, Status.SAMPLED_TOO_SLOWLY):
        durations = [
            measure_duration(result.samples, status) for result in results if status.text in result.statuses
        ]
        if durations:
            yield f"not classified for {max(durations):.3g} s: {status.text}"
