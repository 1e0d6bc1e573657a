"""Converts an ONNX graph to a chain of ctgen's operators, node by node."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, checker, defs, helper, numpy_helper

from ctgen.common.arrays import Array
from ctgen.common.errors import InputError
from ctgen.common.files import PathLike
from ctgen.formats.onnx.chain import BatchMixingError, Chain
from ctgen.formats.onnx.loader import (
    MALFORMED_ERRORS,
    MAX_VALUES,
    get_declared_shape,
    get_input,
    get_opsets,
    load_model,
    report_errors,
)
from ctgen.formats.onnx.operators import (
    CONSTANT_OPERATORS,
    FLOAT_TYPES,
    INTEGER_TYPES,
    OPERATORS,
    Node,
    Prediction,
    Value,
)
from ctgen.ir.limits import check_layers, check_widths
from ctgen.ir.operator import Operator
from ctgen.ir.operators.dense import Dense
from ctgen.ir.operators.softmax import Softmax

LATEST_VERSIONS = {"": 29, "ai.onnx.ml": 5}
"""For each domain, the latest operator version whose specification the converters follow."""
SUPPORTED = "Gemm or MatMul + Add, input scaling, batch norm, common activations and a last Softmax"


@dataclass(frozen=True, eq=False)
class ImportedNetwork:
    operators: tuple[Operator, ...]
    """A chain, with input scaling and batch normalization folded into its dense layers."""
    class_labels: tuple[int | float | str, ...] = ()
    """The file's label for each output, or empty if it has none."""

    @property
    def layers(self) -> tuple[Dense, ...]:
        return tuple(operator for operator in self.operators if isinstance(operator, Dense))


def read_onnx(path: PathLike) -> ImportedNetwork:
    """Import the network for one sample, or raise an InputError that names the unsupported node."""
    model = load_model(Path(path))
    with report_errors(Path(path)):
        graph, opsets = model.graph, get_opsets(model)
        _check_nodes(graph, opsets)
        constants = {tensor.name: _read_tensor(tensor) for tensor in graph.initializer}
        source = get_input(graph)
        chain = _create_input_chain(source, graph, constants)
        network = _select_output(_convert_graph(graph, opsets, {**constants, source.name: chain}))
        check_layers(network.layers)
        if len(chain.shape) > 1 and get_declared_shape(source)[0] == 0:
            pair = Chain((2, *chain.shape[1:]), 2, chain.dtype)
            _check_dynamic_batch(graph, opsets, {**constants, source.name: pair}, network)
    return network


def _check_dynamic_batch(
    graph: GraphProto, opsets: dict[str, int], values: dict[str, Value], network: ImportedNetwork
) -> None:
    """Require a batch of two to give `network` too; a batch of one hides operators that mix samples."""
    try:
        layers = _select_output(_convert_graph(graph, opsets, values)).layers
    except BatchMixingError:
        raise
    except InputError:
        return  # A traced graph can hard-code a batch size of 1 despite its dynamic input.
    if len(layers) != len(network.layers) or not all(
        np.array_equal(first.weights, second.weights) and np.array_equal(first.bias, second.bias)
        for first, second in zip(layers, network.layers, strict=True)
    ):
        node = next((node for node in graph.node if node.op_type == "Shape"), graph.node[-1])
        raise InputError(f"{_describe_node(node)}: makes the result depend on the batch size; fix that size")


def _check_nodes(graph: GraphProto, opsets: dict[str, int]) -> None:
    operators = {
        node.op_type if node.domain in LATEST_VERSIONS else f"{node.domain}.{node.op_type}"
        for node in graph.node
    }
    if unknown := sorted(map(repr, operators - {*OPERATORS, *CONSTANT_OPERATORS})):
        raise InputError(f"unsupported operator {', '.join(unknown[:8])}; a network may have {SUPPORTED}")
    context = checker.C.CheckerContext()
    context.ir_version, context.opset_imports = checker.DEFAULT_CONTEXT.ir_version, opsets
    for node in graph.node:
        opset = opsets.get(node.domain, 0)
        try:
            checker.check_node(node, context)
        except checker.ValidationError as error:
            cause = str(error).partition("\n")[0][:160]
            raise InputError(f"{_describe_node(node)}: is invalid in opset {opset} ({cause})") from error
        latest = LATEST_VERSIONS[node.domain]
        version = defs.get_schema(node.op_type, opset, node.domain).since_version
        if version > latest or opset > defs.onnx_opset_version():
            raise InputError(
                f"{_describe_node(node)}: is from opset {opset}; export it with {latest} or earlier"
            )


def _describe_node(node: NodeProto) -> str:
    return f"{node.op_type} {node.name or next(iter(node.output), '')!r}"


def _read_tensor(tensor: TensorProto) -> Array:
    values: Array = numpy_helper.to_array(tensor)
    if values.dtype.name in FLOAT_TYPES and np.isnan(values).any():
        index = np.argwhere(np.isnan(np.atleast_1d(values)))[0]
        raise InputError(f"{tensor.name!r} has a NaN at {index.tolist()}; train the model again")
    return values


def _create_input_chain(source: ValueInfoProto, graph: GraphProto, constants: dict[str, Array]) -> Chain:
    sizes = get_declared_shape(source)
    sizes[-1] = sizes[-1] or _infer_input_width(graph, constants)
    if 0 in sizes[1:] or not sizes[-1]:
        raise InputError(f"its input {source.name!r} has no fixed size; only the batch may vary")
    dtype = helper.tensor_dtype_to_np_dtype(source.type.tensor_type.elem_type)
    if dtype.name not in FLOAT_TYPES + INTEGER_TYPES:
        raise InputError(f"its input {source.name!r} has type {dtype.name}; export it with a float input")
    shape = (sizes[0] or 1, *sizes[1:])
    chain = Chain(shape, shape[0] if len(shape) > 1 else 1, dtype)
    check_widths([chain.width, 1])
    return chain


def _infer_input_width(graph: GraphProto, constants: dict[str, Array]) -> int:
    """Return the first layer's input count, or 0 if its weights are not an initializer."""
    node = next((node for node in graph.node if node.op_type in ("Gemm", "MatMul")), None)
    if node is None or node.input[1] not in constants:
        return 0
    is_transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
    return int(constants[node.input[1]].shape[is_transposed])


def _convert_graph(graph: GraphProto, opsets: dict[str, int], values: dict[str, Value]) -> list[Value]:
    """Return the graph's outputs. `values` holds the input and the initializers by name."""
    element_count = 0
    for node in graph.node:
        values[node.output[0]] = result = _convert_node(node, opsets[node.domain], values)
        if isinstance(result, Chain) and result.layers:
            element_count += result.layers[-1].mac_count
        elif isinstance(result, np.ndarray):
            element_count += result.size
        if element_count > 16 * MAX_VALUES:
            raise InputError(f"its nodes compute over {16 * MAX_VALUES:,} constants, which is the limit")
    return [_get_value(values, output.name) for output in graph.output]


def _get_value(values: dict[str, Value], name: str) -> Value:
    if name not in values:
        raise InputError(f"{name!r} is not the input, a dense initializer or an earlier node's first output")
    return values[name]


def _convert_node(node: NodeProto, opset: int, values: dict[str, Value]) -> Value:
    try:
        attributes: dict[str, Any] = {}
        for attribute in node.attribute:
            value = helper.get_attribute_value(attribute)
            attributes[attribute.name] = _read_tensor(value) if isinstance(value, TensorProto) else value
        inputs = tuple(_get_value(values, name) if name else None for name in node.input)
        if node.op_type not in OPERATORS and any(isinstance(value, Chain | Prediction) for value in inputs):
            raise InputError(f"unsupported operator {node.op_type!r}; a network may have {SUPPORTED}")
        convert = OPERATORS.get(node.op_type) or CONSTANT_OPERATORS[node.op_type]
        return convert(Node(node.op_type, opset, inputs, attributes, sum(map(bool, node.output))))
    except InputError as error:
        raise type(error)(f"{_describe_node(node)}: {error}") from error
    except MALFORMED_ERRORS as error:
        raise InputError(f"{_describe_node(node)}: has invalid operands ({str(error)[:160]})") from error


def _select_output(outputs: list[Value]) -> ImportedNetwork:
    predictions = [value for value in outputs if isinstance(value, Prediction)]
    chains = {value for value in outputs if isinstance(value, Chain)}
    chains |= {prediction.scores for prediction in predictions if prediction.operator == "ZipMap"}
    chains = chains or {prediction.scores for prediction in predictions}
    if len(chains) != 1:
        raise InputError(f"it has {len(chains)} outputs besides labels; export it with one")
    chain = chains.pop()
    labels = [item.class_labels for item in predictions if item.scores.layers == chain.layers]
    return ImportedNetwork(
        (*chain.fold_affine().layers, *[Softmax()] * chain.softmax), max(labels, key=len, default=())
    )
