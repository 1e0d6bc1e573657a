"""Measured gases, and the checks that a sample must pass to be diagnosed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ctgen.common.arrays import Bools, Floats
from ctgen.tasks.dga.gases import MAX_PPM, Gas
from ctgen.tasks.dga.gate import select_limits

type Message = tuple[Bools | pl.Series, str | pl.Expr]
"""A row mask, and the text for those rows."""


@dataclass(frozen=True, eq=False)
class GasReadings:
    ppm: Floats
    """[samples, gases]; NaN throughout a row that has an error."""
    carbon_oxides: Floats
    """[samples, CARBON_OXIDES] in ppm; NaN where unknown."""
    o2_n2: Floats
    """NaN where unknown."""
    errors: pl.Series
    """Why each row cannot be diagnosed, or ""."""
    warnings: pl.Series
    """What limits each row's diagnosis, such as its type of equipment, or ""."""

    @cached_property
    def valid(self) -> Bools:
        return (self.errors == "").to_numpy()


def join_messages(messages: list[Message]) -> pl.Expr:
    """The texts that apply to each row, separated by semicolons."""
    texts = [
        pl.when(pl.Series(mask)).then(pl.lit(text) if isinstance(text, str) else text)
        for mask, text in messages
        if mask.any()
    ]
    return pl.concat_str(texts or pl.lit(""), separator="; ", ignore_nulls=True)


def format_ppm(values: Floats, mask: Bools) -> pl.Series:
    """`values` as text in the rows of `mask`, and null elsewhere."""
    rows = np.flatnonzero(mask)
    texts = pl.Series(values[rows]).round_sig_figs(10).cast(pl.String).str.strip_suffix(".0")
    return pl.repeat(None, len(values), dtype=pl.String, eager=True).scatter(rows, texts)


def check_detection_limits(detection_limits: Floats, o2_n2: Floats) -> list[Message]:
    """A gas below a detection limit counts as 0, which is valid only within the gate's limit."""
    gate_limits = select_limits(o2_n2)
    messages: list[Message] = []
    for gas in Gas:
        if (mask := detection_limits[:, gas] > gate_limits[:, gas]).any():
            limits = (format_ppm(values[:, gas], mask) for values in (detection_limits, gate_limits))
            text = f"the detection limit of {gas.name} ({{}} ppm) is over the gate's limit ({{}} ppm)"
            messages.append((mask, pl.format(text, *limits)))
    return messages


def check_total(readings: GasReadings) -> tuple[Bools, pl.Expr]:
    total = readings.ppm.sum(axis=1) + np.fmax(readings.carbon_oxides, 0).sum(axis=1)
    mask = total > MAX_PPM
    text = f"impossible total: the gases add up to {{}} ppm, which is over {MAX_PPM:,}"
    return mask, pl.format(text, format_ppm(total, mask))


def check_dropout(channels: Floats, has_timestamps: bool) -> Message:
    """`channels` is [samples, every gas in the table], NaN where a cell is not a number.

    Five zeros alone may be a laboratory's result for new oil. Oil always contains air, and a monitor's log
    has timestamps.
    """
    zero_counts = (channels == 0).sum(axis=1)
    all_zero = (channels[:, : len(Gas)] == 0).all(axis=1) & ~(channels > 0).any(axis=1)
    mask = all_zero & (has_timestamps | (zero_counts > len(Gas)))
    return mask, "every gas is 0, which indicates a monitor dropout; write ND if none was detected"
