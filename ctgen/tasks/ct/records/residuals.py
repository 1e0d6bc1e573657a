"""Detection of channels that are a scaled sum of other channels, such as 3I0 = Ia + Ib + Ic.

Such a sum is not the output of one CT, so the detector does not apply to it. A linear relation alone does
not show which of its channels is the sum; the signs, the balanced load, the names and the order do.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched, combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ctgen.common.arrays import Floats, Ints
from ctgen.tasks.ct.records.record import Channel, normalize_text
from ctgen.tasks.ct.records.statistics import estimate_noise, split_cycles

type Terms = dict[Channel, float]
"""The coefficient of each source channel, in the sum's unit per source unit."""

SUM_NAME = re.compile(
    r"(?<![a-z])(?:3?i?[_ ]?(?:n|g|e|res|gnd|sum)|3?i[_ ]?(?:0|o|о|d|op|ab|bc|ca))(?![a-z])"
    r"|resid|neutral|ground|earth|zero|diff|零序"
)
PHASE_NAME = re.compile(r"(?<![a-z])(?:i[_ ]?l?[abcrstавс]|i?[_ ]?l[123]|[abc])(?![a-zа-я])")
MAX_CHANNELS = 256
"""Channels are compared in batches of this size."""
MAX_SOURCE_SPAN = 6
"""The largest index distance between the sources of one sum."""
MAX_ADJACENT_ERROR, MAX_SCATTERED_ERROR, MAX_EXACT_ERROR = 0.3, 0.03, 0.001
"""Unexplained fractions of the variance: for three adjacent sources, for any others, and for overruling the
three channels that precede the sum."""
MAX_CANDIDATES = 4
"""Per channel."""
MIN_ERROR_REDUCTION = 4.0
"""The factor by which a source must reduce the squared error to count as contributing."""
MAX_LOCAL_ERROR, MAX_GLOBAL_ERROR, MAX_NOISE_ERROR = 0.05, 0.005, 3.0
"""The RMS error of a quarter cycle, relative to the local peak, the record's peak and the noise."""
MAX_PHASE_IMBALANCE, MAX_BALANCED_IMBALANCE = 0.4, 0.15
"""Below the first, a channel may be a phase and is never derived. Below the second, it is a phase."""
BLOCK_SAMPLES = 1 << 16


def find_sums(currents: Mapping[Channel, Floats], samples_per_cycle: int) -> dict[Channel, Terms]:
    """Returns the terms of each channel that is a sum. No source is itself a sum.

    `currents` are on one grid, and NaN where missing or clipped.
    """
    sums: dict[Channel, Terms] = {}
    sources: set[Channel] = set()
    usable = [channel for channel, current in currents.items() if np.isfinite(current).any()]
    for batch in batched(usable, MAX_CHANNELS, strict=False):
        candidates = _rank_candidates(batch, [currents[channel] for channel in batch], samples_per_cycle)
        for channel, terms in candidates:
            if channel in sums or channel in sources or not sums.keys().isdisjoint(terms):
                continue
            predicted = sum(currents[source] * np.float32(gain) for source, gain in terms.items())
            if _matches_throughout(currents[channel], currents[channel] - predicted, samples_per_cycle):
                sums[channel] = terms
                sources.update(terms)
    return sums


def _rank_candidates(
    channels: Sequence[Channel], currents: Sequence[Floats], samples_per_cycle: int
) -> Iterator[tuple[Channel, Terms]]:
    """Yields the least-squares fits of sums of two or three channels, the most credible first."""
    if len(channels) < 3:
        return
    scales = np.array([channel.amperes or 1 for channel in channels])
    covariance = _compute_covariance(currents) * np.outer(scales, scales)
    variances = np.diag(covariance)
    names = [normalize_text(channel.name) for channel in channels]
    has_phase_name = np.array([bool(PHASE_NAME.search(name)) and "diff" not in name for name in names])
    has_sum_name = np.array([bool(SUM_NAME.search(name)) for name in names]) & ~has_phase_name
    patterns = _build_patterns(len(channels))
    patterns = patterns[~patterns[:, has_sum_name].any(axis=1)]
    is_uniform, term_counts = (patterns >= 0).all(axis=1), np.count_nonzero(patterns, axis=1)
    triples = patterns[is_uniform & (term_counts == 3)]
    imbalances = np.where(
        has_phase_name, 0, _measure_imbalances(currents, scales, triples, samples_per_cycle)
    )
    is_phase = imbalances < MAX_PHASE_IMBALANCE

    def fit_patterns(rows: Ints, target: int) -> tuple[Floats, Floats]:
        """Returns each row's gain, and the fraction of the target's variance that it leaves."""
        products, powers = rows @ covariance[target], ((rows @ covariance) * rows).sum(axis=1)
        gains = products / np.maximum(powers, 1e-12 * variances[target])
        return gains, np.maximum(1 - gains * products / variances[target], 1e-9)

    ranked = []
    for target in np.flatnonzero(~is_phase & (variances > 0)).tolist():
        # With mixed signs every channel of a relation fits, so only a name can identify the sum.
        rows = patterns[(patterns[:, target] == 0) & (is_uniform | has_sum_name[target])]
        gains, errors = fit_patterns(rows, target)
        costs = _compute_costs(rows, errors, target)
        for index in np.argsort(costs, kind="stable")[: min(MAX_CANDIDATES, np.isfinite(costs).sum())]:
            row, sources = rows[index], np.flatnonzero(rows[index])
            if not has_sum_name[target]:
                omitted = row * (np.arange(len(row)) != sources[:, None])
                contributing = fit_patterns(omitted, target)[1] > MIN_ERROR_REDUCTION * errors[index]
                # With a gain of -1 the relation is symmetric, and only the position identifies the sum.
                is_symmetric = (
                    abs(gains[index] + 1) < 0.1 and imbalances[sources].max() > MAX_BALANCED_IMBALANCE
                )
                if is_symmetric and target < sources[-1]:
                    continue
                # One term is a copy. The negated sum of two is the third phase of a three-wire system.
                # An idle phase between the first source and the sum excludes such a system.
                has_inner_phase = contributing[0] and sources.tolist() == list(range(target - 3, target))
                needs_three = (
                    is_symmetric or (gains[index] < 0 and len(sources) == 2)
                ) and not has_inner_phase
                if contributing.sum() < 2 + needs_three:
                    continue
            coefficients = gains[index] * row * scales / scales[target]
            terms = {channels[source]: float(coefficients[source]) for source in sources.tolist()}
            ranked.append(((not has_sum_name[target], -target, costs[index]), channels[target], terms))
    for _, channel, terms in sorted(ranked, key=lambda candidate: candidate[0]):
        yield channel, terms


def _compute_costs(patterns: Ints, errors: Floats, target: int) -> Floats:
    """Ranks the fits; infinite where rejected. Parallel circuits fit each other's residuals approximately."""
    triple_starts = np.abs(patterns).argmax(axis=1)
    offsets = np.arange(patterns.shape[1]) - triple_starts[:, None]
    is_adjacent_triple = (patterns == ((offsets >= 0) & (offsets < 3))).all(axis=1) & (
        patterns.sum(axis=1) == 3
    )
    precedes = is_adjacent_triple & (triple_starts == target - 3) & (errors < MAX_ADJACENT_ERROR)
    limits = np.where(is_adjacent_triple, MAX_ADJACENT_ERROR, MAX_SCATTERED_ERROR)
    if precedes.any():
        limits = np.where(precedes, MAX_ADJACENT_ERROR, min(MAX_EXACT_ERROR, errors[precedes][0] / 10))
    # Three terms and equal signs are preferred to a fit that is better by noise alone.
    penalties = np.where(patterns.sum(axis=1) == 3, 1, 4)
    costs: Floats = np.where(errors < limits, errors * penalties, np.inf)
    return costs


def _compute_covariance(currents: Sequence[Floats]) -> Floats:
    """Uses the samples at which every channel is known, except channels that are mostly missing."""
    products = np.zeros((len(currents) + 1, len(currents) + 1))
    known_counts = np.array([np.count_nonzero(~np.isnan(current)) for current in currents])
    is_required = np.append(known_counts > known_counts.max() / 2, True)
    for start in range(0, len(currents[0]), BLOCK_SAMPLES):
        rows = [current[start : start + BLOCK_SAMPLES] for current in currents]
        block = np.array([*rows, np.ones(len(rows[0]))])
        missing = np.isnan(block)
        if missing.any():
            block[missing | missing[is_required].any(axis=0)] = 0
        products += block @ block.T
    totals = products[-1, :-1]
    covariance: Floats = products[:-1, :-1] - np.outer(totals, totals) / max(products[-1, -1], 1)
    return covariance


def _build_patterns(channel_count: int) -> Ints:
    """Returns one row of signs for each signed sum of two or three nearby channels."""
    signs: dict[int, list[tuple[int, ...]]] = {
        2: [(1, 1), (1, -1)],
        3: [(1, 1, 1), (1, 1, -1), (1, -1, 1), (1, -1, -1)],
    }
    entries = [
        ((first, *others), row_signs)
        for first in range(channel_count)
        for size in (3, 2)
        for others in combinations(
            range(first + 1, min(first + MAX_SOURCE_SPAN + 1, channel_count)), size - 1
        )
        for row_signs in signs[size]
    ]
    patterns = np.zeros((len(entries), channel_count), np.int8)
    for row, (indices, row_signs) in zip(patterns, entries, strict=True):
        row[list(indices)] = row_signs
    return patterns


def _measure_imbalances(
    currents: Sequence[Floats], scales: Floats, triples: Ints, samples_per_cycle: int
) -> Floats:
    """Returns each channel's lowest relative imbalance, in the first cycle, as one of a three-phase set."""
    cycles = np.nan_to_num([current[:samples_per_cycle] for current in currents]) * scales[:, None]
    phasors = cycles @ np.exp(2j * np.pi * np.arange(cycles.shape[1]) / samples_per_cycle)
    is_sine = 2 * np.square(np.abs(phasors)) > 0.5 * samples_per_cycle**2 * cycles.var(axis=1)
    indices = np.nonzero(triples)[1].reshape(-1, 3)
    magnitudes = np.abs(phasors[indices])
    deviations = np.maximum(np.abs(phasors[indices].sum(axis=1)), np.ptp(magnitudes, axis=1))
    valid = is_sine[indices].all(axis=1)
    imbalances = np.full(len(currents), np.inf)
    np.minimum.at(imbalances, indices[valid], (deviations[valid] / magnitudes[valid].max(axis=1))[:, None])
    return imbalances


def _matches_throughout(current: Floats, error: Floats, samples_per_cycle: int) -> bool:
    """Fails for a channel with its own CT that saturates, however briefly, while the sources do not."""
    errors = split_cycles(error, samples_per_cycle)
    known = ~np.isnan(errors)
    complete = errors[known.all(axis=1)]
    if not len(complete) or np.count_nonzero(known) < np.count_nonzero(~np.isnan(current)) / 2:
        return False
    peaks = np.nan_to_num(np.abs(split_cycles(current, samples_per_cycle))).max(axis=1)
    local_peaks = sliding_window_view(np.pad(peaks, 1), 3).max(axis=1)
    floor = MAX_GLOBAL_ERROR * peaks.max() + MAX_NOISE_ERROR * estimate_noise(complete)
    squares = np.square(np.nan_to_num(errors - np.median(complete.mean(axis=1))))
    quarters = np.add.reduceat(squares, np.arange(4) * samples_per_cycle // 4, axis=1)
    return bool(
        (np.sqrt(4 * quarters.max(axis=1) / samples_per_cycle) <= MAX_LOCAL_ERROR * local_peaks + floor).all()
    )
