"""ctgen diagnose"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctgen.cli import shell
from ctgen.common.errors import InputError

if TYPE_CHECKING:
    from ctgen.api.diagnose import Diagnoses, Sample

PREVIEW_ROW_COUNT = 20
METHOD_HEADINGS = ("triangle", "pentagon", "IEC", "Rogers", "IEEE", "Doernenburg")

FaultGas = Annotated[
    str | None,
    typer.Option(metavar="PPM", help="Concentration in ppm, or ND, for one sample. Required without TABLE."),
]
AirGas = Annotated[
    str | None,
    typer.Option(
        metavar="PPM", help="Concentration in ppm; O2/N2 selects the gate's limits. Default: unknown."
    ),
]


def run_command(
    table: Annotated[
        Path | None,
        typer.Argument(
            metavar="[TABLE]", help="CSV or xlsx file of samples, in ppm unless it states a unit."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="CSV file for the table with result columns. Default: print only."
        ),
    ] = None,
    model: Annotated[str, typer.Option(help="Built-in model name or model file.")] = "dga",
    plot: Annotated[
        Path | None,
        typer.Option(help="PNG, SVG or PDF file for the Duval triangle and pentagon. Default: none."),
    ] = None,
    gate: Annotated[
        bool, typer.Option(help="Diagnose N while none of the five gases exceeds its IEEE C57.104 limit.")
    ] = True,
    h2: FaultGas = None,
    ch4: FaultGas = None,
    c2h6: FaultGas = None,
    c2h4: FaultGas = None,
    c2h2: FaultGas = None,
    o2: AirGas = None,
    n2: AirGas = None,
    as_json: shell.JsonFlag = False,
) -> None:
    """Diagnose transformer faults from dissolved gases."""
    required = {"h2": h2, "ch4": ch4, "c2h6": c2h6, "c2h4": c2h4, "c2h2": c2h2}
    sample = {gas: value for gas, value in (required | {"o2": o2, "n2": n2}).items() if value is not None}
    if table and sample:
        raise InputError("give a table or one sample's gases, not both")
    if not table and (missing := [f"--{gas}" for gas in required if gas not in sample]):
        raise InputError(f"give a table, or all five gases of one sample; missing {', '.join(missing)}")

    from ctgen.api.diagnose import diagnose

    shell.print_result(
        diagnose(table or sample, output, model=model, plot=plot, gate=gate), as_json, _format_result
    )


def _format_result(result: Diagnoses) -> Iterator[str]:
    yield from _format_sample(result.samples[0]) if len(result.samples) == 1 else _format_samples(result)
    for path in (result.output, result.plot):
        if path:
            yield f"Wrote {path}"


def _format_sample(sample: Sample) -> Iterator[str]:
    from ctgen.tasks.dga.classical import METHODS
    from ctgen.tasks.dga.faults import CLASS_DESCRIPTIONS

    if sample.diagnosis:
        basis = "by the low-gas gate" if sample.confidence is None else f"confidence {sample.confidence:.2f}"
        yield f"{sample.diagnosis} ({CLASS_DESCRIPTIONS[sample.diagnosis]}), {basis}"
        yield from shell.format_table(
            [(method.title, getattr(sample, name)) for name, method in METHODS.items()], "<<"
        )
    if sample.note:
        yield f"Note: {_escape_text(sample.note)}"


def _format_samples(result: Diagnoses) -> Iterator[str]:
    from ctgen.tasks.dga.classical import METHODS

    samples = result.samples[:PREVIEW_ROW_COUNT] if result.output else result.samples
    rows = [["sample", "diagnosis", "confidence", *METHOD_HEADINGS, "note"]]
    for sample in samples:
        name = _escape_text(sample.name[:24]) or f"line {sample.line}"
        confidence = "" if sample.confidence is None else f"{sample.confidence:.2f}"
        methods = [getattr(sample, method).replace("undetermined", "?") for method in METHODS]
        rows.append([name, sample.diagnosis, confidence, *methods, _escape_text(sample.note)])
    yield from shell.format_table(rows, "<<><<<<<<<")
    if omitted_count := len(result.samples) - len(samples):
        yield f"  and {omitted_count:,} more"
    counts = result.counts | ({"not diagnosed": result.undiagnosed} if result.undiagnosed else {})
    yield f"{len(result.samples):,} samples: " + ", ".join(
        f"{sample_count:,} {name}" for name, sample_count in counts.items()
    )


def _escape_text(text: str) -> str:
    return text if text.isprintable() else ascii(text)[1:-1]
