from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctgen.cli.build_options import ExportDirectory
from ctgen.cli.shell import JsonFlag, print_result

if TYPE_CHECKING:
    from ctgen.api.run import RunResult


def run_command(
    directory: ExportDirectory,
    inputs: Annotated[
        Path, typer.Argument(metavar="INPUTS.npy", help="One row per inference, in real units.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUTPUTS.npy",
            help="The file for the outputs, in real units; NaN where a row clipped or saturated. "
            "[default: none]",
        ),
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="LABELS.npy", help="True classes, by name or index, to score against. [default: none]"
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run an export's C on this machine, in real units."""
    from ctgen.api.run import run

    result = run(directory, inputs, output, labels=labels)
    print_result(result, as_json, _describe_result, omit=["outputs"] if output else [])


def _describe_result(result: RunResult) -> Iterator[str]:
    causes = ", ".join(f"{row_count:,} {cause}" for cause, row_count in result.invalid_counts.items())
    yield f"{result.result_count:,} results; {sum(result.invalid_counts.values()):,} are NaN ({causes})"
    if result.accuracy is not None:
        yield f"Accuracy {result.accuracy:.2%}, in float {result.float_accuracy:.2%}"
    yield f"Wrote {result.output_path}" if result.output_path else str(result.outputs)
