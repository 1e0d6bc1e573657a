"""Random networks, and firmware generated from them."""

import importlib.util
import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import ctgen
from ctgen.codegen.execution.runner import write_files
from ctgen.codegen.options import BuildOptions
from ctgen.codegen.pipeline import plan_build
from ctgen.codegen.render import render_firmware
from ctgen.codegen.targets import TARGETS
from ctgen.ir.operators.dense import Dense
from ctgen.ir.operators.softmax import Softmax
from ctgen.model.imported import build_imported_model
from ctgen.model.model import quantize_model


def generate_layers(sizes, activations, rng, gain=1.5):
    if isinstance(activations, str):
        activations = [activations] * (len(sizes) - 1)
    return tuple(
        Dense(
            rng.normal(0, gain / np.sqrt(inputs), (outputs, inputs)), rng.normal(0, 0.2, outputs), activation
        )
        for (inputs, outputs), activation in zip(itertools.pairwise(sizes), activations, strict=True)
    )


def generate_model(sizes=(9, 7, 3), activations="relu", seed=0, softmax=False, uneven=False):
    """With `uneven`, the inputs have different ranges and offsets."""
    rng = np.random.default_rng(seed)
    layers, inputs = generate_layers(sizes, activations, rng), rng.uniform(-1, 1, (200, sizes[0]))
    if uneven:
        spans = np.geomspace(1, 50, sizes[0])
        first, inputs = layers[0], (inputs + 2) * spans
        layers = (
            Dense(first.weights / spans, first.bias - 2 * first.weights.sum(1), first.activation),
            *layers[1:],
        )
    return build_imported_model("net", [*layers, *[Softmax()] * softmax], inputs)


def create_plan(model, target="cortex-m4", weights=16, channels=1, name="net", **options):
    build_options = BuildOptions(TARGETS[target], name, channels, weights, **options)
    return plan_build(quantize_model(model, build_options.arithmetic), build_options)


def write_firmware(plan, directory):
    return write_files(render_firmware(plan), directory)


def import_tflite_interpreter():
    """The module of whichever TFLite runtime is installed."""
    name = "tflite_runtime" if importlib.util.find_spec("tflite_runtime") else "ai_edge_litert"
    return pytest.importorskip(f"{name}.interpreter", reason="no TFLite runtime has a build for this Python")


def measure_errors(quantized, rows, axis=0):
    """Each output's largest error against the float graph, over the range along `axis`; NaN rows aside."""
    task, graph, expected = quantized.task, quantized.graph, quantized.source.run_float(rows)["output"]
    actual = task.decode_results(quantized.run(task.encode_inputs(rows, graph)), graph)
    assert np.isnan(actual).mean() < 0.05
    return np.nanmax(np.abs(actual - expected), axis=0) / np.ptp(expected, axis=axis)


def check_elementwise_export(directory, position, operator, *constants, **attributes):
    """Exports two dense layers with an ONNX `operator` before (0), between (1) or after (2) them."""
    rng = np.random.default_rng(position)
    arrays = {"w0": rng.normal(0, 0.5, (6, 12)), "w1": rng.normal(0, 0.5, (12, 3))}
    arrays |= {f"c{index}": np.array(value) for index, value in enumerate(constants)}
    steps = [("MatMul", ["w0"], {}), ("MatMul", ["w1"], {})]
    steps.insert(position, (operator, list(arrays)[2:], attributes))
    nodes = [
        helper.make_node(name, [f"v{index}", *inputs], [f"v{index + 1}"], **values)
        for index, (name, inputs, values) in enumerate(steps)
    ]
    source, result = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, size])
        for name, size in (("v0", 6), ("v3", 3))
    )
    initializers = [numpy_helper.from_array(array.astype(np.float32), name) for name, array in arrays.items()]
    model = helper.make_model(helper.make_graph(nodes, "net", [source], [result], initializers))
    (directory / "net.onnx").write_bytes(model.SerializeToString())
    rows = rng.uniform(-1, 1, (600, 6)).astype(np.float32)
    ctgen.export(directory / "net.onnx", directory / "export", calibration=rows[:300], channels=1 + position)
    (expected,) = ReferenceEvaluator(model).run(None, {"v0": rows[300:]})
    errors = np.abs(ctgen.run(directory / "export", rows[300:]).outputs - expected)
    assert (errors / np.ptp(expected, axis=0)).max() < 0.005
