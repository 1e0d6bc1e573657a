"""The text, tables and plots of an evaluation."""

from statistics import mean, stdev

from ctgen.model.results.experiments import CtEvaluation, Evaluation, EventTraces
from ctgen.model.results.metrics import MEASURES, ClassMetrics, Metrics
from ctgen.model.results.text import format_count
from ctgen.report.document import (
    Document,
    Sections,
    build_credit_tables,
    build_numeric_table,
    build_score_table,
    format_estimate,
    format_percent,
)
from ctgen.report.page import Block, Table

MEASURE_TITLES = {name: name.upper() if name in ("f1", "mcc") else name for name in MEASURES}


def summarize_evaluation(result: Evaluation) -> str:
    folds = len(result.fold_accuracies)
    subject = f"The recipe of {result.model}, retrained in {folds} folds," if folds else result.model
    accuracy = format_estimate(result.integer.accuracy)
    float_accuracy = format_percent(result.floating.accuracy.value)
    return (
        f"{subject} on {result.data}: accuracy {accuracy} in integers, {float_accuracy} in float; "
        f"they agree on {format_percent(result.agreement_with_float)}. Intervals are 95%, "
        f"by {result.intervals_by}."
    )


def describe_evaluation(result: Evaluation) -> Document:
    metrics = result.integer
    confusion = [
        [name, *(f"{cell:,}" for cell in row)]
        for name, row in zip(metrics.classes, metrics.confusion, strict=True)
    ]
    sections: Sections = {
        "Notes": [*result.notes],
        "Confusion matrix": [build_numeric_table(["label \\ predicted", *metrics.classes], confusion)],
        "Each class against the rest": [_build_class_table(metrics, result.floating)],
    }
    if folds := result.fold_accuracies:
        header = [*(f"fold {number}" for number in range(1, len(folds) + 1)), "mean", "deviation"]
        accuracies = map(format_percent, [*folds, mean(folds), stdev(folds)])
        sections["Folds"] = [build_numeric_table(["", *header], [["accuracy", *accuracies]])]
    if result.ct:
        sections["Events"] = _describe_detection(result.ct)
    if result.dga:
        estimates = {"network": metrics.accuracy, "network, with the gas gate": result.dga.with_gate}
        rows = [[name, format_estimate(item)] for name, item in (estimates | result.dga.classical).items()]
        sections["Beside the classical methods"] = [build_numeric_table(["", "accuracy"], rows)]
    return Document(f"Evaluation of {result.model}", summarize_evaluation(result), sections)


def build_evaluation_page(result: Evaluation, traces: EventTraces | None) -> Document:
    from ctgen.report.classification import plot_classifier
    from ctgen.report.events import plot_events
    from ctgen.report.figure import encode_picture

    document, metrics = describe_evaluation(result), result.integer
    sections = document.sections
    caption = "The integer model: each label's predictions, and each class's ROC."
    sections["Confusion matrix"] = [encode_picture(plot_classifier(metrics), caption)]
    variants = metrics, result.floating
    rows = [
        [name, title, *(format_estimate(getattr(variant.classes[name], measure)) for variant in variants)]
        for name in metrics.classes
        for measure, title in MEASURE_TITLES.items()
    ]
    header = ["class", "", "integer", "float"]
    sections["Float beside integer, with intervals"] = [Table(rows, header, "<<>>")]
    if result.ct and traces:
        titles = [
            f"Event {event.row} ({event.kind}): {event.failure}, {event.wrong_samples:,} samples wrong"
            for event in result.ct.worst
        ]
        figure = plot_events(traces.events, traces.results, titles)
        caption = "Labels are along the top, and predictions along the bottom."
        sections["The worst events"] = [encode_picture(figure, caption)]
    sections["The model's training data"] = build_credit_tables(result.credits)
    return document


def _format_auc(metrics: ClassMetrics) -> str:
    return f"{metrics.roc.auc:.4f}" if metrics.roc else "-"


def format_measures(metrics: ClassMetrics) -> list[str]:
    return [*(format_percent(getattr(metrics, measure).value) for measure in MEASURES), _format_auc(metrics)]


def _build_class_table(integer: Metrics, floating: Metrics) -> Table:
    rows = []
    for name, item in integer.classes.items():
        float_cells = format_percent(floating.classes[name].f1.value), _format_auc(floating.classes[name])
        rows.append([name, f"{item.samples:,}", *format_measures(item), *float_cells])
    header = ["", "samples", *MEASURE_TITLES.values(), "AUC", "float F1", "float AUC"]
    return build_numeric_table(header, rows)


def _describe_detection(result: CtEvaluation) -> list[Block]:
    scores, by_kind = result.integer, result.by_kind if len(result.by_kind) > 1 else {}
    healthy = format_count(scores.healthy_events, "healthy events")
    saturated = format_count(scores.saturated_events, "saturated events")
    return [
        f"False alarms in {healthy}: {format_estimate(result.false_alarm_rate)}.",
        f"Residual in {saturated}: {format_estimate(result.residual)}, "
        f"from {format_percent(scores.uncompensated)} uncompensated.",
        "Delay is in samples: the median / the 95th percentile.",
        build_score_table({"all, integer": scores, "all, float": result.floating} | by_kind),
    ]
