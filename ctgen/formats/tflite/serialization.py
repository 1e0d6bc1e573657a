"""Converts between a Graph and the TFLite flatbuffer, without TensorFlow."""

from collections.abc import Sequence

import flatbuffers
import numpy as np
import tflite
from tflite import BuiltinOperator

from ctgen.common.arrays import Array
from ctgen.formats.tflite.graph import Graph, Operator, Tensor

SCHEMA_VERSION = 3
BUFFER_ALIGNMENT = 16
TENSOR_TYPES = {
    name: getattr(tflite.TensorType, name.upper()) for name in ("float32", "int8", "int16", "int32", "int64")
}
OPERATOR_VERSIONS = {"float32": (1, 1), "int8": (4, 2), "int16": (7, 3)}
"""By input type, the first version of FULLY_CONNECTED and of the other operators that takes it."""


def serialize_graph(graph: Graph) -> bytes:
    builder = flatbuffers.Builder(1024)
    # Buffer 0 is the empty one, for computed tensors.
    buffers = [_write_table(builder, "Buffer")]
    tensors = [_write_tensor(builder, graph.input, "input", buffers)]
    codes: dict[tuple[int, int], int] = {}
    operators, source = [], graph.input
    for number, operator in enumerate(graph.operators, 1):
        name, source_index = f"{tflite.opcode2name(operator.code).lower()}{number}", len(tensors) - 1
        for index, constant in enumerate(operator.constants, 1):
            tensors.append(_write_tensor(builder, constant, f"{name}/input{index}", buffers))
        tensors.append(_write_tensor(builder, operator.output, name, buffers))
        version = OPERATOR_VERSIONS[source.dtype][operator.code != BuiltinOperator.FULLY_CONNECTED]
        code_index = codes.setdefault((operator.code, version), len(codes))
        operators.append(_write_operator(builder, operator, code_index, range(source_index, len(tensors))))
        source = operator.output
    subgraph = _write_table(
        builder,
        "SubGraph",
        Tensors=_write_offsets(builder, tensors),
        Inputs=_write_integers(builder, [0]),
        Outputs=_write_integers(builder, [len(tensors) - 1]),
        Operators=_write_offsets(builder, operators),
        Name=builder.CreateString("main"),
    )
    operator_codes = [
        _write_table(builder, "OperatorCode", DeprecatedBuiltinCode=code, BuiltinCode=code, Version=version)
        for code, version in codes
    ]
    model = _write_table(
        builder,
        "Model",
        Version=SCHEMA_VERSION,
        OperatorCodes=_write_offsets(builder, operator_codes),
        Subgraphs=_write_offsets(builder, [subgraph]),
        Description=builder.CreateString("ctgen"),
        Buffers=_write_offsets(builder, buffers),
    )
    builder.Finish(model, b"TFL3")
    return bytes(builder.Output())


def parse_graph(content: bytes) -> Graph:
    """Parse a file that serialize_graph wrote."""
    model = tflite.Model.GetRootAs(content)
    subgraph = model.Subgraphs(0)
    tensors = [_parse_tensor(model, subgraph.Tensors(index)) for index in range(subgraph.TensorsLength())]
    operators = []
    for operator in map(subgraph.Operators, range(subgraph.OperatorsLength())):
        code, fused_relu = model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode(), False
        if code == BuiltinOperator.FULLY_CONNECTED:
            options, table = tflite.FullyConnectedOptions(), operator.BuiltinOptions()
            options.Init(table.Bytes, table.Pos)
            fused_relu = options.FusedActivationFunction() == tflite.ActivationFunctionType.RELU
        constants = tuple(tensors[index] for index in operator.InputsAsNumpy()[1:])
        operators.append(Operator(code, tensors[operator.Outputs(0)], constants, fused_relu))
    return Graph(tensors[subgraph.Inputs(0)], operators)


def _parse_tensor(model: tflite.Model, tensor: tflite.Tensor) -> Tensor:
    dtype = next(name for name, code in TENSOR_TYPES.items() if code == tensor.Type())
    shape, data = tuple(tensor.ShapeAsNumpy().tolist()), None
    if tensor.Buffer():
        data = model.Buffers(tensor.Buffer()).DataAsNumpy().view(dtype).reshape(shape)
    if quantization := tensor.Quantization():
        return Tensor(shape, dtype, quantization.ScaleAsNumpy(), quantization.ZeroPoint(0), data)
    return Tensor(shape, dtype, data=data)


def _write_tensor(builder: flatbuffers.Builder, tensor: Tensor, name: str, buffers: list[int]) -> int:
    """Write `tensor`, and append its data, if any, to `buffers`."""
    fields = {"Name": builder.CreateString(name), "Shape": _write_integers(builder, tensor.shape)}
    if tensor.data is not None:
        fields["Buffer"] = len(buffers)
        buffers.append(_write_buffer(builder, tensor.data))
    if tensor.scale.size:
        fields["Quantization"] = _write_table(
            builder,
            "QuantizationParameters",
            Scale=builder.CreateNumpyVector(tensor.scale),
            ZeroPoint=builder.CreateNumpyVector(np.full(len(tensor.scale), tensor.zero_point, np.int64)),
        )
    return _write_table(builder, "Tensor", Type=TENSOR_TYPES[tensor.dtype], **fields)


def _write_buffer(builder: flatbuffers.Builder, data: Array) -> int:
    builder.Prep(BUFFER_ALIGNMENT, data.nbytes)
    content = data.astype(data.dtype.newbyteorder("<")).tobytes()
    return _write_table(builder, "Buffer", Data=builder.CreateByteVector(content))


def _write_operator(builder: flatbuffers.Builder, operator: Operator, code_index: int, indices: range) -> int:
    """`indices` are those of the operator's input tensors, then of its output."""
    fields = {
        "Inputs": _write_integers(builder, indices[:-1]),
        "Outputs": _write_integers(builder, indices[-1:]),
    }
    activation = (
        tflite.ActivationFunctionType.RELU if operator.fused_relu else tflite.ActivationFunctionType.NONE
    )
    options = {
        BuiltinOperator.FULLY_CONNECTED: ("FullyConnectedOptions", {"FusedActivationFunction": activation}),
        BuiltinOperator.SOFTMAX: ("SoftmaxOptions", {"Beta": 1.0}),
        BuiltinOperator.ADD: ("AddOptions", {}),
        BuiltinOperator.MUL: ("MulOptions", {}),
    }
    if operator.code in options:
        table_name, option_fields = options[operator.code]
        fields["BuiltinOptions"] = _write_table(builder, table_name, **option_fields)
        fields["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, table_name)
    return _write_table(builder, "Operator", OpcodeIndex=code_index, **fields)


def _write_table(builder: flatbuffers.Builder, table_name: str, **fields: float) -> int:
    """Write a table through the schema's generated Start, Add and End functions."""
    getattr(tflite, f"{table_name}Start")(builder)
    for name, value in fields.items():
        getattr(tflite, f"{table_name}Add{name}")(builder, value)
    return int(getattr(tflite, f"{table_name}End")(builder))


def _write_offsets(builder: flatbuffers.Builder, offsets: Sequence[int]) -> int:
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())


def _write_integers(builder: flatbuffers.Builder, values: Sequence[int]) -> int:
    return int(builder.CreateNumpyVector(np.array(values, np.int32)))
