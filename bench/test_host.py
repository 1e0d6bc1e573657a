"""One inference on this machine: the exported C through cffi, beside the TFLite runtime."""

import cffi
import numpy as np
import pytest

from bench.paths import SHARED
from bench.performance.networks import STANDARD, load_standard_network
from ctgen.codegen.execution.host import LIBRARY_SUFFIX
from ctgen.codegen.execution.toolchain import build_library, find_host_compiler
from ctgen.formats.tflite.builder import build_tflite_file
from tests.support import create_plan, import_tflite_interpreter, write_firmware

pytestmark = [
    pytest.mark.skipif(not SHARED.is_dir(), reason="the benchmark networks are not beside the checkout"),
    pytest.mark.parametrize("name", STANDARD),
]


@pytest.mark.parametrize("flags", ["-O2", "-O3 -march=native"])
def test_ctgen(benchmark, name, flags, tmp_path):
    network = load_standard_network(name)
    plan, path, ffi = create_plan(network.model), tmp_path / f"net{LIBRARY_SUFFIX}", cffi.FFI()
    build_library(find_host_compiler(), write_firmware(plan, tmp_path), path, flags.split())
    ffi.cdef("uint32_t net_infer(const int16_t *, int16_t *);")
    library, tensors = ffi.dlopen(str(path)), plan.model.graph.tensors
    inputs, outputs = tensors["input"].encode(network.inputs[0]), np.zeros(plan.task.output_count, np.int16)
    benchmark.extra_info["row"] = f"ctgen, 16-bit weights, {flags}"
    assert (
        benchmark(library.net_infer, *(ffi.from_buffer("int16_t[]", array) for array in (inputs, outputs)))
        == 0
    )
    assert network.compute_max_error(tensors["output"].decode(outputs[None])) <= 1e-3


@pytest.mark.parametrize("copy_tensors", [True, False])
@pytest.mark.parametrize("variant", ["float", "int8"])
def test_tflite(benchmark, name, variant, copy_tensors):
    network, module = load_standard_network(name), import_tflite_interpreter()
    runtime = module.Interpreter(
        model_content=build_tflite_file(network.model.layers, False, network.inputs, variant)
    )
    runtime.allocate_tensors()
    source, output_index = runtime.get_input_details()[0], runtime.get_output_details()[0]["index"]
    row, input_index = network.inputs[:1].astype(source["dtype"]), source["index"]

    def run_inference():
        runtime.set_tensor(input_index, row)
        runtime.invoke()
        return runtime.get_tensor(output_index)

    assert run_inference().size == network.model.task.output_count
    calls = "set, invoke and get" if copy_tensors else "invoke alone"
    benchmark.extra_info["row"] = f"{module.__package__.replace('_', '-')}, {variant}, {calls}"
    benchmark(run_inference if copy_tensors else runtime.invoke)
