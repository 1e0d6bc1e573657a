"""ctgen tune"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ctgen.cli import shell
from ctgen.cli.build_options import (
    Clock,
    CrossCompiler,
    MaxLoad,
    MultiplierCycles,
    Rate,
    TargetName,
    WaitStates,
)
from ctgen.cli.experiment_options import (
    DATA_OPTIONS,
    KindArgument,
    RecipeOption,
    ReportOption,
    add_options,
    format_document,
)
from ctgen.common.errors import InputError


def _declare_search_options(
    output: Annotated[
        Path | None, Option("--output", "-o", help="The model file to write. [default: KIND_tuned.ctgen]")
    ] = None,
    method: Annotated[
        str, Option("--method", "--search", help="The search method: bayesian, random or grid.")
    ] = "bayesian",
    trials: Annotated[
        int, Option(help="The total number of trials, including earlier runs and other workers.")
    ] = 20,
    recipe: RecipeOption = "default",
    steps: Annotated[
        int | None, Option(help="CT: weight updates per trial. [default: 600; paper: 40]")
    ] = None,
    final_steps: Annotated[
        int | None, Option(help="CT: weight updates for the winner. [default: 8000; paper: 1000]")
    ] = None,
    target: TargetName = "cortex-m4",
    clock: Clock = None,
    max_load: MaxLoad = None,
    max_flash: Annotated[
        str | None,
        Option(metavar="SIZE", help="The limit on code and weights in bytes, such as 8KB. [default: none]"),
    ] = None,
    rate: Rate = None,
    channels: Annotated[
        int | None, Option(help="Channels per inference. [default: 3 for CT, 1 for DGA]")
    ] = None,
    weights: Annotated[int, Option(metavar="8|16", help="Bits per weight.")] = 16,
    wait_states: WaitStates = None,
    multiplier_cycles: MultiplierCycles = None,
    cc: CrossCompiler = None,
    storage: Annotated[
        str | None,
        Option(
            metavar="URL",
            envvar="CTGEN_STORAGE",
            help="The database of trials, common to all workers. [default: an SQLite file beside the output]",
        ),
    ] = None,
) -> None: ...


@add_options(_declare_search_options, *DATA_OPTIONS)
def run_command(
    kind: KindArgument,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUES",
            help="a,b,c or low:high for depth, width, taper, activation, learning_rate, l2, momentum or "
            "batch_size; repeatable. [default: the task's search space]",
        ),
    ] = None,
    report: ReportOption = None,
    as_json: shell.JsonFlag = False,
    **options: Any,
) -> None:
    """Search for the most accurate model that fits a core; run it again to resume."""
    overrides = dict(map(_parse_override, vary or ()))
    from ctgen.api.tune import tune
    from ctgen.report.tuning_page import describe_tuning

    with shell.show_progress() as progress:
        result = tune(kind, vary=overrides, report=report, progress=progress, **options)
    shell.print_result(
        result, as_json, lambda _: format_document(describe_tuning(result), result.output, report)
    )


def _parse_override(text: str) -> tuple[str, str]:
    name, equals, values = text.partition("=")
    if not equals:
        raise InputError(f"--vary {text}: write it like activation=relu,tanh or width=16:64")
    return name, values
