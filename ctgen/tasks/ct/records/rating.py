"""Selection of each channel's rated current.

The detector evaluates a distortion relative to the CT's rating. A rating that is too low turns noise into
flags, while one that is too high only hides weak saturation, so every estimate here is biased high.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ctgen.tasks.ct.records.channels import is_declared_current
from ctgen.tasks.ct.records.record import Channel
from ctgen.tasks.ct.records.statistics import SignalStatistics

FROM_OPTION, FROM_RATIO, ASSUMED = "--rated", "the record's ratio", "assumed"
FROM_REDUCED_RATIO = "the record's ratio, with a 5 A secondary"

MIN_SECONDARY_AMPERES, MAX_SECONDARY_AMPERES = 0.1, 5.0
MIN_ASSUMED_AMPERES = 1.0
MAX_NORMAL_LOAD, MAX_PLAUSIBLE_LOAD = 1.2, 10.0
ASSUMED_FAULT, ASSUMED_LOAD, ASSUMED_NOISE = 10.0, 0.7, 0.03
"""Upper bounds in multiples of the rating, from which an unknown rating is estimated."""
MIN_ASSUMED_FRACTION = 0.25
"""Of the largest rating assumed in the record."""
NEGLIGIBLE_PEAK = 0.3
"""In multiples of the rating. A current below this is classified even if it does not alternate."""


@dataclass(frozen=True)
class Rating:
    rms: float
    source: str
    is_waveform: bool
    note: str | None = None


def select_ratings(
    statistics: Mapping[Channel, SignalStatistics], rated_amperes: float | None, max_peak_ratio: float
) -> dict[Channel, Rating]:
    """`max_peak_ratio` is the largest peak, in multiples of rated RMS, that the model's input holds."""
    if rated_amperes:
        stated = {channel: (rated_amperes / (channel.amperes or 1), FROM_OPTION) for channel in statistics}
    else:
        stated = _read_ratings(statistics)
    too_low = {
        channel
        for channel, (rms, source) in stated.items()
        if statistics[channel].peak > max_peak_ratio * rms
        or (source != FROM_OPTION and statistics[channel].load > MAX_PLAUSIBLE_LOAD * rms)
    }
    # A rating that is too low for one phase is rejected for every channel that has it.
    rejected = {stated[channel] for channel in too_low if statistics[channel].is_alternating}
    accepted = {
        channel: rating
        for channel, rating in stated.items()
        if channel not in too_low and rating not in rejected
    }
    notes = {
        channel: f"{source} is too low for the currents, so a rating is assumed"
        for channel, (_, source) in stated.items()
        if channel not in accepted
    }

    estimates = {channel: _estimate_rating(channel, signal) for channel, signal in statistics.items()}
    max_amperes = max(
        (
            estimates[channel] * (channel.amperes or 1)
            for channel, signal in statistics.items()
            if signal.is_sustained and channel not in accepted
        ),
        default=0.0,
    )
    ratings = {}
    for channel, signal in statistics.items():
        floor = max_amperes / (channel.amperes or 1) * (MIN_ASSUMED_FRACTION if signal.is_sustained else 1)
        rms, source = accepted.get(channel, (max(estimates[channel], floor), ASSUMED))
        is_negligible = signal.peak <= NEGLIGIBLE_PEAK * (rms if channel in accepted else estimates[channel])
        # Without a current's unit or name, only a current in another channel suggests that this is one.
        is_current = is_declared_current(channel) or any(
            other.is_alternating for other in statistics.values()
        )
        is_waveform = signal.is_alternating or (is_negligible and is_current)
        ratings[channel] = Rating(rms, source, is_waveform, notes.get(channel))
    return ratings


def _read_ratings(statistics: Mapping[Channel, SignalStatistics]) -> dict[Channel, tuple[float, str]]:
    ratings = {channel: rms for channel in statistics if (rms := _convert_ratio(channel))}
    # Some recorders reduce 600:5 to 120:1, which shows as a load above the rating.
    is_reduced = any(
        channel.secondary == 1 and MAX_NORMAL_LOAD < statistics[channel].load / rms <= 5 * MAX_NORMAL_LOAD
        for channel, rms in ratings.items()
    )
    return {
        channel: (5 * rms, FROM_REDUCED_RATIO) if is_reduced and channel.secondary == 1 else (rms, FROM_RATIO)
        for channel, rms in ratings.items()
    }


def _convert_ratio(channel: Channel) -> float | None:
    """Returns the rating in the channel's unit, if its ratio is that of a real CT."""
    primary, secondary, amperes = channel.primary, channel.secondary, channel.amperes
    if not (primary and secondary and amperes) or channel.is_primary is None:
        return None
    # The ratio is in amperes, or in the channel's unit.
    for scale in (1, amperes):
        is_secondary = MIN_SECONDARY_AMPERES <= secondary * scale <= MAX_SECONDARY_AMPERES
        if is_secondary and 2 * secondary <= primary < 1e6:
            return (primary if channel.is_primary else secondary) * scale / amperes
    return None


def _estimate_rating(channel: Channel, signal: SignalStatistics) -> float:
    minimum = MIN_ASSUMED_AMPERES / channel.amperes if channel.amperes else 0
    fault_rms = signal.peak / math.sqrt(2)
    return (
        max(fault_rms / ASSUMED_FAULT, signal.load / ASSUMED_LOAD, signal.noise / ASSUMED_NOISE, minimum)
        or 1.0
    )
