"""The text, tables and plots of a search."""

from collections.abc import Sequence

from ctgen.model.results.experiments import EventTraces, Trial, Tuning
from ctgen.model.results.text import format_count
from ctgen.report.document import Document, Sections, build_numeric_table, format_percent
from ctgen.report.evaluation_page import build_evaluation_page, summarize_evaluation
from ctgen.report.page import Table

BEST_TRIAL_COUNT = 5
FRONT_TITLE = "The Pareto front of accuracy and cycles"


def describe_tuning(result: Tuning[object]) -> Document:
    cost, resumed = result.cost, f", {result.resumed} of them resumed" if result.resumed else ""
    summary = (
        f"{result.method.capitalize()} search on {result.data}: {format_count(len(result.trials), 'trials')}"
        f"{resumed}, and {format_count(result.rejected, 'shapes')} over the budget. The winner is "
        f"{result.winner.shape}: on {result.target} it takes {cost.cycles:,} cycles (modelled, with "
        f"wait states and margin), a load of {cost.load:.1%}, and {cost.flash_bytes:,} bytes of flash."
    )
    ranked = sorted(result.trials, key=lambda trial: 2 if trial.error is None else trial.error)
    sections: Sections = {
        "The best trials": [_build_trial_table(result, ranked[:BEST_TRIAL_COUNT])],
        FRONT_TITLE: [_build_trial_table(result, result.front)],
        "The winner on the test set": [summarize_evaluation(result.evaluation)],
        "Notes": [*result.notes],
    }
    return Document(f"Search for {result.output.name}", summary, sections)


def build_tuning_page(result: Tuning[object], traces: EventTraces | None) -> Document:
    from ctgen.report.figure import encode_picture
    from ctgen.report.search import plot_minimum_error, plot_pareto_front

    document = describe_tuning(result)
    sections = document.sections
    sections["The best trials"].insert(
        0, encode_picture(plot_minimum_error(result), "The minimum-error plot.")
    )
    sections[FRONT_TITLE].insert(0, encode_picture(plot_pareto_front(result), "Each trial that was trained."))
    sections["Every trial"] = [_build_trial_table(result, result.trials)]
    for title, blocks in build_evaluation_page(result.evaluation, traces).sections.items():
        sections[f"The winner: {title.lower()}"] = blocks
    return document


def _build_trial_table(result: Tuning[object], trials: Sequence[Trial]) -> Table:
    settings = sorted(result.winner.settings)
    positions = {item.number: position for position, item in enumerate(result.trials, 1)}
    rows = [
        [
            positions[trial.number],
            trial.shape,
            *(
                f"{value:.3g}" if isinstance(value, float) else value
                for _, value in sorted(trial.settings.items())
            ),
            trial.failure.partition(";")[0] or format_percent(trial.error),
            f"{trial.cost.cycles:,}",
            f"{trial.cost.flash_bytes:,}",
        ]
        for trial in trials
    ]
    names = (name.replace("_", " ").replace("l2", "L2") for name in settings)
    return build_numeric_table(
        ["trial", "hidden layers", *names, "validation error", "cycles", "flash"], rows
    )
