"""Modelled cycles, by the independent meter, of our C and of the peers that can be built here."""

import importlib
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import platformdirs

from bench.paths import SHARED
from bench.performance.networks import Network
from ctgen.codegen.execution.emulator import build_for_core
from ctgen.codegen.execution.runner import write_files
from ctgen.codegen.execution.toolchain import find_cross_compiler
from ctgen.codegen.timing.measure import measure_image
from ctgen.common.arrays import Array, Floats
from tests.support import create_plan, write_firmware

PEERS = Path(__file__).with_name("peers")
CMSIS_DSP = "cmsisdsp==1.10.3"
OPTIMIZATION_LEVELS = ("-O2", "-O3 -funroll-loops", "-Ofast -funroll-loops -flto")
# The int16 peers hold values in Q15 and weights in Q12, and look activations up in a table over +-8.
WEIGHT_UNIT, TABLE_ENTRIES = 4096, 256


@dataclass(frozen=True)
class Measurement:
    cycles: int
    cycles_at_five_wait_states: int
    flash_bytes: int
    error: float
    """The largest absolute error against float."""


def _run_meter(
    network: Network,
    sources: list[Path],
    cpu: str,
    flags: list[str],
    inputs: Array,
    decode_outputs: Callable[[Array], Floats],
) -> Measurement:
    """`inputs` has shape (inference_count, channel_count, input_count); the outputs have the same dtype."""
    sys.path.insert(0, str(SHARED / "meter"))
    meter: Any = importlib.import_module("meter")
    machine = meter.build(sources, cpu, ["net_infer"], flags)
    output_count, buffers = network.model.task.output_count, [row.tobytes() for row in inputs]
    outputs = [
        np.frombuffer(machine.call("net_infer", buffer), inputs.dtype, inputs.shape[1] * output_count)
        for buffer in buffers
    ]
    metrics = meter.measure(machine, "net_infer", buffers[:2])
    error = network.compute_max_error(decode_outputs(np.reshape(outputs, (-1, output_count))))
    return Measurement(
        metrics["cycles"], metrics.get("cycles_5_wait_states", 0), metrics["flash_bytes"], error
    )


def measure_ctgen(network: Network, target: str, weight_bits: int, channel_count: int) -> Measurement:
    plan = create_plan(network.model, target, weight_bits, channel_count)
    tensors = plan.model.graph.tensors
    rows = network.inputs[: len(network.inputs) // channel_count * channel_count]
    inputs = tensors["input"].encode(rows).reshape(-1, channel_count, rows.shape[1])
    with tempfile.TemporaryDirectory() as directory:
        sources = write_firmware(plan, Path(directory))
        return _run_meter(
            network, sources, target.removeprefix("cortex-"), [], inputs, tensors["output"].decode
        )


def profile_cycles(network: Network, target: str, weight_bits: int, cc: str | None = None) -> int:
    """Uses ctgen's timing model, for the cores and compilers that the meter does not support."""
    plan = create_plan(network.model, target, weight_bits)
    with tempfile.TemporaryDirectory() as directory:
        image = build_for_core(
            plan, write_firmware(plan, Path(directory)), find_cross_compiler(plan.target, cc)
        )
    return sum(measure_image(plan, image, 0).path.stage_cycles.values())


def _measure_fastest_build(
    network: Network, source_text: str, libraries: list[Path], flags: list[str], inputs: Array, scale: float
) -> Measurement:
    with tempfile.TemporaryDirectory() as directory:
        sources = [*write_files({"peer.c": source_text}, Path(directory)), *libraries]
        measurements = [
            _run_meter(
                network,
                sources,
                "m4",
                [*level.split(), *flags],
                inputs[:, None],
                lambda outputs: outputs * scale,
            )
            for level in OPTIMIZATION_LEVELS
        ]
    return min(measurements, key=lambda measurement: measurement.cycles)


def _render_template(name: str, **values: object) -> str:
    return jinja2.Environment(loader=jinja2.FileSystemLoader(PEERS)).get_template(name).render(values)


def measure_int16_peer(network: Network, cmsis: bool) -> Measurement:
    """Plain loops, or CMSIS-DSP's matrix product, with the same table for the activation."""
    layers = network.model.layers
    points = np.linspace(-8, 8, TABLE_ENTRIES + 1)
    activations = np.tanh(points) if layers[0].activation == "tanh" else 1 / (1 + np.exp(-points))
    parameters = [
        [np.rint(array * WEIGHT_UNIT).astype(int).tolist() for array in (layer.weights, layer.bias)]
        for layer in layers
    ]
    activation_table = np.rint(32767 * activations).astype(int).tolist()
    text = _render_template("int16.c.j2", layers=parameters, activation_table=activation_table, cmsis=cmsis)
    root = _download_cmsis_dsp() if cmsis else PEERS
    libraries = [root / "Source/MatrixFunctions/arm_mat_vec_mult_q15.c"] if cmsis else []
    flags = [f"-I{root / 'Include'}", f"-I{root / 'PrivateInclude'}", f"-I{PEERS}", "-DARM_MATH_LOOPUNROLL"]
    inputs = np.rint(network.inputs * 32767).astype(np.int16)
    return _measure_fastest_build(network, text, libraries, flags, inputs, 1 / 32767)


def _download_cmsis_dsp() -> Path:
    """Arm's sources, from their Python package, kept in the user's cache."""
    directory = platformdirs.user_cache_path("ctgen") / "cmsis-dsp"
    if not list(directory.glob("*/Include")):
        arguments = ["download", "--no-deps", "--no-binary", "cmsisdsp", "--dest", str(directory), CMSIS_DSP]
        subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)
        with tarfile.open(next(directory.glob("*.tar.gz"))) as archive:
            archive.extractall(directory, filter="data")
    return next(directory.glob("*/Include")).parent


def measure_emlearn(network: Network) -> Measurement:
    import emlearn.net

    layers = network.model.layers
    activations = [{"sigmoid": "logistic"}.get(layer.activation, layer.activation) for layer in layers]
    weights, biases = [layer.weights.T for layer in layers], [layer.bias for layer in layers]
    generated = emlearn.net.c_generate_net_loadable(activations, weights, biases, "peer")
    text = _render_template(
        "emlearn.c.j2", generated=generated, inputs=layers[0].input_count, outputs=layers[-1].output_count
    )
    flags = [f"-I{emlearn.includedir}"]
    return _measure_fastest_build(network, text, [Path("-lm")], flags, network.inputs.astype(np.float32), 1.0)
