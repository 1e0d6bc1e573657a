"""Runs an ONNX file with onnx.reference, independently of the importer."""

import contextlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper

from ctgen.common.arrays import Array, Floats
from ctgen.common.errors import InputError
from ctgen.formats.onnx.loader import get_declared_shape, get_input, get_opsets, load_model, report_errors

TARGET_OPSET = 14
"""Older files are converted to this opset, because onnx.reference gets several older operators wrong."""
EVALUATOR_ERRORS = (RuntimeError, ValueError, TypeError, LookupError, AttributeError, AssertionError)


def run_reference(path: Path, rows: Floats) -> Floats:
    """Compute the tensor that an export of the file computes, with onnx.reference.

    `rows` has shape (row_count, input_count) and is cast to the file's input type. The result has
    shape (row_count, output_count) and type float64; for a classifier it holds the scores, before any
    ZipMap or label. Raises InputError if onnx.reference cannot run the file.
    """
    model = load_model(path)
    with report_errors(path):
        try:
            return _run_model(model, np.asarray(rows))
        except InputError:
            raise
        except EVALUATOR_ERRORS as error:
            cause = str(error).partition("\n")[0][:160]
            raise InputError(f"onnx.reference cannot run it ({cause}); export it again") from error


def _run_model(model: ModelProto, rows: Floats) -> Floats:
    source = get_input(model.graph)
    evaluate = build_evaluator(model)
    dtype = helper.tensor_dtype_to_np_dtype(source.type.tensor_type.elem_type)
    inputs = (np.rint(rows) if dtype.kind in "iu" else rows).astype(dtype)
    shape = get_declared_shape(source)
    batch_size, sample_shape = (shape[0] or 1, shape[1:]) if len(shape) > 1 else (1, shape)
    sample_shape = [size or -1 for size in sample_shape]

    def run_batch(batch: Array) -> Floats:
        batch_shape = [len(batch), *sample_shape] if len(shape) > 1 else sample_shape
        return evaluate(batch.reshape(batch_shape)).astype(np.float64).reshape(len(batch), -1)

    batch_count = math.ceil(len(rows) / batch_size)
    batches = np.resize(inputs, (batch_count, batch_size, rows.shape[1]))
    # One call for all rows is much faster, but is valid only if the graph works at any batch size.
    with contextlib.suppress(*EVALUATOR_ERRORS):
        outputs = run_batch(np.concatenate(batches))
        indices = np.linspace(0, batch_count - 1, 8).astype(int)
        actual = outputs.reshape(batch_count, batch_size, -1)[indices]
        expected = np.array([run_batch(batch) for batch in batches[indices]])
        tolerance = 1e-5 * np.ptp(outputs, axis=0)
        if actual.shape == expected.shape and np.allclose(actual, expected, 1e-6, tolerance):
            return outputs[: len(rows)]
    return np.concatenate([run_batch(batch) for batch in batches])[: len(rows)]


def build_evaluator(model: ModelProto) -> Callable[[Array], Array]:
    """Return the function from the model's input tensor to its scores."""
    from onnx.reference import ReferenceEvaluator

    input_name = get_input(model.graph).name
    output_name, opsets = _find_scores(model.graph, input_name), {"": TARGET_OPSET} | get_opsets(model)
    required_names, nodes = {output_name}, list[NodeProto]()
    for node in reversed(model.graph.node):
        if required_names.intersection(node.output):
            required_names.update(node.input)
            nodes[:0] = _convert_node(node, opsets[""])
    outputs = [helper.make_empty_tensor_value_info(output_name)]
    graph = helper.make_graph(nodes, "scores", model.graph.input, outputs, model.graph.initializer)
    evaluator = ReferenceEvaluator(graph, opsets=opsets | {"": max(opsets[""], TARGET_OPSET)})
    return lambda batch: np.asarray(evaluator.run(None, {input_name: batch})[0])  # type: ignore[index]


def _find_scores(graph: GraphProto, input_name: str) -> str:
    """Return the name of the computed output, or else of the tensor that the labels come from."""
    scores, labels = {input_name: input_name}, dict[str, str]()
    for node in graph.node:
        name = node.output[0]
        score_inputs = [scores[source] for source in node.input if source in scores]
        label_inputs = [labels[source] for source in node.input if source in labels]
        if node.op_type == "Shape":
            continue
        if score_inputs and node.op_type in ("ArgMax", "Binarizer"):
            labels[name] = score_inputs[0]
        elif score_inputs:
            scores[name] = score_inputs[0] if node.op_type in ("ZipMap", "Identity") else name
        elif label_inputs:
            labels[name] = label_inputs[0]
    names = [
        table[output.name] for table in (scores, labels) for output in graph.output if output.name in table
    ]
    if not names:
        raise InputError("none of its outputs depends on its input; export it again")
    return names[0]


def _convert_node(node: NodeProto, opset: int) -> list[NodeProto]:
    """Return nodes that compute, at TARGET_OPSET or later, what `node` specifies at `opset`."""
    attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    source, output = node.input[0] if node.input else "", node.output[0]
    nodes: list[NodeProto] = []

    def add_node(operator: str, *inputs: str, **options: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"{output}/converted/{len(nodes)}"], **options))
        return nodes[-1].output[0]

    description = f"{node.op_type} {node.name or output!r}"
    match node.op_type:
        case "Add" | "Sub" | "Mul" | "Div" | "Pow" if "axis" in attributes:
            raise InputError(f"{description}: onnx.reference ignores `axis`; export it with opset 7 or later")
        case "BatchNormalization" | "Dropout" if opset < 7 and not attributes.get("is_test"):
            raise InputError(f"{description}: is in training mode; export it in inference mode")
        case "BatchNormalization" if any(node.output[1:]) or attributes.get("training_mode"):
            raise InputError(f"{description}: is in training mode; export it in inference mode")
        case "BatchNormalization" if opset < 14:
            add_node(node.op_type, *node.input, epsilon=attributes.get("epsilon"))
        case "Dropout" if opset < 12:
            add_node("Identity", source)
        case "Gemm" if opset < 7:
            add_node("Gemm", *node.input, **attributes | {"broadcast": None})
        case "Softmax" if opset < 13:
            matrix = add_node("Flatten", source, axis=attributes.get("axis", 1))
            add_node("Reshape", add_node("Softmax", matrix, axis=1), add_node("Shape", source))
        case "Squeeze" | "Unsqueeze" | "Slice" | "Reshape" if names := [
            name for name in ("starts", "ends", "axes", "shape") if attributes.get(name)
        ]:
            operands = [add_node("Constant", value_ints=attributes[name]) for name in names]
            add_node(node.op_type, source, *operands)
        case "Scaler":
            # The result is float32; onnx.reference would keep the input's type, even an integer one.
            scaling = {"offset": [0.0], "scale": [1.0]} | attributes
            scaled = add_node(
                "Scaler", add_node("Cast", source, to=TensorProto.DOUBLE), domain=node.domain, **scaling
            )
            add_node("Cast", scaled, to=TensorProto.FLOAT)
        case _:
            return [node]
    nodes[-1].output[0] = output
    return nodes
