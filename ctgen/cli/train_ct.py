"""ctgen train ct"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ctgen.cli import shell
from ctgen.cli.experiment_options import (
    RateOption,
    ReportOption,
    SeedOption,
    WidthsOption,
    add_options,
    declare_simulation_options,
    declare_study_options,
    format_report_table,
    parse_widths,
)

if TYPE_CHECKING:
    from ctgen.model.results.metrics import CtScores
    from ctgen.model.results.training import CtTraining


def _declare_training_options(
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")] = Path("ct.ctgen"),
    data: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            help="A training set, a COMTRADE or CSV study, or a directory of studies; "
            "repeatable. [default: none]",
        ),
    ] = None,
    recipe: Annotated[str, Option(help="The training recipe: default, small or paper.")] = "default",
    events: Annotated[
        int | None, Option(help="Events to simulate. [default: the recipe's, or 0 with a training set]")
    ] = None,
    steps: Annotated[
        int | None, Option(help="Weight updates in fine-tuning. [default: the recipe's]")
    ] = None,
    seed: SeedOption = 0,
    samples_per_cycle: RateOption = None,
    report: ReportOption = None,
) -> None: ...


@add_options(_declare_training_options, declare_simulation_options, declare_study_options)
def run_command(hidden: WidthsOption = None, as_json: shell.JsonFlag = False, **options: Any) -> None:
    """Train the CT saturation detector on simulated events or your own studies."""
    from ctgen.api.train_ct import train_ct

    with shell.show_progress() as progress:
        result = train_ct(hidden=parse_widths(hidden), progress=progress, **options)
    shell.print_result(result, as_json, _describe_training)


def format_score_table(scores: Mapping[str, CtScores]) -> list[str]:
    from ctgen.report.document import build_score_table

    return format_report_table(build_score_table(scores))


def _describe_training(result: CtTraining) -> Iterator[str]:
    yield f"Trained {'-'.join(map(str, result.widths))} on {result.events:,} events."
    yield "The integer model on the test set (delay in samples: median / 95th percentile):"
    by_kind = result.by_kind if len(result.by_kind) > 1 else {}
    yield from format_score_table({"all": result.scores} | by_kind)
    yield f"Agreement with float: {result.agreement_with_float:.2%}."
    yield f"Wrote {result.output}"
