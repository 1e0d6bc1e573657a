"""Combines the classifier's results, the gate and the classical methods into one row per sample."""

from collections.abc import Callable

import numpy as np
import polars as pl

from ctgen.common.arrays import Array, Bools, Ints
from ctgen.ir.fixed_point import PROBABILITY_ONE
from ctgen.tasks.dga.classical import METHODS, apply_classical_methods
from ctgen.tasks.dga.faults import NORMAL
from ctgen.tasks.dga.front_end import TENTHS_IN_PPM, convert_to_tenths
from ctgen.tasks.dga.gases import CARBON_OXIDES
from ctgen.tasks.dga.gate import CARBON_OXIDE_LIMITS, GateResult, apply_gate, select_limits
from ctgen.tasks.dga.postprocessing import Flag, encode_zones, postprocess_outputs
from ctgen.tasks.dga.readings import GasReadings, Message, check_total, format_ppm, join_messages

LOW_GAS = "low gas"
UNDETERMINED = "undetermined"


def diagnose_readings(
    readings: GasReadings, classify: Callable[[Ints], Array], class_names: tuple[str, ...], use_gate: bool
) -> pl.DataFrame:
    """The output columns, `diagnosis` to `note`. `classify` maps tenths of a ppm to DgaTask results."""
    ppm = np.nan_to_num(readings.ppm)
    results, classical = classify(convert_to_tenths(ppm)), apply_classical_methods(ppm)
    # The C's gate has rounded gases and no O2/N2, so it is applied again to the original values.
    gate = apply_gate(ppm, readings.o2_n2)
    if not use_gate:
        gate = GateResult(np.zeros_like(gate.gated), gate.borderline | gate.gated)
    prediction = postprocess_outputs(results, encode_zones(classical["duval_triangle"]), gate, class_names)
    flags = {flag: prediction.flags & flag != 0 for flag in Flag}
    names, gated = pl.Series(class_names), pl.Series(gate.gated)
    labels = {name: pl.Series(classical[name]) for name in METHODS}
    columns = pl.DataFrame(
        {
            "diagnosis": names.gather(prediction.diagnosis),
            "confidence": pl.Series(np.round(prediction.confidence / PROBABILITY_ONE, 3)).set(gated, None),
            "runner_up": names.gather(results["runner_up"]).set(pl.Series(~flags[Flag.CLOSE]), ""),
            **{name: text.set(text == "", UNDETERMINED).set(gated, LOW_GAS) for name, text in labels.items()},
        }
    )
    two_faults = (prediction.diagnosis != NORMAL) & (results["runner_up"] != NORMAL)
    messages: list[Message] = [(text != "", pl.lit(text)) for text in (readings.errors, readings.warnings)]
    is_impossible, total_error = check_total(readings)
    valid = readings.valid & ~is_impossible
    messages.append((is_impossible, total_error))
    messages += [(mask & valid, text) for mask, text in _list_notes(readings, flags, two_faults)]
    valid_columns = pl.when(pl.Series(valid)).then(pl.all())
    return columns.select(valid_columns, note=join_messages(messages)).fill_null("")


def _list_notes(
    readings: GasReadings, flags: dict[Flag, Bools], two_faults: Bools
) -> list[tuple[Bools, str | pl.Expr]]:
    notes: list[tuple[Bools, str | pl.Expr]] = []
    oxide_limits = select_limits(readings.o2_n2, CARBON_OXIDE_LIMITS)
    for name, ppm, limits in zip(CARBON_OXIDES, readings.carbon_oxides.T, oxide_limits.T, strict=True):
        if (mask := ppm > limits).any():
            text = f"review: {name} ({{}} ppm) is over its limit ({{}} ppm)"
            notes.append((mask, pl.format(text, format_ppm(ppm, mask), format_ppm(limits, mask))))
    below_resolution = (readings.ppm < 1 / TENTHS_IN_PPM).all(axis=1)
    return [
        *notes,
        (flags[Flag.GATED], "low gas: H2 and the hydrocarbons are within their limits"),
        (below_resolution, "all five gases are under 0.1 ppm: check the unit and the instrument"),
        (flags[Flag.CONFIRM], "low gas: confirm with a new sample"),
        (flags[Flag.REVIEW], "review: normal pattern, but a gas is over its limit"),
        (flags[Flag.CLOSE] & two_faults, pl.format("possible mixed fault: {} is close", "runner_up")),
        (flags[Flag.CLOSE] & ~two_faults, pl.format("uncertain: {} is close", "runner_up")),
        (flags[Flag.DISAGREES], pl.format("the Duval triangle disagrees: it gives {}", "duval_triangle")),
    ]
