"""The values that the templates take from the Python reference, so that each is defined once."""

from typing import NamedTuple

import numpy as np

from ctgen.tasks.dga import duval, front_end, gate, postprocessing
from ctgen.tasks.dga.faults import CLASS_DESCRIPTIONS
from ctgen.tasks.dga.gases import Gas


class FeatureLoop(NamedTuple):
    macro: str
    """Its macro in `_feature_loops.j2`."""
    start: int
    stop: int
    offset: int
    """Iteration i writes feature `offset` + i."""


def _plan_feature_loops(features: front_end.FrontEnd) -> list[FeatureLoop]:
    level_count, ratio_count = len(features.levels), len(features.ratios)
    first_step = ratio_count + len(features.fractions)
    loops = (
        FeatureLoop("emit_levels", 0, level_count, 0),
        FeatureLoop("emit_ratios", 0, ratio_count, level_count),
        FeatureLoop("emit_fractions", ratio_count, first_step, level_count),
        FeatureLoop("emit_steps", first_step, len(features.pairs), level_count),
    )
    return [loop for loop in loops if loop.start < loop.stop]


def build_template_constants(features: front_end.FrontEnd, class_names: tuple[str, ...]) -> dict[str, object]:
    *triangle_rules, (default_zone, _) = duval.TRIANGLE_RULES
    class_bits = 1 << np.arange(len(class_names))
    return {
        "gases": [gas.name.lower() for gas in Gas],
        "max_tenths": front_end.MAX_TENTHS,
        "unknown": front_end.UNKNOWN,
        "ln2": front_end.LN2_Q15,
        "log_quadratic": front_end.LOG_QUADRATIC,
        "fraction_shift": front_end.FRACTION_SHIFT,
        "step_half_width": front_end.STEP_HALF_WIDTH,
        "step_gain": front_end.STEP_GAIN,
        "feature_loops": _plan_feature_loops(features),
        "class_descriptions": {name: CLASS_DESCRIPTIONS[name] for name in class_names},
        "none": postprocessing.NONE,
        "no_confidence": postprocessing.NO_CONFIDENCE,
        "status": postprocessing.Status,
        "flag": postprocessing.Flag,
        "gate_ppm": gate.LOWER_LIMITS,
        "gate_tenths": np.multiply(gate.LOWER_LIMITS, front_end.TENTHS_IN_PPM),
        "low_oxygen_ppm": gate.LOW_OXYGEN_LIMITS,
        "low_oxygen_tenths": np.multiply(gate.LOW_OXYGEN_LIMITS, front_end.TENTHS_IN_PPM),
        "zones": postprocessing.ZONE_NUMBERS,
        "triangle_gases": duval.TRIANGLE_GASES,
        "triangle_rules": triangle_rules,
        "default_zone": default_zone,
        "conflict_masks": postprocessing.build_conflict_matrix(class_names) @ class_bits,
    }
