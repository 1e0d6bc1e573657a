"""Reference = host C = emulated C, over random shapes, activations and weights."""

import subprocess

import numpy as np
import pytest

from ctgen.codegen.execution.emulator import EmulatedRunner, build_for_core
from ctgen.codegen.execution.equivalence import build_trials, compare_runner
from ctgen.codegen.execution.host import NATIVE_FLAGS, build_on_host, load_host_runner
from ctgen.codegen.execution.toolchain import Compiler, find_cross_compiler, find_host_compiler
from ctgen.codegen.render import render_firmware
from ctgen.codegen.targets import TARGETS
from ctgen.codegen.timing.measure import measure_image
from ctgen.common.errors import CheckFailed
from ctgen.ir.activations import ACTIVATIONS
from ctgen.ir.operators.dense import Dense
from ctgen.ir.operators.softmax import Softmax
from ctgen.model.imported import build_imported_model
from tests.support import create_plan, generate_layers, generate_model, write_firmware

SIZES = (1, 1, 2, 3, 4, 5, 7, 12, 13, 20, 33, 50, 71)
WEIGHT_PATTERNS = {
    "normal": lambda weights, rng: weights,
    "all at one limit": lambda weights, rng: np.full_like(weights, rng.choice([-3.0, 3.0])),
    "all at either limit": lambda weights, rng: 3 * np.sign(weights),
    "one outlier": lambda weights, rng: np.where(weights == weights.max(), 60.0, weights),
    "tiny": lambda weights, rng: weights * 1e-9,
    "mostly zero": lambda weights, rng: weights * (rng.random(weights.shape) < 0.2),
}


def create_random_plan(seed, target):
    rng = np.random.default_rng([seed, *target.encode()])
    sizes = rng.choice(SIZES, rng.integers(2, 6))
    layers = tuple(
        Dense(
            WEIGHT_PATTERNS[rng.choice(["normal", *WEIGHT_PATTERNS])](layer.weights, rng),
            layer.bias,
            layer.activation,
        )
        for layer in generate_layers(sizes, rng.choice(list(ACTIVATIONS), len(sizes) - 1).tolist(), rng)
    )
    inputs = rng.uniform(-1, 1, (50, sizes[0])) * rng.choice([1, 1, 10.0], sizes[0])
    model = build_imported_model("net", [*layers, *[Softmax()] * (rng.random() < 0.25)], inputs)
    return create_plan(
        model, target, weights=(8, 16)[seed % 2], channels=(1, 3, 1, 2, 5, 1, 3, 4, 7)[seed % 9]
    )


def compare_with_reference(plan, runner):
    return compare_runner(plan, runner, build_trials(plan, plan.model.test_vectors), "the platform", "")[0]


def check_on_core(plan, sources, cc=None):
    image = build_for_core(plan, sources, find_cross_compiler(plan.target, cc))
    runner = EmulatedRunner(plan, image)
    assert runner.read_metadata().uses_assembly == bool(plan.tuned)
    equivalence = compare_with_reference(plan, runner)
    assert equivalence.vector_count and equivalence.worst_case_count
    return measure_image(plan, image, plan.target.wait_states)


def check_on_host(plan, sources, compiler, flags):
    with build_on_host(plan, sources, compiler, flags) as runner:
        equivalence = compare_with_reference(plan, runner)
    assert equivalence.vector_count == len(plan.model.test_vectors)


SEED_COUNTS = {"cortex-m4": 18, "cortex-m0plus": 8, "rv32imc": 9}


@pytest.mark.parametrize(
    ("target", "seed"), [(name, seed) for name in TARGETS for seed in range(SEED_COUNTS.get(name, 2))]
)
def test_random_networks_on_every_core(target, seed, tmp_path):
    plan = create_random_plan(seed, target)
    check_on_core(plan, write_firmware(plan, tmp_path))


@pytest.mark.parametrize(
    ("target", "seed"), [(name, seed) for name in ("cortex-m4", "rv32imc") for seed in range(4)]
)
def test_random_networks_are_clean_under_sanitizers(target, seed, tmp_path, tool, monkeypatch):
    gcc = tool("gcc")
    runtime = subprocess.check_output([gcc, "-print-file-name=libasan.so"], text=True).strip()
    if runtime == "libasan.so":
        pytest.skip("gcc has no AddressSanitizer")
    plan = create_random_plan(seed, target)
    flags = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    with build_on_host(plan, write_firmware(plan, tmp_path), Compiler((gcc,)), flags) as runner:
        monkeypatch.setenv("LD_PRELOAD", runtime)
        monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
        assert compare_with_reference(plan, runner).vector_count


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m0plus", "rv32imc"])
@pytest.mark.parametrize(
    ("sizes", "weights", "channels"), [((2100, 3, 2), 16, 3), ((3, 1100, 7), 8, 1), ((5, 2101), 8, 2)]
)
def test_layers_too_wide_for_short_offsets(target, sizes, weights, channels, tmp_path):
    plan = create_plan(generate_model(sizes, "tanh"), target, weights, channels)
    check_on_core(plan, write_firmware(plan, tmp_path))


@pytest.mark.parametrize(
    "cc", ["zig -Os", "zig -O0", "arm-none-eabi-gcc -O0", "arm-none-eabi-gcc -Os -mno-unaligned-access"]
)
@pytest.mark.parametrize("target", ["portable", "cortex-m0plus", "cortex-m4"])
def test_other_compilers_and_levels_give_the_same_bits(target, cc, tmp_path, tool):
    if cc.startswith("arm"):
        tool("arm-none-eabi-gcc")
    plan = create_plan(
        generate_model((9, 14, 3), ["tanh", "linear"], softmax=True, uneven=True), target, 8, 3
    )
    check_on_core(plan, write_firmware(plan, tmp_path), cc)


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_host_levels_give_the_same_bits(level, tmp_path):
    plan = create_plan(generate_model((17, 9, 2), "sigmoid"), "cortex-m0plus", 8, 5)
    check_on_host(plan, write_firmware(plan, tmp_path), find_host_compiler(), [level])


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m0plus", "rv32imc"])
def test_no_branch_of_a_kernel_depends_on_the_data(target, tmp_path):
    plan = create_plan(generate_model((70, 20, 3), ["sigmoid", "relu"]), target, 8)
    assert check_on_core(plan, write_firmware(plan, tmp_path)).path.data_branches == 0


def test_weights_in_ram_cost_ram_and_save_wait_states(tmp_path):
    model = generate_model((64, 32, 3))
    flash, ram = (
        check_on_core(plan, write_firmware(plan, tmp_path))
        for plan in (create_plan(model), create_plan(model, weights_in_ram=True))
    )
    assert (flash.static_ram_bytes, ram.static_ram_bytes >= 2 * 64 * 32) == (0, True)
    assert ram.path.cycles_with_waits < 0.85 * flash.path.cycles_with_waits


@pytest.mark.parametrize("flags", [("-O2",), NATIVE_FLAGS])
@pytest.mark.parametrize(("weights", "channels"), [(8, 3), (16, 3), (16, 1)])
def test_rows_that_fill_exactly_one_vector(weights, channels, flags, tmp_path):
    """GCC 12 drops the calls of these layers, unless it is told to assume nothing of them."""
    plan = create_plan(generate_model((6, 64, 8, 32, 12)), weights=weights, channels=channels)
    check_on_host(plan, write_firmware(plan, tmp_path), find_host_compiler(), flags)


def test_a_layer_of_tiny_weights_outputs_only_its_bias():
    model = generate_model((5, 5, 40))
    model.layers[0].weights[:] *= 1e-9
    quantized = create_plan(model, weights=8).model
    outputs = quantized.run(model.task.encode_vectors(model.vectors, quantized.graph))["output"]
    assert np.ptp(outputs, axis=0).max() == 0


def test_a_miscompiled_model_is_never_run(monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path)
    files = render_firmware(create_plan(generate_model(), "portable", name="model"))
    files["model_network.c"] = files["model_network.c"].replace("+= (int32_t)in", "-= (int32_t)in")
    monkeypatch.setattr("ctgen.codegen.pipeline.render_firmware", lambda plan: files)
    with pytest.raises(CheckFailed, match="self-test"):
        load_host_runner(generate_model())
    assert not list(tmp_path.iterdir())


def test_a_load_that_faults_on_hardware_is_detected(tmp_path):
    plan = create_plan(generate_model((8, 4)))
    sources = write_firmware(plan, tmp_path)
    kernel = tmp_path / "net_network_tuned.c"
    kernel.write_text(kernel.read_text().replace("ldr r2, [r0, #0]", "ldm r0, {r2, r3}"))
    with pytest.raises(CheckFailed, match=r"unaligned access|faults"):
        measure_image(plan, build_for_core(plan, sources, find_cross_compiler(plan.target)), 0)
