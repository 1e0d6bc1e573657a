"""Parses an ONNX file and its external data, within the size limits."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, OperatorSetIdProto, TensorProto, ValueInfoProto, helper

from ctgen.common.errors import InputError
from ctgen.formats.text import read_bytes
from ctgen.ir.limits import MAX_WEIGHTS

MAX_BYTES = 64_000_000
MAX_NODES = 1_000
MAX_VALUES = 4 * MAX_WEIGHTS
MALFORMED_ERRORS = (DecodeError, ValueError, TypeError, LookupError, ArithmeticError, OSError)


@contextmanager
def report_errors(path: Path) -> Iterator[None]:
    """Raise every error as an InputError that names `path`. Callers check results for overflow."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except MALFORMED_ERRORS as error:
        raise InputError(f"{path} is damaged, or is no ONNX model; export it again") from error


def load_model(path: Path) -> ModelProto:
    """Return the model with its external data embedded and the domain "ai.onnx" spelled ""."""
    content = read_bytes(path, MAX_BYTES)
    with report_errors(path):
        model = ModelProto.FromString(content)
        graph = model.graph
        if not graph.node:
            raise ValueError("the graph has no nodes")
        if max(len(graph.node), len(graph.initializer)) > MAX_NODES:
            raise InputError(f"it has over {MAX_NODES:,} nodes or tensors, which is the limit")
        tensors = [*graph.initializer]
        tensors += [item.t for node in graph.node for item in node.attribute if item.HasField("t")]
        check_size([sum(check_size(tensor.dims, f"tensor {tensor.name!r}") for tensor in tensors)], "it")
        for tensor in tensors:
            if tensor.data_location == TensorProto.EXTERNAL:
                tensor.raw_data = _read_external_data(tensor, path.parent)
                tensor.data_location = TensorProto.DEFAULT
        entries: list[NodeProto | OperatorSetIdProto] = [*graph.node, *model.opset_import]
        for entry in entries:
            if entry.domain == "ai.onnx":
                entry.domain = ""
    return model


def get_opsets(model: ModelProto) -> dict[str, int]:
    """Return the opset version of each domain."""
    return {entry.domain: entry.version for entry in model.opset_import}


def get_input(graph: GraphProto) -> ValueInfoProto:
    """Return the graph's only input that is not an initializer."""
    initializer_names = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in initializer_names]
    if len(inputs) != 1:
        names = ", ".join(repr(value.name) for value in inputs[:4])
        raise InputError(
            f"it has {len(inputs)} inputs ({names}); export it with one. Keras can leave a Normalization "
            "layer's mean and variance as inputs: use Rescaling(1 / std, -mean / std) instead"
        )
    return inputs[0]


def get_declared_shape(value: ValueInfoProto) -> list[int]:
    """Return the shape with 0 for each dynamic dimension; an undeclared shape is (batch, features)."""
    return [max(dimension.dim_value, 0) for dimension in value.type.tensor_type.shape.dim] or [0, 0]


def check_size(shape: Iterable[int], description: str) -> int:
    """Return the element count of `shape`, which must not exceed MAX_VALUES."""
    size = math.prod(shape)
    if not 0 <= size <= MAX_VALUES:
        raise InputError(f"{description} has {size:,} values; a network may have {MAX_WEIGHTS:,} weights")
    return size


def _read_external_data(tensor: TensorProto, directory: Path) -> bytes:
    byte_count = math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    path = (directory / location).resolve()
    if not path.is_relative_to(directory.resolve()):
        raise InputError(
            f"its weights are in {location!r}, outside its directory; export it again as one file"
        )
    if not path.is_file():
        raise InputError(
            f"its weights are in {location!r}, which is not in its directory; copy that file too"
        )
    with path.open("rb") as stream:
        stream.seek(int(entries.get("offset", 0)))
        content: bytes = stream.read(byte_count)
    if len(content) < byte_count:
        raise InputError(f"its weights in {location!r} are truncated; copy that file again")
    return content
