"""Cross-validation of the integer model, with the classical methods as baselines."""

import numpy as np

from ctgen.common.arrays import Array, Bools
from ctgen.common.progress import Progress, ignore_progress
from ctgen.ir.fixed_point import PROBABILITY_ONE
from ctgen.model.model import quantize_model
from ctgen.model.results.metrics import CrossValidation, DgaAccuracies
from ctgen.tasks.dga.classical import apply_classical_methods
from ctgen.tasks.dga.faults import NORMAL, convert_class_masks, parse_labels
from ctgen.tasks.dga.front_end import convert_to_tenths
from ctgen.tasks.dga.gate import apply_gate
from ctgen.tasks.dga.samples import GasSamples
from ctgen.trainer.dga.calibration import compute_calibration_error
from ctgen.trainer.dga.config import DgaTrainingConfig
from ctgen.trainer.dga.folds import split_folds
from ctgen.trainer.dga.training import train_classifier


def cross_validate(
    samples: GasSamples,
    config: DgaTrainingConfig,
    fold_count: int = 5,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> CrossValidation:
    task, tenths = config.task, convert_to_tenths(samples.ppm)
    results, float_results = np.zeros((2, len(samples)), task.result_dtype)
    for number, (training_rows, test_rows) in enumerate(split_folds(samples, fold_count, seed), 1):
        fold_progress = _prefix_progress(progress, f"fold {number} of {fold_count}")
        model = train_classifier(samples[training_rows], config, seed, fold_progress).model
        results[test_rows] = quantize_model(model).run(tenths[test_rows])
        float_results[test_rows] = model.run_float(tenths[test_rows])

    rows, labels = np.arange(len(samples)), convert_class_masks(samples.labels, task.class_names)
    correct = labels[rows, results["network"]]
    gated_correct = np.where(find_gated(samples), labels[:, NORMAL], correct)
    classical = {
        name: match_classical_labels(predictions, samples.labels, task.class_names)
        for name, predictions in apply_classical_methods(samples.ppm).items()
    }

    def compute_accuracies(mask: Bools) -> DgaAccuracies:
        baselines = {name: float(matches[mask].mean()) for name, matches in classical.items()}
        return DgaAccuracies(
            int(mask.sum()), float(correct[mask].mean()), float(gated_correct[mask].mean()), baselines
        )

    sources = sorted(set(samples.sources) - {""})
    confidence = results["probability"][rows, results["network"]] / PROBABILITY_ONE
    return CrossValidation(
        fold_count,
        compute_accuracies(np.ones(len(samples), bool)),
        {source: compute_accuracies(samples.sources == source) for source in sources},
        compute_calibration_error(confidence, correct),
        float(np.mean(results["network"] == float_results["network"])),
    )


def find_gated(samples: GasSamples) -> Bools:
    """A mask of the samples that the low-gas gate classifies as normal."""
    return apply_gate(samples.ppm, samples.o2_n2).gated


def match_classical_labels(predictions: Array, labels: Bools, class_names: tuple[str, ...]) -> Bools:
    """A mask of the predictions that have a class in common with their label.

    D1/D2 matches either class; DT and S match none.
    """
    predicted = convert_class_masks(parse_labels(predictions), class_names)
    common = predicted & convert_class_masks(labels, class_names)
    return np.asarray(common.any(axis=1))


def _prefix_progress(progress: Progress, prefix: str) -> Progress:
    return lambda stage, done, total: progress(f"{prefix}, {stage}", done, total)
