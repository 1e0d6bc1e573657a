"""Migrates format 1 model files, which stored a list of dense layers in place of a graph."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from ctgen.common.arrays import Array
from ctgen.common.text import to_builtin
from ctgen.ir.activations import ActivationTable
from ctgen.ir.fixed_point import LOGIT_FRACTION_BITS, PROBABILITY_ONE
from ctgen.ir.operator import IntegerOperator, Operator
from ctgen.ir.operators.conversion import Saturate
from ctgen.ir.operators.dense import Arithmetic, Dense, IntegerDense, Monitor
from ctgen.ir.operators.rescale import Rescale
from ctgen.ir.operators.softmax import IntegerSoftmax, Softmax
from ctgen.ir.tensor import Quantization
from ctgen.model.imported import build_imported_model
from ctgen.model.serialization import encode_graph
from ctgen.quantization.quantizer import replace_float_nodes
from ctgen.tasks.task import FixedPointTask, load_task_class

ARITHMETICS: dict[str, Arithmetic] = {"wide": "w16a16", "packed": "w8a16", "narrow": "w8a8"}
MONITORS: dict[str, Monitor] = {"relu": "upper", "linear": "both"}
EXPORTED_TASK_FIELDS: dict[str, dict[str, Any]] = {"ct": {"noise_floor": None}, "dga": {"result_version": 1}}
"""The task fields that reproduce the C of a format 1 export. A model file takes the current defaults."""


def migrate_format_1(
    description: dict[str, Any], arrays: dict[str, Array], *, quantized: bool
) -> dict[str, Any]:
    """Returns the format 2 description and adds its arrays; with the integer graph if `quantized`."""
    layers: list[Operator] = [
        msgspec.convert(
            {"weights": f"weights{index}", "bias": f"bias{index}", "activation": activation},
            Dense,
            dec_hook=lambda _, name: arrays[name],
        )
        for index, activation in enumerate(description["activations"])
    ]
    migrate_task = _migrate_imported if description["kind"] == "net" else _migrate_fixed_point
    return description | migrate_task(description, arrays, layers, quantized)


def _migrate_fixed_point(
    description: Mapping[str, Any], arrays: dict[str, Array], layers: list[Operator], quantized: bool
) -> dict[str, Any]:
    fields = description["task"] | (EXPORTED_TASK_FIELDS[description["kind"]] if quantized else {})
    task = msgspec.convert(fields, load_task_class(description["kind"]))
    if not isinstance(task, FixedPointTask):
        raise ValueError(f"format 1 has no task {task.kind!r}")
    graph = task.build_graph(layers)
    migrated = {"task": fields, "graph": encode_graph(graph, arrays)}
    if quantized:
        operators = [Saturate(task.feature_bits), *_read_integer_layers(description, arrays)]
        arrays["test_vectors"] = arrays["vectors"]
        migrated["integer_graph"] = encode_graph(replace_float_nodes(graph, operators), arrays)
    return migrated


def _migrate_imported(
    description: Mapping[str, Any], arrays: dict[str, Array], layers: list[Operator], quantized: bool
) -> dict[str, Any]:
    """Format 1 stored an imported model's rows as integers, and its formats as fields of the task."""
    fields = description["task"]
    for name in ("calibration", "vectors"):
        arrays[name] = arrays[name] * float(fields["input_scale"])
    model = build_imported_model("", layers + [Softmax()] * fields["softmax"], arrays["calibration"])
    migrated = {
        "kind": model.task.kind,
        "task": msgspec.to_builtins(model.task, enc_hook=to_builtin),
        "graph": encode_graph(model.graph, arrays),
    }
    if quantized:
        fields = description["integer_task"]
        operators: list[IntegerOperator] = [Saturate(fields["bits"], monitored=True)]
        if fields["gains"]:
            operators.insert(
                0, Rescale(np.array(fields["offsets"]), np.array(fields["gains"]), fields["bits"])
            )
        # That C reports no saturation, so `run` takes the status from this graph.
        monitors = [MONITORS.get(activation, "none") for activation in description["activations"]]
        monitors[-1] = "none" if fields["softmax"] else monitors[-1]
        integer_layers = _read_integer_layers(description, arrays)
        operators += (
            replace(layer, monitor=monitor) for layer, monitor in zip(integer_layers, monitors, strict=True)
        )
        operators += [IntegerSoftmax(LOGIT_FRACTION_BITS)] * fields["softmax"]
        input_format = Quantization.from_scale(fields["input_scale"], fields["inputs"])
        output_scale = 1 / PROBABILITY_ONE if fields["softmax"] else fields["layer_scale"]
        output_format = Quantization.from_scale(output_scale, fields["outputs"])
        arrays["test_vectors"] = input_format.quantize(arrays["vectors"])
        graph = replace_float_nodes(model.graph, operators, input_format, output_format)
        migrated["integer_graph"] = encode_graph(graph, arrays)
    return migrated


def _read_integer_layers(description: Mapping[str, Any], arrays: Mapping[str, Array]) -> list[IntegerDense]:
    layers = []
    for index, fields in enumerate(description["integer_layers"]):
        values = arrays.get(f"curve{index}")
        layers.append(
            IntegerDense(
                arrays[f"integer_weights{index}"],
                arrays[f"integer_bias{index}"],
                ARITHMETICS[fields["arithmetic"]],
                fields["shift"],
                fields["bits"],
                fields["signed"],
                None
                if values is None
                else ActivationTable(fields["bits"], values, arrays.get(f"slopes{index}")),
            )
        )
    return layers
