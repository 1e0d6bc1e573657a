"""A graph whose network is a Python function, to test a task's postprocessing on chosen outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ctgen.ir.operator import FloatOperator


@dataclass(frozen=True)
class FunctionOperator(FloatOperator):
    name: ClassVar[str] = "function"

    function: Callable
    output_count: int

    def infer_shape(self, *shapes):
        return (self.output_count,)

    def run(self, *inputs):
        return self.function(inputs[0])


def build_function_graph(task, function):
    """`function` maps a batch of real features to real outputs."""
    return task.build_graph([FunctionOperator(function, task.output_count)])


def build_scripted_graph(task, outputs):
    """`outputs` are int16 values: one row for every inference, or one row per inference of a single batch."""
    real_outputs = np.multiply(outputs, task.output_scale)
    return build_function_graph(
        task, lambda features: np.broadcast_to(real_outputs, (len(features), task.output_count))
    )
