"""ctgen evaluate"""

from typing import Annotated, Any

from typer import Argument, Option

from ctgen.cli import shell
from ctgen.cli.experiment_options import DATA_OPTIONS, JobsOption, ReportOption, add_options, format_document


@add_options(*DATA_OPTIONS)
def run_command(
    model: Annotated[str, Argument(metavar="MODEL", help="A built-in (ct, ct-small, dga) or a model file.")],
    folds: Annotated[
        int, Option(metavar="K", help="Retrain and score the model's recipe in K folds; 0 scores the model.")
    ] = 0,
    steps: Annotated[
        int | None, Option(help="CT: weight updates per fold. [default: as many per event as the model had]")
    ] = None,
    jobs: JobsOption = None,
    report: ReportOption = None,
    as_json: shell.JsonFlag = False,
    **options: Any,
) -> None:
    """Score a model: confusion matrix, per-class metrics, ROC and confidence intervals."""
    from ctgen.api.evaluate import evaluate
    from ctgen.report.evaluation_page import describe_evaluation

    with shell.show_progress() as progress:
        result = evaluate(
            model, folds=folds, steps=steps, jobs=jobs, report=report, progress=progress, **options
        )
    shell.print_result(result, as_json, lambda _: format_document(describe_evaluation(result), report))
