"""Grouped cross-validation folds that keep near-duplicate samples together."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ctgen.common.arrays import Ints
from ctgen.common.errors import InputError
from ctgen.tasks.dga.samples import GasSamples

DUPLICATE_DISTANCE = 0.15
"""Samples are near-duplicates if ln(ppm + 1) differs by at most this (about 16%) for every gas."""
_NEIGHBOR_COUNT = 16
_CELL_SIZE = DUPLICATE_DISTANCE / 8
"""Each grid cell of this size is one search point, so that many duplicates cannot hide a neighbor."""


def group_near_duplicates(samples: GasSamples) -> GasSamples:
    """Merges groups that contain near-duplicates, and numbers the groups from 0."""
    logs = np.log1p(samples.ppm)
    rows = np.arange(len(logs))
    cell_rows = _find_first_equal(np.floor(logs / _CELL_SIZE))
    representatives = np.unique(cell_rows)
    edges: list[tuple[Ints, Ints]] = [(rows, _find_first_equal(samples.groups)), (rows, cell_rows)]
    distances, neighbors = KDTree(logs[representatives]).query(
        logs[representatives], _NEIGHBOR_COUNT, p=np.inf, distance_upper_bound=DUPLICATE_DISTANCE
    )
    near = np.isfinite(distances)
    edges.append((representatives[np.nonzero(near)[0]], representatives[np.asarray(neighbors)[near]]))
    starts, ends = np.concatenate(edges, axis=1)
    graph = coo_matrix((np.ones(len(starts), bool), (starts, ends)), (len(rows), len(rows)))
    return replace(samples, groups=connected_components(graph, directed=False)[1])


def _find_first_equal(keys: Ints) -> Ints:
    _, first, index = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return first[index.ravel()]


def assign_folds(samples: GasSamples, fold_count: int, seed: int) -> Ints:
    """Returns each sample's fold index. Groups are not split; classes are stratified where possible."""
    _, group, sizes = np.unique(samples.groups, return_inverse=True, return_counts=True)
    if not 2 <= fold_count <= len(sizes):
        raise InputError(
            f"cannot split {len(sizes):,} sample groups into {fold_count} folds; "
            "use 2 or more folds, and at most one per group"
        )
    class_counts = np.zeros((len(sizes), samples.labels.shape[1]))
    np.add.at(class_counts, (group, samples.labels.argmax(axis=1)), 1)
    order = np.random.default_rng(seed).permutation(len(sizes))
    fold_counts, fold_of_group = np.zeros((fold_count, class_counts.shape[1])), np.empty(len(sizes), int)
    for group_index in order[np.argsort(-sizes[order], kind="stable")]:
        # The fold with the fewest samples of this group's classes; ties go to the smallest fold.
        fold = fold_of_group[group_index] = np.argmin(
            fold_counts @ (class_counts[group_index] + 0.5 / len(samples))
        )
        fold_counts[fold] += class_counts[group_index]
    return fold_of_group[group]


def split_folds(samples: GasSamples, fold_count: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Returns the training rows and the test rows of each fold."""
    assignment = assign_folds(samples, fold_count, seed)
    return [
        (np.flatnonzero(assignment != fold), np.flatnonzero(assignment == fold)) for fold in range(fold_count)
    ]
