"""The text, tables and plots of a comparison."""

from statistics import stdev

from ctgen.model.results.experiments import Comparison
from ctgen.model.results.text import format_count
from ctgen.report.document import Document, Sections, build_numeric_table, format_estimate, format_percent
from ctgen.report.evaluation_page import MEASURE_TITLES, format_measures
from ctgen.report.page import Table

MAX_ROC_CURVES = 6


def describe_comparison(result: Comparison) -> Document:
    best, total = result.classifiers[0], format_count(len(result.classifiers), "classifiers")
    summary = (
        f"{total} on {result.data}, in the same {result.folds} folds by "
        f"{result.intervals_by}; {best.metrics.samples:,} samples scored. The most accurate is {best.name}."
    )
    header = ["", "accuracy (95% interval)", "fold deviation", "training s", "predictions/s", "size kB"]
    rows = [
        [
            item.name,
            format_estimate(item.metrics.accuracy),
            format_percent(stdev(item.fold_accuracies)),
            "-" if item.training_seconds is None else f"{item.training_seconds:,.3f}",
            f"{float(f'{item.predictions_per_second:.2g}'):,.0f}",
            "-" if item.size_bytes is None else f"{item.size_bytes / 1000:,.1f}",
        ]
        for item in result.classifiers
    ]
    sections: Sections = {
        "Ranking": [build_numeric_table(header, rows)],
        "Errors against the best baseline": [
            f"{item.model} makes {item.error_ratio:.2f} times the errors of the best "
            f"{item.family} ({item.best})."
            for item in result.margins
            if item.error_ratio is not None
        ],
        "Notes": [*result.notes],
    }
    return Document("Classifiers compared", summary, sections)


def build_comparison_page(result: Comparison, kind: str) -> Document:
    from ctgen.report.classification import get_roc_curves, plot_ranking, plot_roc_curves
    from ctgen.report.figure import encode_picture

    (_, summary, sections), classifiers = describe_comparison(result), result.classifiers
    sections["Ranking"].insert(0, encode_picture(plot_ranking(classifiers), "Each dot is a fold."))
    leaders = {name for margin in result.margins for name in (margin.model, margin.best)}
    ordered = sorted(classifiers, key=lambda item: item.name not in leaders)
    curves = dict(
        [(item.name, rocs) for item in ordered if (rocs := get_roc_curves(item.metrics))][:MAX_ROC_CURVES]
    )
    if curves:
        by_class = {
            label: {name: rocs[label] for name, rocs in curves.items()}
            for label in next(iter(curves.values()))
        }
        caption = "The upper left quarter, for the best classifiers."
        sections["ROC curves"] = [encode_picture(plot_roc_curves(by_class), caption)]
    fold_titles = (f"fold {number}" for number in range(1, result.folds + 1))
    accuracies = [
        [item.name, *map(format_percent, [item.training_accuracy, *item.fold_accuracies])]
        for item in classifiers
    ]
    by_class_rows = [
        [item.name if index == 0 else "", name, *format_measures(class_metrics)]
        for item in classifiers
        for index, (name, class_metrics) in enumerate(item.metrics.classes.items())
    ]
    hyperparameters = [
        [item.name, "; ".join(dict.fromkeys(item.hyperparameters))]
        for item in classifiers
        if item.hyperparameters
    ]
    sections |= {
        "Accuracy by fold": [build_numeric_table(["", "on training data", *fold_titles], accuracies)],
        "Hyperparameters selected in the folds": [Table(hyperparameters)] if hyperparameters else [],
        "Each class against the rest": [
            build_numeric_table(["", "class", *MEASURE_TITLES.values(), "AUC"], by_class_rows)
        ],
    }
    return Document(f"{kind.upper()} classifiers compared", summary, sections)
