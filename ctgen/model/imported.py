"""Builds a model from an imported network."""

from collections.abc import Sequence

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.common.errors import InputError
from ctgen.ir.limits import check_layers
from ctgen.ir.operator import Operator
from ctgen.ir.operators.dense import Dense
from ctgen.ir.operators.softmax import Softmax, center_logits
from ctgen.model.model import Model
from ctgen.quantization.calibration import CALIBRATION_ROWS, sample_rows
from ctgen.tasks.generic.task import GenericTask

MAX_CHECKED_ROWS = 16_384


def build_imported_model(
    name: str,
    operators: Sequence[Operator],
    rows: Floats | None,
    class_labels: Sequence[object] = (),
) -> Model:
    """`rows` are real inputs that span what the network will see; without them it cannot be quantized."""
    layers = [operator for operator in operators if isinstance(operator, Dense)]
    check_layers(layers)
    *_, logits, last = None, *operators
    if isinstance(last, Softmax) and isinstance(logits, Dense) and logits.activation == "linear":
        operators = [*operators[:-2], center_logits(logits), last]
    is_sigmoid = last is layers[-1] and layers[-1].activation == "sigmoid"
    output_count = layers[-1].output_count
    task = GenericTask(
        layers[0].input_count,
        output_count,
        labels=tuple(map(str, class_labels or range(max(output_count, 2)))),
        threshold=0.5 * is_sigmoid,
        has_class_scores=bool(class_labels) or is_sigmoid or isinstance(last, Softmax),
    )
    rows = np.empty((0, task.input_size)) if rows is None else rows
    calibration, vectors = (
        sample_rows(rows, 2 * CALIBRATION_ROWS, seed=0),
        sample_rows(rows, MAX_CHECKED_ROWS, seed=1),
    )
    model = Model.from_layers(name, task, operators, calibration=calibration, vectors=vectors)
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isfinite(model.run_float(calibration)["output"]).all():
            raise InputError(
                "the network cannot be scaled safely: its outputs overflow on the calibration rows"
            )
    return model
