"""The options that export, verify, profile and tune share."""

from pathlib import Path
from typing import Annotated

import typer

ExportDirectory = Annotated[
    Path, typer.Argument(metavar="DIR", help="A directory that `ctgen export` wrote.")
]
TargetName = Annotated[str, typer.Option("--target", help="The target core; `ctgen targets` lists them.")]
Clock = Annotated[
    str | None, typer.Option(help="Core clock in Hz, such as 168MHz. [default: the target's typical value]")
]
Rate = Annotated[
    str | None,
    typer.Option(
        help="Inferences per second; affects only the budget. "
        "[default: the model's; an imported model has none, and no budget check]"
    ),
]
MaxLoad = Annotated[
    str | None, typer.Option(help="Percentage of the period that an inference may take. [default: 70%]")
]
WaitStates = Annotated[
    int | None, typer.Option(help="Flash wait states at --clock. [default: the target's typical value]")
]
MultiplierCycles = Annotated[
    int | None,
    typer.Option(
        metavar="1|32", help="Cycles per multiplication on a Cortex-M0+; see the data sheet. [default: 1]"
    ),
]
CrossCompiler = Annotated[
    str | None,
    typer.Option(
        "--cc",
        help="The cross compiler (a gcc, clang or zig), with any flags. "
        "[default: arm-none-eabi-gcc if installed, else zig]",
    ),
]
