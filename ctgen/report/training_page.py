"""The text, tables and plots of `train ct` and `train dga`."""

from collections.abc import Mapping

from ctgen.model.results.metrics import CrossValidation
from ctgen.model.results.training import CtTraining, DgaTraining, History, Pretraining
from ctgen.report.document import (
    Document,
    Sections,
    build_credit_tables,
    build_numeric_table,
    build_score_table,
    format_percent,
)
from ctgen.report.page import Block, Table
from ctgen.tasks.dga.classical import METHODS


def build_ct_training_page(result: CtTraining, pretraining: Pretraining | None) -> Document:
    summary = (
        f"{'-'.join(map(str, result.widths))} on {result.events:,} events. The integer model's accuracy on "
        f"the test set is {format_percent(result.scores.accuracy)}."
    )
    caption = "The validation set is not used for weight updates."
    sections: Sections = {
        "Learning curves": _plot_history(result.history, caption),
        "Pre-training": _plot_pretraining(pretraining) if pretraining else [],
        "On the test set": [build_score_table({"all": result.scores} | result.by_kind)],
    }
    return Document(f"Training of {result.output.name}", summary, sections)


def build_dga_training_page(result: DgaTraining, *, is_distilled: bool) -> Document:
    summary = f"{'-'.join(map(str, result.widths))} on {result.samples:,} samples."
    if validation := result.cross_validation:
        accuracy = format_percent(validation.overall.network)
        summary += f" In {validation.folds} grouped folds, its accuracy is {accuracy}."
    caption = (
        "On synthetic samples: this accuracy is the agreement with the teacher, a kernel model."
        if is_distilled
        else "The validation set is a fifth of the groups."
    )
    titles = {name: method.title for name, method in METHODS.items()}
    sections: Sections = {
        "Learning curves": _plot_history(result.history, caption),
        "Cross-validation": [build_accuracy_table(validation, titles)] if validation else [],
        "Training data": [*build_credit_tables(result.credits), *filter(None, [result.notice])],
    }
    return Document(f"Training of {result.output.name}", summary, sections)


def build_accuracy_table(validation: CrossValidation, method_titles: Mapping[str, str]) -> Table:
    """One row per source. A classical method without an entry in `method_titles` is headed by its key."""
    rows = []
    for source, scores in [("all", validation.overall), *validation.by_source.items()]:
        accuracies = scores.network, scores.with_gate, *scores.classical.values()
        rows.append([source, f"{scores.samples:,}", *(format_percent(value, 1) for value in accuracies)])
    methods = (method_titles.get(name, name) for name in validation.overall.classical)
    return build_numeric_table(["source", "samples", "network", "with gate", *methods], rows)


def _plot_history(history: History, caption: str) -> list[Block]:
    from ctgen.report.figure import encode_picture
    from ctgen.report.training import plot_learning_curves

    plots = {
        "loss": {"training": history.loss, "validation": history.validation_loss},
        "accuracy": {"training": history.accuracy, "validation": history.validation_accuracy},
    }
    return [encode_picture(plot_learning_curves(plots), caption)]


def _plot_pretraining(pretraining: Pretraining) -> list[Block]:
    from ctgen.report.figure import encode_picture
    from ctgen.report.training import plot_features, plot_learning_curves, plot_reconstructions

    whitened_axis = "whitened input: samples, averages, then fluxes and levels"
    axis = whitened_axis if pretraining.peak_scaled else "age in samples"
    titles = "reconstructed by the first layer", "by the full stack"
    reconstructions = dict(zip(titles, pretraining.reconstructions, strict=False))
    losses = {
        f"loss of layer {number}": {"training": loss} for number, loss in enumerate(pretraining.losses, 1)
    }
    examples = plot_reconstructions(pretraining.windows, reconstructions, axis)
    features = plot_features(pretraining.encoder_weights, axis)
    return [
        encode_picture(plot_learning_curves(losses), "Each autoencoder's reconstruction error."),
        encode_picture(examples, "Reconstructions, from small inputs to large."),
        encode_picture(features, "Learned features: the first layer's weights before fine-tuning."),
    ]
