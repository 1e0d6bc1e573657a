import numpy as np
import pytest
import tflite
from scipy import special

from ctgen.api.load import load
from ctgen.common.errors import InputError
from ctgen.formats.tflite.builder import VARIANTS, build_tflite_file
from ctgen.formats.tflite.interpreter import load_tflite_function
from ctgen.ir.operators.dense import Dense, run_layers
from tests.tasks.scripted_network import build_function_graph
from tests.tflite_cases import NETWORKS, create_network, write_cases
from tests.tflite_runtime_check import KERNELS, check_directory, run_file

TOLERANCES = {"float": 1e-5, "int8": 0.04, "int16x8": 0.01}
"""The largest error as a fraction of the outputs' range."""


@pytest.fixture(scope="module")
def runtime():
    return pytest.importorskip(
        "ai_edge_litert.interpreter",
        reason="ai-edge-litert is not installed; it has no build for Python 3.15",
    )


@pytest.fixture(params=["numpy", *KERNELS])
def run_content(request):
    """Return a function of a file's bytes and real inputs, for our interpreter or the runtime's kernels."""
    if request.param == "numpy":
        return lambda content, inputs: load_tflite_function(content)(inputs)
    runtime = request.getfixturevalue("runtime")
    return lambda content, inputs: run_file(runtime, content, request.param, inputs)


@pytest.mark.parametrize("name", NETWORKS)
def test_each_variant_gives_the_networks_outputs(run_content, name):
    layers, softmax, inputs = create_network(name)
    expected = special.softmax(run_layers(layers, inputs), axis=1) if softmax else run_layers(layers, inputs)
    for variant in VARIANTS:
        content = build_tflite_file(layers, softmax, inputs, variant)
        assert np.abs(run_content(content, inputs) - expected).max() <= TOLERANCES[variant] * np.ptp(expected)


def test_the_interpreter_equals_the_runtime_and_the_check_can_fail(runtime, tmp_path):
    assert check_directory(runtime, tmp_path) == 1
    write_cases(tmp_path, single_rounding=True)
    assert check_directory(runtime, tmp_path) == 0
    case = dict(np.load(tmp_path / "relu_int8.npz"))
    case["expected"][0, 0] += 1e-3
    np.savez(tmp_path / "relu_int8.npz", **case)
    assert check_directory(runtime, tmp_path) == 1


def test_the_int8_file_has_int8_inputs_and_outputs():
    graph = tflite.Model.GetRootAs(build_tflite_file(*create_network("relu_softmax"), "int8")).Subgraphs(0)
    assert {graph.Tensors(index).Type() for index in (graph.Inputs(0), graph.Outputs(0))} == {
        tflite.TensorType.INT8
    }


def test_an_output_limit_refines_the_int8_outputs(run_content):
    layers = [Dense(np.array([[1000.0], [1.0]]), np.zeros(2), "linear")]
    inputs = np.arange(-128, 128)[:, None] / 128
    outputs = run_content(build_tflite_file(layers, False, inputs, "int8", output_limit=10), inputs)
    assert outputs == pytest.approx(run_layers(layers, inputs).clip(-10, 10), abs=0.2)


def test_int16x8_resolves_inputs_and_outputs_of_unequal_sizes(run_content):
    (first, last), _, inputs = create_network("sigmoid")
    input_sizes, output_sizes = (
        np.geomspace(1e-3, 1e4, first.input_count),
        np.geomspace(1e-3, 1e4, last.output_count),
    )
    layers = [
        Dense(first.weights / input_sizes, first.bias - 50 * first.weights.sum(axis=1), "relu"),
        Dense(last.weights * output_sizes[:, None], last.bias * output_sizes, "linear"),
    ]
    inputs = (inputs + 50) * input_sizes
    expected = run_layers(layers, inputs)
    outputs = run_content(build_tflite_file(layers, False, inputs, "int16x8"), inputs)
    assert (np.abs(outputs - expected) <= 0.01 * np.ptp(expected, axis=0)).all()


def test_int16x8_keeps_the_ct_detectors_accuracy_in_closed_loop():
    model = load("ct")
    first_layer = next(node for node in model.graph.nodes if isinstance(node.operator, Dense))
    calibration = model.collect_tensor(model.calibration, first_layer.inputs[0])
    function = load_tflite_function(build_tflite_file(model.layers, False, calibration, "int16x8"))
    graph = build_function_graph(model.task, function)
    float_accuracy, file_accuracy = (
        np.mean((model.task.get_classes(results) == model.labels)[model.labels >= 0])
        for results in (model.run_float(model.vectors), model.task.run(model.vectors, graph))
    )
    assert file_accuracy >= float_accuracy - 0.002


@pytest.mark.parametrize("variant", ["int8", "int16x8"])
@pytest.mark.parametrize(
    "layers",
    [
        pytest.param([Dense(np.full((1, 2), 1e-9), np.array([50.0]), "linear")], id="huge bias"),
        pytest.param([Dense(np.zeros((2, 2)), np.zeros(2), "relu")], id="zero layer"),
        pytest.param([Dense(np.array([[1e3, 1e3]]), np.array([-1e3]), "tanh")], id="saturated tanh"),
        pytest.param([Dense(np.full((2, 2), 1e-12), np.zeros(2), "sigmoid")], id="constant sigmoid"),
        pytest.param(
            [Dense(np.eye(2), np.array([0.0, -9.0]), "relu"), Dense(np.ones((1, 2)), np.zeros(1), "linear")],
            id="dead neuron",
        ),
    ],
)
def test_degenerate_layers_do_not_overflow(run_content, layers, variant):
    inputs = np.array([[0.0, 0.2], [1.0, 0.5]])
    outputs = run_content(build_tflite_file(layers, False, inputs, variant), inputs)
    assert outputs == pytest.approx(run_layers(layers, inputs), rel=0.006, abs=0.01)


@pytest.mark.parametrize("variant", TOLERANCES)
def test_constants_are_aligned_for_use_from_flash(variant):
    content = build_tflite_file(*create_network("sigmoid"), variant)
    model, start = tflite.Model.GetRootAs(content), np.frombuffer(content, np.uint8).ctypes.data
    addresses = [model.Buffers(index).DataAsNumpy().ctypes.data for index in range(1, model.BuffersLength())]
    assert {(address - start) % 16 for address in addresses} == {0}


@pytest.mark.parametrize("variant", ["int8", "int16x8"])
def test_non_finite_calibration_is_refused(variant):
    layers, softmax, inputs = create_network("softmax")
    with pytest.raises(InputError, match="overflows"):
        build_tflite_file(layers, softmax, inputs * np.nan, variant)
