"""Scores CT models on the public field records beside the checkout, with `classify`'s defaults.

python -m bench.ct_field [MODEL ...]
"""

import csv
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.paths import SHARED
from ctgen.api.classify import classify
from ctgen.tasks.ct.records.results import Samples

RECORDS = SHARED / "records"
CLEAN_FAULT_MS = (175, 325)
STEADY_FAULT_MS = (525, 612)


@dataclass(frozen=True)
class FieldScores:
    healthy_flags: dict[tuple[str, int], int]
    """Flagged samples, by record and channel."""
    span_flags: dict[tuple[str, int, str], int]
    """Flagged samples in each span that is model-labelled with high confidence."""
    clean_fault_flags: int
    error_ratios: dict[str, float]
    """The RMS error after compensation, over that before."""


def _read_rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((RECORDS / name).read_text("utf-8").splitlines()))


def _select_interval(samples: Samples, milliseconds: tuple[float, ...]) -> np.ndarray:
    return (samples.time_s >= milliseconds[0] / 1e3) & (samples.time_s <= milliseconds[1] / 1e3)


def _count_flags(samples: Samples, milliseconds: tuple[float, ...] = (0, np.inf)) -> int:
    return int((samples.saturation[_select_interval(samples, milliseconds)] > 0).sum())


def _compute_sum_error_ratio(phases: list[Samples]) -> float:
    """A delta winding's three currents sum to zero, so the remainder is the CTs' error."""
    before, after = sum(item.current for item in phases), sum(item.compensated for item in phases)
    return float(np.sqrt(np.nansum(after**2) / np.nansum(before**2)))


def _compute_distortion_ratio(samples: Samples) -> float:
    """A steady fault's current is a 50 Hz sine, so the residual of a sine fit is the CT's error."""
    steady = _select_interval(samples, STEADY_FAULT_MS)
    angle = 100 * np.pi * samples.time_s[steady]
    currents = np.column_stack([samples.current[steady], samples.compensated[steady]])
    before, after = np.linalg.lstsq(np.column_stack([np.sin(angle), np.cos(angle)]), currents, rcond=None)[1]
    return float(np.sqrt(after / before))


def score_field(model: str) -> FieldScores:
    labelled = [row for row in _read_rows("saturation_model_labelled.csv") if row["confidence"] == "high"]
    records, healthy = {}, {}
    for row in _read_rows("index.csv"):
        name = Path(row["file"]).stem
        if row["healthy_channels"] or any(item["record"] == name for item in labelled):
            (result,) = classify(RECORDS / row["file"], model=model).records
            records[name] = {channel.number: channel.samples for channel in result.channels}
            healthy |= {
                (name, number): _count_flags(records[name][number])
                for number in map(int, row["healthy_channels"].split())
            }
    spans = {
        (row["record"], int(row["channel"]), span): _count_flags(
            records[row["record"]][int(row["channel"])], tuple(map(float, span.split("-")))
        )
        for row in labelled
        for span in row["spans_ms"].split()
    }
    errors = {
        "xfmr_ext_fault": _compute_sum_error_ratio(
            [records["xfmr_ext_fault"][number] for number in (4, 5, 6)]
        ),
        "two_phase_fault": _compute_distortion_ratio(records["two_phase_fault"][5]),
    }
    return FieldScores(healthy, spans, _count_flags(records["two_phase_fault"][5], CLEAN_FAULT_MS), errors)


def main() -> None:
    for model in sys.argv[1:] or ["ct", "ct-small"]:
        scores = score_field(model)
        flagged = {channel: flag_count for channel, flag_count in scores.healthy_flags.items() if flag_count}
        missed = [span for span, flag_count in scores.span_flags.items() if not flag_count]
        print(model)
        print(f"  healthy channels flagged: {len(flagged)} of {len(scores.healthy_flags)}", flagged or "")
        print(f"  high-confidence spans missed: {len(missed)} of {len(scores.span_flags)}", missed or "")
        print(f"  samples flagged in two_phase_fault's clean fault: {scores.clean_fault_flags}")
        for name, ratio in scores.error_ratios.items():
            print(f"  {name}: compensation leaves {ratio:.0%} of the error")


if __name__ == "__main__":
    main()
