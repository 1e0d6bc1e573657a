"""ctgen train dga"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ctgen.cli import shell
from ctgen.cli.experiment_options import (
    ReportOption,
    SeedOption,
    WidthsOption,
    add_options,
    declare_table_options,
    format_report_table,
    parse_widths,
)

if TYPE_CHECKING:
    from ctgen.model.results.training import DgaTraining

MAX_SKIPPED_ROWS_SHOWN = 5
MAX_SOURCES_SHOWN = 20


def _create_override(description: str, *names: str) -> Any:
    return Option(*names, help=f"{description} [default: the recipe's]")


def _declare_training_options(
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")] = Path("dga.ctgen"),
    recipe: Annotated[str, Option(help="The training recipe: default or paper.")] = "default",
    folds: Annotated[int, Option(help="Folds of cross-validation; 0 skips it.")] = 5,
    seed: SeedOption = 0,
    report: ReportOption = None,
    initialiser: Annotated[
        str | None, _create_override("xavier, he, or auto to suit the activation.")
    ] = None,
    synthetic: Annotated[
        int | None, _create_override("Synthetic samples for distillation; 0 trains on the labels.")
    ] = None,
    optimiser: Annotated[
        str | None, _create_override("adam, sgdm, rmsprop or scg.", "--optimiser", "--optimizer")
    ] = None,
    epochs: Annotated[int | None, _create_override("Passes over the training set.")] = None,
    batch_size: Annotated[int | None, _create_override("Samples per weight update.")] = None,
    learning_rate: Annotated[float | None, _create_override("The initial learning rate.")] = None,
    momentum: Annotated[float | None, _create_override("SGD's momentum, or Adam's gradient decay.")] = None,
    square_decay: Annotated[
        float | None, _create_override("Adam's and RMSprop's squared gradient decay.")
    ] = None,
    l1: Annotated[float | None, _create_override("The L1 penalty on the weights.")] = None,
    l2: Annotated[float | None, _create_override("The L2 penalty on the weights.")] = None,
    dropout: Annotated[float | None, _create_override("The fraction of hidden units to drop.")] = None,
    patience: Annotated[
        int | None, _create_override("Stop after this many epochs without a lower validation loss; 0 is off.")
    ] = None,
    clip: Annotated[float | None, _create_override("The gradient's maximum L2 norm; 0 is off.")] = None,
    schedule: Annotated[
        str | None, _create_override("The learning rate schedule: constant, step or cosine.")
    ] = None,
    step_epochs: Annotated[int | None, _create_override("Epochs between steps of the step schedule.")] = None,
    step_factor: Annotated[
        float | None, _create_override("The factor on the learning rate at each step.")
    ] = None,
) -> None: ...


@add_options(_declare_training_options, declare_table_options)
def run_command(
    data: Annotated[Path, Option(metavar="TABLE", help="CSV or xlsx with the five gases and a label.")],
    hidden: WidthsOption = None,
    activation: Annotated[str | None, _create_override("relu, tanh, sigmoid or none.")] = None,
    as_json: shell.JsonFlag = False,
    **options: Any,
) -> None:
    """Train the dissolved-gas model on a table of labelled samples."""
    from ctgen.api.train_dga import train_dga

    options["activation"] = "linear" if activation == "none" else activation
    with shell.show_progress() as progress:
        result = train_dga(data, hidden=parse_widths(hidden), progress=progress, **options)
    shell.print_result(result, as_json, _describe_training)


def _describe_training(result: DgaTraining) -> Iterator[str]:
    from ctgen.report.training_page import build_accuracy_table

    shape = "-".join(map(str, result.widths))
    yield f"Trained {shape} on {result.samples:,} samples in {result.groups:,} groups."
    if result.skipped:
        yield f"Rows skipped: {len(result.skipped):,}"
        yield from (f"  {cause}" for cause in result.skipped[:MAX_SKIPPED_ROWS_SHOWN])
    if result.absent_classes:
        yield f"No sample is labelled {' or '.join(result.absent_classes)}, so that was not learned."
    if validation := result.cross_validation:
        yield f"Accuracy in {validation.folds} grouped folds, with the integer network:"
        yield from format_report_table(build_accuracy_table(validation, {}))[: 2 + MAX_SOURCES_SHOWN]
        yield (
            f"Expected calibration error {validation.calibration_error:.3f}; "
            f"agreement with float {validation.agreement_with_float:.2%}."
        )
    if result.notice:
        yield result.notice
    yield f"Wrote {result.output}"
