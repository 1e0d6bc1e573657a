"""Builds a model's TFLite files, and holds each to the accuracy check of the C."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from ctgen.common.arrays import Array, Floats
from ctgen.formats.tflite.builder import VARIANTS, build_tflite_file
from ctgen.formats.tflite.interpreter import load_tflite_function
from ctgen.ir.operator import FloatOperator
from ctgen.ir.operators.conversion import Dequantize, Quantize
from ctgen.ir.operators.dense import Dense
from ctgen.ir.operators.softmax import Softmax
from ctgen.ir.tensor import Shape
from ctgen.model.accuracy import Accuracy, AccuracyReference
from ctgen.model.model import Model


@dataclass(frozen=True)
class TfliteFile:
    path: str
    """Relative to the export directory."""
    accuracy: Accuracy | None
    failure: str | None
    """Why the file was not written, if it was not."""

    def describe(self) -> str:
        if self.failure or not self.accuracy:
            return f"not written: {self.failure}"
        return "; ".join(self.accuracy.describe())


@dataclass(frozen=True)
class _TfliteNetwork(FloatOperator):
    """Stands for a model's layers in its graph, so that any feedback runs through the file."""

    name: ClassVar[str] = "tflite_network"

    function: Callable[[Floats], Floats]
    output_count: int

    def infer_shape(self, *shapes: Shape) -> Shape:
        return (self.output_count,)

    def run(self, *inputs: Array) -> Floats:
        return self.function(inputs[0])


def build_checked_files(
    model: Model, name: str, reference: AccuracyReference, tolerance: float
) -> tuple[list[TfliteFile], dict[str, bytes]]:
    """Returns a result for every variant, and the contents of those that pass, by path."""
    paths = {variant: f"tflite/{name}_{variant}.tflite" for variant in VARIANTS}
    nodes = [node for node in model.graph.float_nodes if not isinstance(node.operator, Dequantize | Quantize)]
    if unsupported := sorted(
        {node.operator.name for node in nodes if not isinstance(node.operator, Dense | Softmax)}
    ):
        reason = f"ctgen does not write {' or '.join(unsupported)} to TFLite"
        return [TfliteFile(path, None, reason) for path in paths.values()], {}
    calibration = model.collect_tensor(model.calibration, nodes[0].inputs[0])
    output_limit = min(
        (32767 * operator.scale for operator in model.graph.get_operators(Quantize)), default=math.inf
    )
    results, contents = [], {}
    for variant, path in paths.items():
        content = build_tflite_file(
            model.layers, isinstance(nodes[-1].operator, Softmax), calibration, variant, output_limit
        )
        # The runtimes differ in how they round, so a file must pass both ways.
        for single_rounding in (False, True)[: 1 + (variant != "float")]:
            network = _TfliteNetwork(
                load_tflite_function(content, single_rounding=single_rounding), model.task.output_count
            )
            graph = model.task.build_graph([network])
            accuracy = reference.measure_accuracy(model.task.run(model.vectors, graph), graph)
            if failure := accuracy.find_failure(tolerance):
                break
        else:
            contents[path] = content
        results.append(TfliteFile(path, accuracy, failure))
    return results, contents
