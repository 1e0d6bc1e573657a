"""Each supported operator's effect on constants and on the chain of layers."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from ctgen.common.arrays import Array
from ctgen.common.errors import InputError
from ctgen.formats.onnx.chain import BatchMixingError, Chain
from ctgen.formats.onnx.loader import check_size
from ctgen.ir.activations import Activation
from ctgen.ir.operator import load_operator_registry
from ctgen.ir.operators.dense import Dense

FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")
INTEGER_TYPES = ("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
MAX_RANK = 32
TRAINING_MODE = "is in training mode; call eval() on the model before exporting it"


@dataclass(frozen=True, eq=False)
class Prediction:
    """The result of `operator` (ArgMax, Binarizer or ZipMap) on `scores`. An export computes the scores."""

    scores: Chain
    operator: str
    class_labels: tuple[int | float | str, ...] = ()


type Value = Array | Chain | Prediction


@dataclass(frozen=True, eq=False)
class Node:
    operator: str
    opset: int
    inputs: tuple[Value | None, ...]
    attributes: Mapping[str, Any]
    output_count: int

    def get_chain(self) -> Chain:
        if not isinstance(self.inputs[0], Chain):
            raise InputError("must take the network's values as its first input")
        return self.inputs[0]

    def get_constant(self, index: int) -> Array:
        value = self.inputs[index]
        if not isinstance(value, np.ndarray):
            raise InputError(f"input {index} must be a constant; only a chain of layers is supported")
        return value

    def get_constants(self) -> list[Array]:
        return [self.get_constant(index) for index in range(len(self.inputs))]

    def has_input(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def get_integers(self, name: str, index: int) -> list[int]:
        """Return attribute `name`, which later opsets pass as input `index`."""
        values = self.get_constant(index).ravel() if self.has_input(index) else self.attributes.get(name, ())
        if len(values) > MAX_RANK:
            raise InputError(f"`{name}` has {len(values):,} entries; the limit is {MAX_RANK}")
        return [int(value) for value in values]

    def check_arithmetic(self, allow_int64: bool = False) -> None:
        """Refuse operands whose arithmetic truncates or wraps around, as a float layer's does not."""
        types = sorted({value.dtype.name for value in self.inputs if isinstance(value, Chain | np.ndarray)})
        if len(types) > 1:
            raise InputError(f"mixes the types {' and '.join(types)}; export it again")
        if not {*types} <= {*FLOAT_TYPES} and not (allow_int64 and types == ["int64"]):
            raise InputError(f"computes in {types[0]}; cast the network's values to float first")


def _convert_matmul(node: Node) -> Value:
    node.check_arithmetic(allow_int64=True)
    return node.get_chain().apply_matrix(node.get_constant(1))


def _convert_gemm(node: Node) -> Value:
    node.check_arithmetic()
    chain, matrix = node.get_chain(), node.get_constant(1).astype(np.float64)
    if node.attributes.get("transA"):
        raise InputError("transposes the network's values")
    if matrix.ndim != 2 or (len(chain.shape) != 2 and node.opset < 29):
        raise InputError(f"needs two matrices, not shapes {list(chain.shape)} and {list(matrix.shape)}")
    matrix = matrix.T if node.attributes.get("transB") else matrix
    chain = chain.apply_matrix(matrix * node.attributes.get("alpha", 1.0))
    if not node.has_input(2):
        return chain
    bias = node.get_constant(2)
    if bias.ndim > len(chain.shape):
        raise InputError(f"cannot broadcast its bias of shape {list(bias.shape)} to {list(chain.shape)}")
    return chain.apply_affine(1.0, chain.broadcast_constant(bias) * node.attributes.get("beta", 1.0))


def _convert_arithmetic(node: Node) -> Value:
    left, right = node.inputs
    chain = left if isinstance(left, Chain) else right
    if not isinstance(chain, Chain) or "axis" in node.attributes:
        return _fold_constants(node)
    operand = node.get_constant(1 if chain is left else 0)
    node.check_arithmetic(allow_int64=node.operator != "Div")
    constant = chain.broadcast_constant(operand)
    match node.operator:
        case "Add":
            chain = chain.apply_affine(1.0, constant)
        case "Mul":
            chain = chain.apply_affine(constant, 0.0)
        case "Sub":
            chain = (
                chain.apply_affine(1.0, -constant) if chain is left else chain.apply_affine(-1.0, constant)
            )
        case _ if chain is left and constant.all():
            chain = chain.apply_affine(1 / constant, 0.0)
        case _:
            raise InputError("divides by zero" if chain is left else "divides by the network's values")
    return replace(chain, shape=np.broadcast_shapes(chain.shape, operand.shape))


def _convert_scaler(node: Node) -> Value:
    chain = node.get_chain()
    offset = chain.broadcast_constant(np.array(node.attributes.get("offset", 0.0)))
    scale = chain.broadcast_constant(np.array(node.attributes.get("scale", 1.0)))
    return replace(chain.apply_affine(scale, -offset * scale), dtype=np.dtype(np.float32))


def _convert_batch_normalization(node: Node) -> Value:
    is_legacy_training = node.opset < 7 and not node.attributes.get("is_test")
    if is_legacy_training or node.output_count > 1 or node.attributes.get("training_mode"):
        raise InputError(TRAINING_MODE)
    chain, parameters = node.get_chain(), [node.get_constant(index) for index in range(1, 5)]
    replace(node, inputs=(chain,)).check_arithmetic()
    if len(chain.shape) < 2 or any(parameter.shape != chain.shape[1:2] for parameter in parameters):
        raise InputError(f"needs one parameter for each channel (axis 1) of shape {list(chain.shape)}")
    channel_shape = (-1, *[1] * (len(chain.shape) - 2))
    gain, shift, mean, variance = (
        chain.broadcast_constant(parameter.reshape(channel_shape)) for parameter in parameters
    )
    scale = gain / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
    return chain.apply_affine(scale, shift - mean * scale)


def _convert_activation(activation: Activation, node: Node) -> Value:
    node.check_arithmetic(allow_int64=activation == "relu")
    return node.get_chain().apply_activation(activation)


def _define_elementwise(name: str, **defaults: float) -> Callable[[Node], Value]:
    """Return the converter to operator `name`, whose fields are the node's attributes or inputs in order."""

    def convert_node(node: Node) -> Value:
        replace(node, inputs=node.inputs[:1]).check_arithmetic()
        operator_class: Any = load_operator_registry()[name]
        parameters = (
            float(
                node.get_constant(index).item()
                if node.has_input(index)
                else node.attributes.get(key, default)
            )
            for index, (key, default) in enumerate(defaults.items(), 1)
        )
        return node.get_chain().apply_elementwise(operator_class(*parameters))

    return convert_node


def _convert_softmax(node: Node) -> Value:
    node.check_arithmetic()
    chain, flatten = node.get_chain(), node.opset < 13
    chain.check_reduction(node.attributes.get("axis", 1 if flatten else -1), flatten)
    if chain.softmax:
        raise InputError("comes after the softmax, which must be last")
    return replace(chain.fold_affine(), softmax=True)


def _convert_concat(node: Node) -> Value:
    axis = node.attributes.get("axis", 1)
    if not any(isinstance(value, Chain) for value in node.inputs):
        check_size([sum(constant.size for constant in node.get_constants())], "its result")
        return np.concatenate(node.get_constants(), axis)
    match node.inputs:
        case [Chain() as chain]:
            return chain
        case [Chain() as negative, Chain() as positive] if (
            last := positive.get_last_dense("sigmoid")
        ) and _is_complement(negative, positive):
            # scikit-learn's two classes, 1 - sigmoid(z) and sigmoid(z), are the softmax of -z/2 and z/2.
            positive.check_reduction(axis)
            shape, halves = list(positive.shape), np.array([-0.5, 0.5])
            shape[axis] = 2
            logits = Dense(halves[:, None] * last.weights, halves * last.bias, "linear")
            return replace(positive, shape=tuple(shape), layers=(*positive.layers[:-1], logits), softmax=True)
    raise InputError("joins branches; only a chain of layers is supported")


def _is_complement(negative: Chain, positive: Chain) -> bool:
    """Return whether the chains are 1 - p and p of one scalar p."""
    is_same_source = (negative.layers, negative.shape) == (positive.layers, positive.shape)
    is_affine = negative.has_affine(-1, 1) and positive.has_affine(1, 0) and not positive.softmax
    return positive.width == 1 and is_same_source and is_affine


def _convert_view(change_shape: Callable[[Array, Node], Array], node: Node) -> Value:
    """Convert an operator that keeps the row-major order of its input."""
    value = node.inputs[0]
    if isinstance(value, Chain):
        return replace(value, shape=change_shape(np.broadcast_to(False, value.shape), node).shape)
    return value if isinstance(value, Prediction) else change_shape(node.get_constant(0), node)


def _reshape_array(values: Array, node: Node) -> Array:
    sizes = node.get_integers("shape", 1)
    if min(sizes, default=0) < -1:
        raise InputError(f"has the invalid shape {sizes}")
    if not node.attributes.get("allowzero"):
        sizes = [size or values.shape[axis] for axis, size in enumerate(sizes)]
    return values.reshape(sizes)


def _flatten_array(values: Array, node: Node) -> Array:
    return values.reshape(math.prod(values.shape[: node.attributes.get("axis", 1)]), -1)


def _squeeze_array(values: Array, node: Node) -> Array:
    axes = tuple(node.get_integers("axes", 1))
    return values.squeeze(axes if axes or node.has_input(1) else None)


def _unsqueeze_array(values: Array, node: Node) -> Array:
    return np.expand_dims(values, node.get_integers("axes", 1))


def _transpose_array(values: Array, node: Node) -> Array:
    order = node.attributes.get("perm", range(values.ndim)[::-1])
    moved_axes = [axis % values.ndim for axis in order if values.shape[axis] > 1]
    if isinstance(node.inputs[0], Chain) and moved_axes != sorted(moved_axes):
        raise BatchMixingError("reorders the network's values; only a chain of layers is supported")
    return values.transpose(order)


def _convert_identity(node: Node) -> Value:
    return node.inputs[0] if isinstance(node.inputs[0], Chain | Prediction) else node.get_constant(0)


def _convert_dropout(node: Node) -> Value:
    if (node.opset < 7 and not node.attributes.get("is_test")) or (
        node.has_input(2) and node.get_constant(2).any()
    ):
        raise InputError(TRAINING_MODE)
    return node.get_chain()


def _convert_cast(node: Node) -> Value:
    value = node.inputs[0]
    if isinstance(value, Prediction):
        return value
    if node.opset < 6:
        raise InputError(f"is from opset {node.opset}; export the model with opset 7 or later")
    source = value if isinstance(value, Chain) else node.get_constant(0)
    dtype = helper.tensor_dtype_to_np_dtype(node.attributes["to"])
    if not {source.dtype.name, dtype.name} <= {*FLOAT_TYPES, *INTEGER_TYPES}:
        target = TensorProto.DataType.Name(node.attributes["to"])
        raise InputError(f"casts {source.dtype.name} to {target}, which is not supported")
    if not isinstance(source, Chain):
        return source.astype(dtype)
    if dtype.name in INTEGER_TYPES and not np.can_cast(source.dtype, dtype):
        raise InputError(f"rounds or wraps the network's values to {dtype.name}; keep them in float")
    return source if dtype == source.dtype else replace(source, dtype=dtype)


def _convert_shape(node: Node) -> Value:
    shape = node.inputs[0].shape if isinstance(node.inputs[0], Chain) else node.get_constant(0).shape
    return np.array(shape[node.attributes.get("start") : node.attributes.get("end")], np.int64)


def _convert_gather(node: Node) -> Value:
    table, prediction = node.get_constant(0), node.inputs[1]
    axis = node.attributes.get("axis", 0) if node.operator == "Gather" else -1
    if isinstance(prediction, Prediction):
        if table.size != table.shape[axis]:
            raise InputError(f"needs a list of class labels, not a table of shape {list(table.shape)}")
        if prediction.operator != "ArgMax":
            return prediction
        indices = np.array(prediction.class_labels or range(prediction.scores.width), np.int64)
        return replace(prediction, class_labels=_decode_labels(table.ravel()[indices].tolist()))
    indices = node.get_constant(1)
    check_size([table.size // table.shape[axis], indices.size], "its result")
    if node.operator == "Gather":
        return np.asarray(np.take(table, indices, axis))
    return np.take(np.atleast_2d(table), indices.ravel(), axis)


def _convert_prediction(node: Node) -> Value:
    chain = node.get_chain()
    if node.operator == "ArgMax":
        chain.check_reduction(node.attributes.get("axis", 0))
    labels = node.attributes.get("classlabels_strings") or node.attributes.get("classlabels_int64s", [])
    if node.operator == "ZipMap" and len(labels) != chain.width:
        raise InputError(f"has {len(labels)} class labels for {chain.width} scores")
    return Prediction(chain, node.operator, _decode_labels(labels))


def _decode_labels(labels: list[Any]) -> tuple[int | float | str, ...]:
    return tuple(label.decode() if isinstance(label, bytes) else label for label in labels)


def _convert_slice(node: Node) -> Value:
    values, starts, ends = node.get_constant(0), node.get_integers("starts", 1), node.get_integers("ends", 2)
    axes = node.get_integers("axes", 3) or range(len(starts))
    steps = node.get_integers("steps", 4) or [1] * len(starts)
    index = [slice(None)] * values.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        if step < 0 and start < -values.shape[axis]:
            raise InputError(f"steps backwards from index {start}, on which runtimes disagree")
        index[axis] = slice(start, end, step)
    return values[tuple(index)]


def _convert_constant(node: Node) -> Value:
    ((name, value),) = node.attributes.items()
    if name == "sparse_value":
        raise InputError("is a sparse tensor; export the model with dense weights")
    return np.asarray(value, np.float32 if name.startswith("value_float") else None)


def _fold_constants(node: Node) -> Value:
    if "axis" in node.attributes:
        raise InputError(
            f"broadcasts along `axis`, as in opset {node.opset}; export it with opset 7 or later"
        )
    constants = node.get_constants()
    check_size(np.broadcast_shapes(*(constant.shape for constant in constants)), "its result")
    function, dtype = ELEMENTWISE_FUNCTIONS[node.operator], constants[0].dtype
    if node.operator == "Div" and dtype.name in INTEGER_TYPES:
        dividend, divisor = constants
        if not divisor.all():
            raise InputError("divides by zero")
        return np.asarray((dividend - np.fmod(dividend, divisor)) // divisor)
    result = function(*constants) if function.nin == 1 else functools.reduce(function, constants)
    return np.asarray(result).astype(dtype)


ELEMENTWISE_FUNCTIONS: dict[str, np.ufunc] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Neg": np.negative,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Pow": np.power,
    "Max": np.maximum,
}

CONSTANT_OPERATORS: dict[str, Callable[[Node], Value]] = {
    **dict.fromkeys(ELEMENTWISE_FUNCTIONS, _fold_constants),
    "Constant": _convert_constant,
    "Slice": _convert_slice,
}
"""Supported on constants only; exporters use these to compute weights and shapes."""

OPERATORS: dict[str, Callable[[Node], Value]] = {
    "Gemm": _convert_gemm,
    "MatMul": _convert_matmul,
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), _convert_arithmetic),
    "Scaler": _convert_scaler,
    "BatchNormalization": _convert_batch_normalization,
    "Relu": functools.partial(_convert_activation, "relu"),
    "Sigmoid": functools.partial(_convert_activation, "sigmoid"),
    "Tanh": functools.partial(_convert_activation, "tanh"),
    "LeakyRelu": _define_elementwise("leaky_relu", alpha=0.01),
    "Clip": _define_elementwise("clip", min=-math.inf, max=math.inf),
    "Softmax": _convert_softmax,
    "Concat": _convert_concat,
    "Reshape": functools.partial(_convert_view, _reshape_array),
    "Flatten": functools.partial(_convert_view, _flatten_array),
    "Squeeze": functools.partial(_convert_view, _squeeze_array),
    "Unsqueeze": functools.partial(_convert_view, _unsqueeze_array),
    "Transpose": functools.partial(_convert_view, _transpose_array),
    "Identity": _convert_identity,
    "Dropout": _convert_dropout,
    "Cast": _convert_cast,
    "Shape": _convert_shape,
    **dict.fromkeys(("Gather", "ArrayFeatureExtractor"), _convert_gather),
    **dict.fromkeys(("ArgMax", "Binarizer", "ZipMap"), _convert_prediction),
}
