"""Compares a built export with the integer reference, bit for bit."""

import functools
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctgen.codegen.backends.dense_chain import DenseChain, get_dense_chains
from ctgen.codegen.execution.emulator import EmulatedRunner, Image
from ctgen.codegen.execution.host import build_on_host
from ctgen.codegen.execution.runner import Runner
from ctgen.codegen.execution.toolchain import Compiler, find_host_compiler
from ctgen.codegen.plan import Build, BuildPlan
from ctgen.codegen.tables import find_first_difference
from ctgen.common.arrays import Array, Ints
from ctgen.common.errors import CheckFailed
from ctgen.ir.fixed_point import get_signed_range
from ctgen.model.accuracy import Accuracy

EMULATED_MACS = 25_000_000
"""Per trial: about a second of emulation."""


@dataclass(frozen=True)
class Equivalence:
    platform: str
    compiler: str
    vector_count: int
    """The results compared on test vectors."""
    worst_case_count: int
    """The results compared on inputs that drive the front end and the accumulators to their limits."""


@dataclass(frozen=True)
class Verification:
    name: str
    model_hash: str
    generator: str
    equal_on: tuple[Equivalence, ...]
    against_float: Accuracy | None
    """Measured at export; None for an export of format 1."""


@dataclass(frozen=True, eq=False)
class Trial:
    name: str
    inputs: Array
    expected: Array
    run_inputs: Callable[[Runner, Array], Array]
    sample_count: int = 1
    """Per row of `inputs`."""


def build_trials(build: Build, vectors: Array, ignored_fields: Collection[str] = ()) -> list[Trial]:
    """The first trial is for `vectors`. Result fields in `ignored_fields` are not compared."""
    trials = []
    for name, inputs in (("vector", vectors), ("worst-case input", build.model.generate_stress_inputs())):
        expected = build.model.run(inputs)
        fields = [field for field in expected.dtype.names or () if field not in ignored_fields]
        trials.append(Trial(name, inputs, expected[fields], Runner.run, expected.size // len(inputs)))
    for kernel, chain in get_dense_chains(build.portable.kernels) if isinstance(build, BuildPlan) else ():
        inputs = _generate_worst_case_features(chain)
        expected = functools.reduce(lambda values, node: node.operator.run(values), kernel.nodes, inputs)
        run_inputs = functools.partial(Runner.run_dense_chain, chain=chain)
        trials.append(Trial(f"worst-case input of layer {chain.first_number}", inputs, expected, run_inputs))
    return trials


def _generate_worst_case_features(chain: DenseChain) -> Ints:
    """Sign patterns that maximize each first-layer accumulator, and approximately those of later layers."""
    rng, first = np.random.default_rng(0), chain.layers[0]
    product: Array = first.weights.astype(np.float64)
    signs = [product[:128] > 0]
    for layer in chain.layers[1:]:
        product = layer.weights @ (product / (np.abs(product).max() or 1))
        signs.append(product[:32] > 0)
    corners = np.where(np.concatenate([*signs, *(~sign for sign in signs)]), 32767, -32768)
    uniform = [
        rng.integers(*get_signed_range(bits), (32, first.input_count), endpoint=True)
        for bits in (chain.input_bits, 16)
    ]
    return np.concatenate([corners, *uniform]).astype(np.int16)


def compare_builds(
    build: Build, sources: Sequence[Path], image: Image, compiler: Compiler, trials: Sequence[Trial]
) -> tuple[tuple[Equivalence, Equivalence], Array]:
    """Runs `trials` on the host and on `image`. Also returns the host's results for the first trial."""

    def compare_on_host() -> tuple[Equivalence, Array]:
        host_compiler = find_host_compiler()
        with build_on_host(build, sources, host_compiler) as runner:
            return compare_runner(build, runner, trials, "the host", host_compiler.description)

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(compare_on_host)
        try:
            platform = f"the emulated {build.target.core}"
            emulated, _ = compare_runner(
                build, EmulatedRunner(build, image), trials, platform, compiler.description
            )
        finally:
            host, results = future.result()
    return (host, emulated), results


def compare_runner(
    build: Build, runner: Runner, trials: Sequence[Trial], platform: str, compiler: str
) -> tuple[Equivalence, Array]:
    """Raises CheckFailed at the first difference. An emulator runs an evenly spaced subset of each trial."""
    weights_bytes, _, uses_assembly = runner.read_metadata()
    platform = f"{platform} ({'assembly' if uses_assembly else 'portable C'})"
    # Another version's table layout is unknown here; the self-test's CRC covers its weights.
    if isinstance(build, BuildPlan):
        tables = (build.tuned[0] if uses_assembly else build.portable).tables
        if difference := find_first_difference(tables, runner.read_weights(weights_bytes)):
            raise CheckFailed(f"on {platform}, a weight differs: in {build.name}_weights.c, {difference}")
    results = []
    for trial in trials:
        indices = np.arange(len(trial.inputs))
        if isinstance(runner, EmulatedRunner):
            row_count = max(
                build.channels, EMULATED_MACS // (trial.sample_count * build.model.graph.mac_count)
            )
            indices = np.unique(np.linspace(0, len(indices) - 1, row_count).round().astype(int))
        results.append(trial.run_inputs(runner, trial.inputs[indices]))
        _check_equal(results[-1], trial, indices, platform)
    if not runner.run_self_test():
        raise CheckFailed(f"on {platform}, {build.name}_self_test() fails")
    vector_count, *worst_case_counts = (
        len(rows) * trial.sample_count for rows, trial in zip(results, trials, strict=True)
    )
    return Equivalence(platform, compiler, vector_count, sum(worst_case_counts)), results[0]


def _check_equal(results: Array, trial: Trial, row_indices: Ints, platform: str) -> None:
    has_samples = trial.sample_count > 1
    for field in trial.expected.dtype.names or ("",):
        actual, expected = (
            array[field] if field else array for array in (results, trial.expected[row_indices])
        )
        if len(mismatches := np.argwhere(actual != expected)):
            index = tuple(mismatches[0])
            sample = f", sample {index[1]}" if has_samples else ""
            element = (field or "output") + "".join(f"[{number}]" for number in index[1 + has_samples :])
            raise CheckFailed(
                f"on {platform}, {trial.name} {row_indices[index[0]]}{sample}: "
                f"the C gives {element} = {actual[index]}, Python {expected[index]}"
            )
