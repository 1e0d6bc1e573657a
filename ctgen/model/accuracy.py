"""Compares a deployed form of a model with its reference, on the model's original rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ctgen.common.arrays import Array
from ctgen.ir.graph import Graph
from ctgen.model.model import Model
from ctgen.quantization.error import compute_output_ranges, is_bounded
from ctgen.tasks.task import NO_LABEL

MAX_ACCURACY_LOSS = 0.002
MAX_FLAGGED_FRACTION = 0.01


@dataclass(frozen=True)
class Accuracy:
    reference: str
    sample_count: int
    flagged_count: int
    """Samples whose status reports clipping or saturation, but not in the reference. The error omits them."""
    output_name: str
    output_errors: tuple[float, ...]
    """Each output's largest error, as a fraction of that output's range in the reference."""
    largest_error: float
    """The absolute error of the output with the largest relative one."""
    agreement: float | None = None
    """The fraction of samples with the reference's class."""
    float_accuracy: float | None = None
    integer_accuracy: float | None = None

    @property
    def relative_error(self) -> float:
        return max(self.output_errors)

    def describe(self) -> Iterator[str]:
        if self.agreement is not None:
            yield f"the same class on {self.agreement:.2%}"
        if self.float_accuracy is not None:
            yield f"accuracy {self.integer_accuracy:.2%}, in float {self.float_accuracy:.2%}"
        output = self.output_errors.index(self.relative_error) if len(self.output_errors) > 1 else None
        yield (
            f"largest error {self.largest_error:.3g}, {self.relative_error:.3%} of the range of "
            f"{self.output_name if output is None else f'{self.output_name} {output}'}"
        )
        if self.flagged_count:
            yield f"{self.flagged_count:,} samples clipped or saturated"

    def find_failure(self, tolerance: float) -> str | None:
        """With labels the accuracy decides; without, the largest error against `tolerance`."""
        if self.float_accuracy is not None and self.integer_accuracy is not None:
            if self.float_accuracy - self.integer_accuracy <= MAX_ACCURACY_LOSS:
                return None
            return (
                f"its accuracy is {self.integer_accuracy:.2%} against {self.float_accuracy:.2%} in float, "
                f"a loss of over {100 * MAX_ACCURACY_LOSS:g} points"
            )
        if self.flagged_count > MAX_FLAGGED_FRACTION * self.sample_count:
            return (
                f"it clips or saturates on {self.flagged_count:,} of {self.sample_count:,} calibration rows"
            )
        if self.relative_error <= tolerance:
            return None
        return (
            f"output {self.output_errors.index(self.relative_error)} differs from {self.reference} by up to "
            f"{100 * self.relative_error:.3g}% of its range, over --tolerance {100 * tolerance:g}%"
        )


class AccuracyReference:
    """The expected results for a model's vectors: from the source file's runtime, or else the float graph."""

    def __init__(self, model: Model) -> None:
        self._model, self._results = model, model.run_float(model.vectors)
        self._name = "the float model" if model.reference_outputs is None else "the source file"
        if model.reference_outputs is not None:
            self._results["output"] = model.reference_outputs

    def measure_accuracy(self, results: Array, graph: Graph) -> Accuracy:
        """`results` are for the model's vectors, in the formats of `graph`."""
        model, task = self._model, self._model.task
        actual, expected = (
            task.decode_results(*source)[..., task.continuous_outputs].reshape(results.size, -1)
            for source in ((results, graph), (self._results, model.graph))
        )
        is_valid = ~np.isnan(expected).any(axis=1)
        errors = np.abs(actual - expected)[is_valid]
        max_errors = np.nan_to_num(errors).max(axis=0)
        ranges = compute_output_ranges(expected[is_valid], bounded=is_bounded(model.graph.nodes[-1].operator))
        accuracy = Accuracy(
            self._name,
            results.size,
            int(np.isnan(errors).any(axis=1).sum()),
            task.output_name,
            tuple((max_errors / ranges).tolist()),
            float(max_errors[(max_errors / ranges).argmax()]),
        )
        if not task.is_classifier:
            return accuracy
        classes, expected_classes = (
            task.get_classes(results, graph),
            task.get_classes(self._results, model.graph),
        )
        accuracy = replace(accuracy, agreement=float(np.mean(classes == expected_classes)))
        if model.labels is None:
            return accuracy
        is_scored = model.labels != NO_LABEL
        return replace(
            accuracy,
            float_accuracy=float(np.mean((expected_classes == model.labels)[is_scored])),
            integer_accuracy=float(np.mean((classes == model.labels)[is_scored])),
        )
