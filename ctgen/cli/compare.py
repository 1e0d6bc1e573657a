"""ctgen compare"""

from typing import Annotated, Any

from typer import Option

from ctgen.cli import shell
from ctgen.cli.experiment_options import (
    DATA_OPTIONS,
    JobsOption,
    KindArgument,
    RecipeOption,
    ReportOption,
    add_options,
    format_document,
)


def _declare_comparison_options(
    recipe: RecipeOption = "default",
    only: Annotated[
        list[str] | None,
        Option(metavar="WORD", help="Select classifiers by name or part of it; repeatable. [default: all]"),
    ] = None,
    folds: Annotated[
        int | None, Option(help="The number of grouped folds. [default: 4 for CT, 5 for DGA]")
    ] = None,
    model: Annotated[
        str | None, Option(help="CT: a trained model to score as well. [default: the recipe's built-in]")
    ] = None,
    steps: Annotated[
        int | None, Option(help="CT: the autoencoders' weight updates per fold. [default: 2000; paper: 150]")
    ] = None,
    windows: Annotated[
        int | None, Option(help="CT: the baselines' training windows per fold. [default: 80000]")
    ] = None,
    jobs: JobsOption = None,
) -> None: ...


@add_options(_declare_comparison_options, *DATA_OPTIONS)
def run_command(
    kind: KindArgument, report: ReportOption = None, as_json: shell.JsonFlag = False, **options: Any
) -> None:
    """Train ctgen's network and the papers' baselines on the same folds."""
    from ctgen.api.compare import compare
    from ctgen.report.comparison_page import describe_comparison

    with shell.show_progress() as progress:
        result = compare(kind, report=report, progress=progress, **options)
    shell.print_result(result, as_json, lambda _: format_document(describe_comparison(result), report))
