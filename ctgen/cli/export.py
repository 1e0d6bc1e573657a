from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctgen.cli import profile, verify
from ctgen.cli.build_options import (
    Clock,
    CrossCompiler,
    MaxLoad,
    MultiplierCycles,
    Rate,
    TargetName,
    WaitStates,
)
from ctgen.cli.shell import JsonFlag, ModelArgument, print_result, show_progress

if TYPE_CHECKING:
    from ctgen.api.export import ExportResult


def run_command(
    model: ModelArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The output directory.")],
    name: Annotated[
        str | None, typer.Option(help="The prefix of every C symbol. [default: the model's name]")
    ] = None,
    target: TargetName = "cortex-m4",
    clock: Clock = None,
    rate: Rate = None,
    channels: Annotated[
        int | None, typer.Option(help="Independent inputs per inference. [default: 3 for CT, else 1]")
    ] = None,
    weights: Annotated[int, typer.Option(metavar="8|16", help="Bits per weight.")] = 16,
    max_load: MaxLoad = None,
    wait_states: WaitStates = None,
    multiplier_cycles: MultiplierCycles = None,
    weights_in_ram: Annotated[
        bool,
        typer.Option(
            "--weights-in-ram", help="Copy the weights to RAM, which has no wait states. [default: off]"
        ),
    ] = False,
    cc: CrossCompiler = None,
    rated_counts: Annotated[
        float | None, typer.Option(help="For a CT model, the ADC counts at rated RMS current. [default: 200]")
    ] = None,
    calibration: Annotated[
        Path | None,
        typer.Option(
            metavar="INPUTS.npy",
            help="Typical inputs in real units, one per row. [required for an .onnx file]",
        ),
    ] = None,
    tolerance: Annotated[
        str | None,
        typer.Option(
            help="For a model without labels, the largest error of any output, in percent of its range. "
            "[default: 5%, or 10% for DGA]"
        ),
    ] = None,
    tflite: Annotated[
        bool,
        typer.Option(
            "--tflite", help="Also write each .tflite variant that is accurate enough. [default: off]"
        ),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a model as fixed-point C, verified and profiled."""
    from ctgen.api.export import export

    with show_progress(brief=True) as progress:
        result = export(
            model,
            output,
            name=name,
            target=target,
            clock=clock,
            rate=rate,
            channels=channels,
            weights=weights,
            max_load=max_load,
            wait_states=wait_states,
            multiplier_cycles=1 if multiplier_cycles is None else multiplier_cycles,
            weights_in_ram=weights_in_ram,
            cc=cc,
            rated_counts=rated_counts,
            calibration=calibration,
            tolerance=tolerance,
            tflite=tflite,
            progress=progress,
        )
    print_result(result, as_json, _describe_export)


def _describe_export(result: ExportResult) -> Iterator[str]:
    yield from verify.describe_verification(result.verification, when="")
    yield from profile.describe_profile(result.profile)
    if result.input_scale:
        scales = (
            f"{side}s by the tables in {result.name}.h"
            if isinstance(scale, list)
            else f"{side} scale {scale:.6g}"
            for side, scale in (("input", result.input_scale), ("output", result.output_scale))
        )
        yield f"Real value = (integer - zero point) x scale: {', '.join(scales)}"
    yield from (f"{file.path}: {file.describe()}" for file in result.tflite)
    if result.notice:
        yield result.notice
    for path in result.edited_files_kept:
        yield f"Your edited file is kept as {path}"
    yield f"Wrote {result.directory}; start with {result.name}.h and report.html"
