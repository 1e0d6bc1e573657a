"""The graphs copy what torch.onnx, tf2onnx and skl2onnx write."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from scipy.special import softmax

from ctgen.common.errors import InputError
from ctgen.formats.onnx import read_onnx, run_reference
from ctgen.ir.limits import get_widths
from ctgen.ir.operators.softmax import Softmax

ML = {"domain": "ai.onnx.ml"}
FILES = Path(__file__).parent / "onnx_files"
RNG = np.random.default_rng(0)


def sample_normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def sample_positive(*shape):
    return np.abs(sample_normal(*shape)) + 0.5


def build_onnx_model(steps, shape=("batch", 6), outputs=None, opset=17):
    """Each step is (operator, inputs..., attributes); an int names an earlier step's result, 0 the input."""
    nodes, constants = [], []
    for number, (operator, *inputs) in enumerate(steps, 1):
        attributes = inputs.pop() if isinstance(inputs[-1], dict) else {}
        names = []
        for value in inputs:
            if isinstance(value, int):
                names.append(f"v{value}")
            else:
                names.append(f"c{len(constants)}")
                constants.append(numpy_helper.from_array(np.asarray(value), names[-1]))
        nodes.append(helper.make_node(operator, names, [f"v{number}"], **attributes))
    source = helper.make_tensor_value_info("v0", TensorProto.FLOAT, shape)
    results = [helper.make_empty_tensor_value_info(f"v{number}") for number in outputs or [len(steps)]]
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(ML["domain"], 1)]
    return helper.make_model(
        helper.make_graph(nodes, "net", [source], results, constants), opset_imports=opsets
    )


def save_and_read(directory, model):
    onnx.save(model, directory / "net.onnx")
    return read_onnx(directory / "net.onnx")


def run_network(network, rows):
    for operator in network.operators:
        rows = operator.run(rows)
    return rows


def build_batch_norm(source, width):
    return (
        "BatchNormalization",
        source,
        sample_normal(width),
        sample_normal(width),
        sample_normal(width),
        sample_positive(width),
    )


TORCH = [
    ("Shape", 0),
    ("Gather", 1, np.int64(0)),
    ("Unsqueeze", 2, [0]),
    ("Concat", 3, [-1], {"axis": 0}),
    ("Reshape", 0, 4),
    ("Sub", 5, sample_normal(6)),
    ("Sqrt", sample_positive(6)),
    ("Div", 6, 7),
    ("Gemm", 8, sample_normal(8, 6), sample_normal(8), {"transB": 1, "alpha": 0.5, "beta": 2.0}),
    build_batch_norm(9, 8),
    ("Relu", 10),
    build_batch_norm(11, 8),
    ("Transpose", sample_normal(3, 8)),
    ("MatMul", 12, 13),
    ("Softmax", 14, {"axis": 1}),
]
KERAS = [
    ("Mul", 0, np.float32(0.1)),
    ("MatMul", 1, sample_normal(6, 5)),
    ("Add", sample_normal(5), 2),
    ("Tanh", 3),
    ("Mul", 4, sample_normal(1, 5)),
    ("Add", 5, sample_normal(1, 5)),
    ("MatMul", 6, sample_normal(5, 1)),
    ("Sigmoid", 7),
    ("Identity", 8),
]
TWO_CLASSES = [
    ("Scaler", 0, {"offset": sample_normal(6), "scale": sample_positive(6), **ML}),
    ("Cast", 1, {"to": TensorProto.FLOAT}),
    ("MatMul", 2, sample_normal(6, 1)),
    ("Add", 3, sample_normal(1, 1)),
    ("Sigmoid", 4),
    ("Sub", np.float32(1), 5),
    ("Concat", 6, 5, {"axis": 1}),
    ("ArgMax", 7, {"axis": 1}),
    ("ArrayFeatureExtractor", np.int32([3, 7]), 8, ML),
    ("Reshape", 9, [-1]),
    ("Cast", 10, {"to": TensorProto.INT64}),
]
SCALED_OUTPUT = [("Flatten", 0), ("Gemm", 1, sample_normal(6, 2)), ("Sigmoid", 2), ("Mul", 3, np.float32(40))]
DENSE = ("MatMul", 0, sample_normal(6, 6))


@pytest.mark.parametrize(
    ("model", "shape", "sizes"),
    [
        (build_onnx_model(TORCH, ("batch", 2, 3)), (2, 3), [6, 8, 3]),
        (build_onnx_model(TORCH, (4, 6)), (6,), [6, 8, 3]),
        (build_onnx_model(KERAS), (6,), [6, 5, 1]),
        (build_onnx_model(KERAS, (None, None)), (6,), [6, 5, 1]),
        (build_onnx_model(KERAS, (None, 1, 6)), (1, 6), [6, 5, 1]),
        (build_onnx_model(TWO_CLASSES, outputs=[11, 7]), (6,), [6, 2]),
        (build_onnx_model(SCALED_OUTPUT), (6,), [6, 2, 2]),
    ],
)
def test_imported_layers_equal_the_reference(tmp_path, model, shape, sizes):
    inputs = np.random.default_rng(1).normal(size=(4, 6)).astype(np.float32)
    expected = ReferenceEvaluator(model).run(None, {"v0": inputs.reshape(4, *shape)})[-1]
    network = save_and_read(tmp_path, model)
    assert get_widths(network.layers) == sizes
    assert run_network(network, inputs) == pytest.approx(expected.reshape(4, -1), rel=1e-4, abs=1e-5)
    assert run_reference(tmp_path / "net.onnx", inputs) == pytest.approx(expected.reshape(4, -1), abs=1e-5)


def test_zipmap_gives_its_scores_and_labels(tmp_path):
    steps = [*TWO_CLASSES, ("ZipMap", 7, {"classlabels_int64s": [3, 7], **ML})]
    network = save_and_read(tmp_path, build_onnx_model(steps, outputs=[11, 12]))
    assert (type(network.operators[-1]), network.class_labels) == (Softmax, (3, 7))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            build_onnx_model([DENSE, ("Selu", 1), ("Conv", 2, sample_normal(1, 1, 1))]),
            "operator 'Conv', 'Selu'",
        ),
        (build_onnx_model([DENSE, ("Sqrt", 1)]), "operator 'Sqrt'"),
        (build_onnx_model([DENSE, ("Relu", 1, {"domain": "vendor"})]), "'vendor.Relu'"),
        (build_onnx_model([DENSE, ("Add", 0, 1)]), "Add 'v2': .*chain of layers"),
        (build_onnx_model([DENSE, ("Concat", 0, 1, {"axis": 1})]), "joins branches"),
        (build_onnx_model([DENSE, ("Softmax", 1), ("Mul", 2, sample_normal(6))]), "after the softmax"),
        (build_onnx_model([DENSE, ("Softmax", 1, {"axis": 0})]), "all the values of one sample"),
        (build_onnx_model([DENSE, ("Softmax", 1, {"axis": 0})], opset=11), "Softmax 'v2': axis 0"),
        (
            build_onnx_model(
                [DENSE, ("Shape", 1, {"end": 1}), ("Cast", 2, {"to": TensorProto.FLOAT}), ("Div", 1, 3)]
            ),
            "Shape 'v2': .*batch size",
        ),
        (build_onnx_model([DENSE, ("ArgMax", 1)]), "ArgMax 'v2': axis 0"),
        (build_onnx_model([DENSE, ("Relu", 1, {"alpha": 0.1})]), "Relu 'v2': is invalid in opset 17"),
        (build_onnx_model([DENSE], opset=999), "MatMul 'v1': is from opset 999"),
        (build_onnx_model([DENSE, ("Add", 1, np.ones(6))]), "Add 'v2': mixes the types"),
        (build_onnx_model([DENSE, ("Cast", 1, {"to": TensorProto.INT32})]), "rounds"),
        (build_onnx_model([DENSE, ("Relu", 1)], outputs=[1, 2]), "2 outputs"),
        (build_onnx_model([DENSE], ("batch", 2, 6)), "is no dense layer"),
        (build_onnx_model([("Transpose", 0, {"perm": [0, 2, 1]})], (1, 2, 3)), "reorders"),
        (build_onnx_model([("Identity", 0)]), "no dense layer"),
        (build_onnx_model([("MatMul", 0, sample_normal(6, 2) * np.nan)]), r"'c0' has a NaN at \[0, 0\]"),
        (build_onnx_model([DENSE, ("Add", 1, np.float32("inf"))]), "is infinite"),
        (build_onnx_model([("MatMul", 0, sample_normal(6, 5000))]), "5,000 wide"),
        (build_onnx_model([DENSE], (1, 10**12)), "wide"),
        (
            build_onnx_model([("Add", sample_normal(50_000, 1), sample_normal(1, 50_000)), DENSE]),
            "2,500,000,000 values",
        ),
    ],
)
def test_unsupported_graphs_are_refused(tmp_path, model, message):
    with pytest.raises(InputError, match=f"net.onnx: .*{message}"):
        save_and_read(tmp_path, model)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("add_opset6_axis", "Add 't': broadcasts along `axis`"),
        ("add_raises_rank", "Softmax 'y': axis 1"),
        ("bn_training_opset12", "BatchNormalization 'y': is in training mode"),
        ("integer_input_div", "Div 't': computes in int64"),
        ("softmax_axis0_square", "Softmax 'y': axis 0"),
    ],
)
def test_unusual_files_are_refused_by_node(name, message):
    with pytest.raises(InputError, match=message):
        read_onnx(FILES / f"{name}.onnx")


@pytest.mark.parametrize(("name", "input_count"), [("afe_columns", 3), ("cast_bool_mask", 4)])
def test_unusual_files_equal_the_reference(name, input_count):
    path, rows = FILES / f"{name}.onnx", sample_normal(1, input_count)
    expected = ReferenceEvaluator(str(path)).run(None, {"x": rows})[0]
    assert run_network(read_onnx(path), rows) == pytest.approx(expected, abs=1e-5)


def test_the_reference_follows_opset_11(tmp_path):
    """onnx.reference by itself would use the batch's statistics, and normalize only the last axis."""
    ones = np.ones(2, np.float32)
    steps = [("BatchNormalization", 0, 2 * ones, ones, ones, 4 * ones, {"epsilon": 0.0}), ("Softmax", 1)]
    onnx.save(build_onnx_model(steps, ("batch", 2, 3), opset=11), tmp_path / "net.onnx")
    rows = sample_normal(5, 6)
    assert run_reference(tmp_path / "net.onnx", rows) == pytest.approx(softmax(rows, axis=1), abs=1e-6)


@pytest.mark.parametrize(("shape", "batch_size"), [((4, 6), 4), (("batch", 6), 1), ((6,), 1)])
def test_the_reference_runs_any_row_count_through_a_fixed_batch(tmp_path, shape, batch_size):
    model = build_onnx_model([("Reshape", 0, [batch_size, 6]), ("MatMul", 1, DENSE[2])], shape)
    rows = sample_normal(7, 6)
    expected = pytest.approx(rows @ DENSE[2], abs=1e-5)
    assert run_network(save_and_read(tmp_path, model), rows) == expected
    assert run_reference(tmp_path / "net.onnx", rows) == expected


@pytest.mark.parametrize(("name", "input_count"), [("add_opset6_axis", 4), ("afe_columns", 5)])
def test_the_reference_refuses_what_it_cannot_run(name, input_count):
    with pytest.raises(InputError, match=f"{name}.onnx: .*onnx.reference"):
        run_reference(FILES / f"{name}.onnx", sample_normal(2, input_count))


def test_a_huge_declared_tensor_is_refused(tmp_path):
    model = build_onnx_model([DENSE])
    model.graph.initializer[0].dims[:] = [10**6, 10**6]
    with pytest.raises(InputError, match="1,000,000,000,000 values"):
        save_and_read(tmp_path, model)


def test_weights_come_only_from_the_models_directory(tmp_path):
    path = tmp_path / "model" / "net.onnx"
    path.parent.mkdir()
    onnx.save(
        build_onnx_model([DENSE]), path, save_as_external_data=True, location="net.data", size_threshold=0
    )
    assert (read_onnx(path).layers[0].weights == DENSE[2].T).all()
    (path.parent / "net.data").rename(tmp_path / "net.data")
    with pytest.raises(InputError, match="not in its directory"):
        read_onnx(path)
    model = onnx.load(path, load_external_data=False)
    for location in ("../net.data", str(tmp_path / "net.data")):
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(InputError, match="outside its directory"):
            read_onnx(path)


@pytest.mark.parametrize("name", "abc")
def test_benchmark_networks_give_their_recorded_outputs(shared, name):
    inputs, outputs = (np.load(shared / "nets" / f"{name}_{part}.npy") for part in ("inputs", "outputs"))
    assert run_network(read_onnx(shared / "nets" / f"{name}.onnx"), inputs) == pytest.approx(
        outputs, abs=1e-5
    )
