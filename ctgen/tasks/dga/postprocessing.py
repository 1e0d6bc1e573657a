"""Converts the network's probabilities to a diagnosis and flags."""

from enum import IntEnum, IntFlag
from typing import NamedTuple

import numpy as np

from ctgen.common.arrays import Array, Bools, Ints
from ctgen.tasks.dga.duval import TRIANGLE_ZONES, get_compatible_classes
from ctgen.tasks.dga.faults import NORMAL, convert_class_masks
from ctgen.tasks.dga.gate import GateResult

NONE = 255
"""The sentinel for no class or no zone."""
NO_CONFIDENCE = 0
"""The confidence of a diagnosis that the network did not make. Its own is at least 1 / class count."""
ZONE_NUMBERS = {zone: number for number, zone in enumerate(TRIANGLE_ZONES, 1)}
"""A zone has the index of the class of the same name."""


class Status(IntEnum):
    OK = 0
    UNKNOWN_GAS = 1
    OVER_RANGE = 2
    ALL_ZERO = 3
    IMPOSSIBLE_TOTAL = 4


class Flag(IntFlag):
    GATED = 1
    CONFIRM = 2
    REVIEW = 4
    CLOSE = 8
    """The runner-up is at least half as likely as the diagnosis."""
    DISAGREES = 16


class Prediction(NamedTuple):
    diagnosis: Ints
    confidence: Ints
    flags: Ints


def encode_zones(zones: Array) -> Ints:
    return np.select([zones == zone for zone in ZONE_NUMBERS], list(ZONE_NUMBERS.values()), NONE)


def build_conflict_matrix(class_names: tuple[str, ...]) -> Bools:
    """[zone number, class], with row 0 for no zone. The triangle has no normal zone, so it allows normal."""
    compatible = convert_class_masks(
        np.array([get_compatible_classes(zone) for zone in TRIANGLE_ZONES]), class_names
    )
    compatible[:, NORMAL] = True
    return np.vstack([np.zeros(len(class_names), bool), ~compatible])


def postprocess_outputs(
    results: Array, zones: Ints, gate: GateResult, class_names: tuple[str, ...]
) -> Prediction:
    """`results` has valid `probability`, `network` and `runner_up` fields in every row."""
    rows, probability = np.arange(len(results)), results["probability"].astype(np.int32)
    diagnosis = np.where(gate.gated, NORMAL, results["network"])
    confidence = np.where(gate.gated, NO_CONFIDENCE, probability[rows, diagnosis])
    is_fault = diagnosis != NORMAL
    masks = {
        Flag.GATED: gate.gated,
        Flag.CONFIRM: is_fault & gate.borderline,
        Flag.REVIEW: ~is_fault & gate.high,
        Flag.CLOSE: ~gate.gated & (2 * probability[rows, results["runner_up"]] >= confidence),
        Flag.DISAGREES: build_conflict_matrix(class_names)[np.where(zones == NONE, 0, zones), diagnosis],
    }
    return Prediction(diagnosis, confidence, np.sum([int(flag) * mask for flag, mask in masks.items()], 0))
