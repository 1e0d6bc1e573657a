"""Seeded random graphs: the importer must refuse each one by node, or equal onnx.reference."""

import collections
import math
import os
import re

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from ctgen.common.errors import InputError
from ctgen.formats.onnx import read_onnx, run_reference
from ctgen.formats.onnx.operators import CONSTANT_OPERATORS, OPERATORS
from ctgen.formats.onnx.reference import build_evaluator
from tests.formats.test_onnx import run_network

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

GRAPH_COUNT = int(os.environ.get("CTGEN_FUZZ", "100")) * 5
OPSETS = (6, 7, 9, 11, 12, 13, 14, 15, 18, 21, 25, 29)
ROW_COUNT = 6
ML = "ai.onnx.ml"


class RandomGraph:
    """Grows a graph by one operator at a time, running it to learn the latest tensor's shape and type."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.opset, batch_size = self.choose(*OPSETS), self.choose(None, None, 1, 2, 3)
        sample_shape = self.choose([3], [3], [2], [4], [1], [1, 3], [3, 1], [2, 2], [2, 1, 3])
        dtype = np.dtype(self.choose(*["float32"] * 5, "float64", "float64", "int64", "int32", "uint8"))
        rows = self.rng.uniform(0 if dtype.kind == "u" else -4, 4, (ROW_COUNT, math.prod(sample_shape)))
        self.rows = rows.astype(dtype).astype(np.float64)
        # A dynamic batch gets all rows at once, so that mixing its samples changes the result.
        self.batches = rows.astype(dtype).reshape(-1, batch_size or ROW_COUNT, *sample_shape)
        element_type = helper.np_dtype_to_tensor_dtype(dtype)
        self.source = helper.make_tensor_value_info("x", element_type, [batch_size, *sample_shape])
        self.nodes, self.initializers, self.name, self.value = [], [], "x", self.batches[0]
        steps = [self.add_arithmetic, self.add_view, self.add_activation, self.add_dense, self.add_cast]
        steps += [self.add_arithmetic, self.add_view, self.add_normalization, self.add_passthrough]
        plan = [self.add_cast] * (dtype.kind != "f" and self.choose(True, True, False))
        plan += [self.choose(*steps) for _ in range(self.choose(0, 1, 2))] + [self.add_dense]
        plan += [self.choose(*steps) for _ in range(self.choose(0, 1, 2))]
        for add_step in plan + self.choose(
            [], [], [self.add_softmax], [self.add_softmax], [self.add_classes]
        ):
            self.try_step(add_step)

    def choose(self, *options):
        return options[self.rng.integers(len(options))]

    def choose_axis(self, rank):
        return self.choose(rank - 1, -1 if self.opset >= 11 else rank - 1, int(self.rng.integers(rank or 1)))

    def try_step(self, add_step):
        """Keep the step only if the graph still runs."""
        node_count, name = len(self.nodes), self.name
        try:
            self.name = add_step()
            self.value = build_evaluator(self.build_model())(self.batches[0])
        except InputError:
            pass  # Valid, but outside what onnx.reference implements: the importer must refuse it.
        except ValueError, RuntimeError, TypeError, IndexError:
            self.nodes, self.name = self.nodes[:node_count], name

    def build_model(self):
        output = helper.make_empty_tensor_value_info(self.name)
        graph = helper.make_graph(self.nodes, "random", [self.source], [output], self.initializers)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(ML, 1)]
        return helper.make_model(graph, opset_imports=opsets)

    def add_node(self, operator, *inputs, **attributes):
        """Each input is a tensor's name or an array."""
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def add_constant(self, values):
        tensor = numpy_helper.from_array(np.asarray(values), f"c{len(self.initializers)}")
        if self.choose(True, False, False, False) and self.opset >= 9:
            return self.add_node("Constant", value=tensor)
        self.initializers.append(tensor)
        return tensor.name

    def sample_array(self, shape, dtype=None):
        dtype = np.dtype(dtype or self.value.dtype)
        signs = 1 if dtype.kind == "u" else self.rng.choice([-1, 1], shape)
        return np.asarray(signs * self.rng.uniform(0.3 if dtype.kind == "f" else 1, 3, shape)).astype(dtype)

    def add_operand(self, shape):
        """Add a constant of `shape`, often computed by other operators."""
        values, target = self.sample_array(shape), helper.np_dtype_to_tensor_dtype(self.value.dtype)
        match self.choose(*range(14)):
            case 0:
                mask = self.choose(TensorProto.BOOL, TensorProto.INT8, TensorProto.FLOAT16)
                return self.add_node("Cast", self.add_node("Cast", values, to=mask), to=target)
            case 1:
                operator = self.choose("Div", "Mul", "Sub", "Add")
                result = self.add_node(operator, 7 * self.sample_array(shape, "int64"), np.int64(3))
                return self.add_node("Cast", result, to=target)
            case 2 if values.dtype.kind == "f":
                return self.add_node(self.choose("Neg", "Sqrt", "Reciprocal"), np.abs(values))
            case 3 if values.dtype.kind == "f":
                others = [self.sample_array(shape) for _ in range(self.choose(0, 1, 2))]
                return self.add_node("Pow", self.add_node("Max", values, *others), np.full_like(values, 2))
            case 4 if shape:
                axis = self.choose_axis(len(shape))
                return self.add_node("Gather", values, self.rng.permutation(shape[axis]), axis=axis)
            case 5 if shape:
                return self.add_node(
                    "ArrayFeatureExtractor", values, self.rng.permutation(shape[-1]), domain=ML
                )
            case 6 if shape:
                axis = self.choose_axis(len(shape))
                doubled = self.add_node("Concat", values, self.sample_array(shape), axis=axis)
                if self.opset < 10:
                    return self.add_node("Slice", doubled, starts=[1], ends=[shape[axis] + 1], axes=[axis])
                start, end, step = self.choose((0, 99, 2), (-1, -99, -2), (-shape[axis], 99, 1))
                return self.add_node("Slice", doubled, [start], [end], [axis], [step])
            case 7:
                return self.add_node("Transpose", values.T)
        return self.add_constant(values)

    def add_arithmetic(self):
        shape = [self.choose(1, size) for size in self.value.shape[self.choose(0, 1, 1, -1, -1, 9) :]]
        shape = self.choose(shape, shape, shape, [1] * self.choose(1, 2, 3) + shape, [*shape, 1])
        inputs = [self.name, self.add_operand(shape)][:: self.choose(1, 1, -1)]
        attributes = {"broadcast": 1, "axis": self.choose(None, None, 1)} if self.opset < 7 else {}
        return self.add_node(self.choose("Add", "Sub", "Mul", "Div"), *inputs, **attributes)

    def add_view(self):
        shape, rank = self.value.shape, self.value.ndim
        match operator := self.choose("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"):
            case "Reshape":
                sizes = self.choose([0, -1], [0, 1, -1], [0, -1, 1], [-1], [-1, 1], [-1, *shape[-1:]])
                return self.add_node(
                    operator, self.name, self.choose(sizes, self.add_node("Shape", self.name))
                )
            case "Flatten":
                return self.add_node(operator, self.name, axis=self.choose(None, self.choose_axis(rank + 1)))
            case "Transpose":
                order = self.choose(None, self.rng.permutation(rank).tolist(), [0, *range(rank - 1, 0, -1)])
                return self.add_node(operator, self.name, perm=order)
            case "Squeeze":
                axes = [axis for axis in range(rank) if shape[axis] == 1][:: self.choose(1, -1, 2)] or [0]
            case _:
                axes = self.rng.permutation(rank + 1)[: self.choose(1, 2)].tolist()
        if self.opset < 13:
            return self.add_node(operator, self.name, axes=axes)
        return self.add_node(operator, self.name, axes)

    def add_activation(self):
        match operator := self.choose("Relu", "Sigmoid", "Tanh", "LeakyRelu", "Clip"):
            case "LeakyRelu":
                return self.add_node(operator, self.name, alpha=self.choose(None, 0.3))
            case "Clip" if self.opset < 11:
                return self.add_node(
                    operator, self.name, min=self.choose(None, -1.0), max=self.choose(None, 2.0)
                )
            case "Clip":
                lower, upper = np.array([-1, 2]).astype(self.value.dtype)
                return self.add_node(
                    operator, self.name, *self.choose([], [lower], [lower, upper], ["", upper])
                )
        return self.add_node(operator, self.name)

    def add_dense(self, width=None):
        source, width = self.name, width or self.choose(1, 2, 3, 3)
        input_count = self.value.shape[-1]
        if self.value.ndim > 2 and self.choose(True, True, True, False):
            source, input_count = self.add_node("Flatten", source), math.prod(self.value.shape[1:])
        if self.choose(True, False):
            return self.add_node(
                "MatMul", source, self.add_operand([input_count, width][: self.choose(2, 2, 2, 1)])
            )
        is_transposed = self.choose(0, 1)
        inputs = [source, self.add_operand([width, input_count] if is_transposed else [input_count, width])]
        if self.opset < 11 or self.choose(True, False):
            inputs.append(
                self.add_operand(self.choose([], [width], [width], [1, width], [len(self.value), 1]))
            )
        attributes = {
            "alpha": self.choose(None, 0.5),
            "beta": self.choose(None, -2.0),
            "transB": is_transposed,
        }
        attributes |= {"transA": self.choose(*[None] * 9, 1), "broadcast": 1 if self.opset < 7 else None}
        return self.add_node("Gemm", *inputs, **attributes)

    def add_cast(self):
        types = [TensorProto.FLOAT, TensorProto.DOUBLE] * 3 + [TensorProto.INT64, TensorProto.BOOL]
        return self.add_node("Cast", self.name, to=self.choose(*types))

    def add_normalization(self):
        if self.choose(True, False):
            offset, scale = self.sample_array((2, self.choose(1, self.value.shape[-1])), "float32").tolist()
            return self.add_node("Scaler", self.name, offset=offset, scale=scale, domain=ML)
        *parameters, variance = self.sample_array((4, self.value.shape[1]))
        attributes = {"epsilon": self.choose(None, 0.1), "momentum": self.choose(None, 0.5)}
        attributes["is_test"] = self.choose(0, 1, 1) if self.opset < 7 else None
        name = self.add_node("BatchNormalization", self.name, *parameters, np.abs(variance), **attributes)
        if self.opset >= 7 and self.choose(True, False, False, False):
            self.nodes[-1].output.extend(f"{name}/{index}" for index in range(4 if self.opset < 14 else 2))
            self.nodes[-1].attribute.extend([helper.make_attribute("training_mode", 1)] * (self.opset >= 14))
        return name

    def add_passthrough(self):
        if self.choose(True, False):
            return self.add_node("Identity", self.name)
        if self.opset < 12:
            return self.add_node("Dropout", self.name, is_test=self.choose(0, 1) if self.opset < 7 else None)
        return self.add_node("Dropout", self.name, np.float32(0.5), np.bool_(self.choose(False, False, True)))

    def add_softmax(self):
        return self.add_node("Softmax", self.name, axis=self.choose(None, self.choose_axis(self.value.ndim)))

    def add_classes(self):
        positive = self.add_node("Sigmoid", self.add_dense(width=1))
        attributes = {"broadcast": 1} if self.opset < 7 else {}
        negative = self.add_node("Sub", np.ones(1, self.value.dtype), positive, **attributes)
        return self.add_node("Concat", negative, positive, axis=self.choose_axis(2))


def test_random_graphs_are_refused_by_node_or_equal_the_reference(tmp_path):
    path, accepted_count, operator_counts = tmp_path / "random.onnx", 0, collections.Counter()
    for seed in range(GRAPH_COUNT):
        graph = RandomGraph(seed)
        model = graph.build_model()
        if not graph.nodes:
            continue
        path.write_bytes(model.SerializeToString())
        try:
            network = read_onnx(path)
        except InputError as error:
            assert re.search(r"\w+ 'v\d+': |no dense layer", str(error)), seed
            continue
        evaluate = build_evaluator(model)
        expected = np.array([evaluate(batch) for batch in graph.batches], float).reshape(ROW_COUNT, -1)
        approximation = pytest.approx(expected, abs=2e-4 * max(1, np.abs(expected).max()))
        assert run_network(network, graph.rows) == approximation, seed
        assert run_reference(path, graph.rows) == approximation, seed
        accepted_count += 1
        operator_counts.update(node.op_type for node in graph.nodes)
    assert accepted_count > 0.4 * GRAPH_COUNT
    assert {*OPERATORS, *CONSTANT_OPERATORS} - {*operator_counts} <= {"ArgMax", "Binarizer", "ZipMap"}
