"""`train dga`: cross-validates a configuration, and then trains it on all samples."""

import hashlib
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from ctgen.common.progress import Progress
from ctgen.model.model import Model, quantize_model
from ctgen.model.results.metrics import CrossValidation
from ctgen.model.results.training import DgaTraining
from ctgen.tasks.dga.faults import convert_class_masks
from ctgen.tasks.dga.front_end import convert_to_tenths
from ctgen.tasks.dga.samples import GasSamples
from ctgen.trainer.dga.config import DgaTrainingConfig
from ctgen.trainer.dga.scoring import cross_validate
from ctgen.trainer.dga.training import check_trainable, train_classifier
from ctgen.trainer.metadata import format_scores


def compute_data_digest(samples: GasSamples) -> str:
    """Identifies the gas concentrations, in any row order or file format."""
    distinct_rows = np.unique(convert_to_tenths(samples.ppm), axis=0)
    return hashlib.sha256(distinct_rows.astype("<u4").tobytes()).hexdigest()[:12]


def describe_provenance(samples: GasSamples, file_name: str, leave_out: str | None) -> dict[str, Any]:
    return {"data": file_name, "data_digest": compute_data_digest(samples), "left_out": leave_out}


def validate_and_train(
    samples: GasSamples,
    config: DgaTrainingConfig,
    fold_count: int,
    seed: int,
    output: Path,
    progress: Progress,
) -> tuple[Model, DgaTraining]:
    """A `fold_count` of 0 skips the cross-validation."""
    check_trainable(samples, config, seed)
    validation = cross_validate(samples, config, fold_count, seed, progress) if fold_count else None
    trained = train_classifier(samples, config, seed, progress)
    model = replace(trained.model, scores=_summarize_scores(validation) if validation else {})
    quantize_model(model)  # Rejects a model that could not be exported.
    class_names = config.task.class_names
    is_present = convert_class_masks(samples.labels, class_names).any(axis=0)
    return model, DgaTraining(
        output,
        config.widths,
        len(samples),
        len(set(samples.groups)),
        skipped=(),
        absent_classes=tuple(compress(class_names, ~is_present)),
        cross_validation=validation,
        history=trained.history,
        credits=model.credits,
        notice=model.notice,
    )


def _summarize_scores(validation: CrossValidation) -> dict[str, Any]:
    """Omits the names of the sources, which may be a user's customers."""
    scores = {
        "accuracy": validation.overall.network,
        "accuracy_with_gate": validation.overall.with_gate,
        "calibration_error": validation.calibration_error,
        "agreement_with_float": validation.agreement_with_float,
    }
    return format_scores(f"{validation.folds} grouped folds", scores)
