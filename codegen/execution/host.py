"""Runs generated C on this machine, through cffi."""

import contextlib
import hashlib
import importlib
import os
import platform
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import platformdirs

from ctgen.codegen.execution.library import Library
from ctgen.codegen.execution.runner import (
    TIMEOUT_SECONDS,
    Runner,
    add_harness,
    create_scratch_directory,
    write_files,
)
from ctgen.codegen.execution.toolchain import Compiler, build_library, find_host_compiler
from ctgen.codegen.options import BuildOptions
from ctgen.codegen.pipeline import compile_model
from ctgen.codegen.plan import Build
from ctgen.codegen.targets import TARGETS
from ctgen.common.arrays import Array
from ctgen.common.errors import CheckFailed, InputError
from ctgen.common.files import open_atomic_path
from ctgen.common.text import encode_json
from ctgen.model.model import Model
from ctgen.model.serialization import encode_graph
from ctgen.tasks.task import Task

LIBRARY_SUFFIX = ".dll" if os.name == "nt" else ".so"
NATIVE_FLAGS = ("-O3", *(["-march=native"] if platform.machine().lower() in ("x86_64", "amd64") else []))
MIN_MACS_PER_SECOND = 1e7
"""Extends the timeout for large inputs."""


class HostRunner(Runner):
    def __init__(self, task: Task, library: Path) -> None:
        super().__init__(task, channels=1)
        self._library = Library(library)

    def call_harness(self, function: str, inputs: Array, results: Array) -> None:
        self._library.call_function(function, inputs, results, *inputs.shape[:2])


class IsolatedRunner(Runner):
    """Makes each call in a child process, so that edited C can crash or hang without ending this one."""

    def __init__(self, build: Build, library: Path) -> None:
        super().__init__(build.task, build.channels)
        self._path, self._macs_per_call = library, build.channels * build.model.graph.mac_count

    def call_harness(self, function: str, inputs: Array, results: Array) -> None:
        run_count, step_count = inputs.shape[:2]
        arguments = map(str, (self._path, function, run_count, step_count, results.nbytes))
        command = [sys.executable, "-P", "-m", Library.__module__, *arguments]
        timeout = TIMEOUT_SECONDS + run_count * step_count * self._macs_per_call / MIN_MACS_PER_SECOND
        try:
            process = subprocess.run(command, input=inputs.tobytes(), capture_output=True, timeout=timeout)
        except subprocess.TimeoutExpired:
            raise CheckFailed("on the host, the C does not return") from None
        if process.returncode or len(process.stdout) != results.nbytes:
            lines = process.stderr.decode(errors="replace").strip().splitlines() or [
                f"status {process.returncode}"
            ]
            cause = next((line for line in lines if "error" in line.lower()), lines[-1])
            raise CheckFailed(f"on the host, the C crashes or prints: {cause}")
        results[...] = np.frombuffer(process.stdout, results.dtype).reshape(results.shape)


@contextlib.contextmanager
def build_on_host(
    build: Build, sources: Sequence[Path], compiler: Compiler, flags: Sequence[str] = ("-O2",)
) -> Iterator[IsolatedRunner]:
    with create_scratch_directory() as scratch:
        library = Path(scratch, f"export{LIBRARY_SUFFIX}")
        build_library(compiler, add_harness(build, sources, Path(scratch)), library, flags)
        yield IsolatedRunner(build, library)


def load_host_runner(model: Model) -> HostRunner:
    """The C of the model's default export, built for this processor and kept in the user's cache."""
    cache_path = platformdirs.user_cache_path("ctgen") / f"{_compute_cache_key(model)}{LIBRARY_SUFFIX}"
    with contextlib.suppress(OSError):
        return HostRunner(model.task, cache_path)
    firmware, compiler = (
        compile_model(model, BuildOptions(TARGETS["portable"], "model")),
        find_host_compiler(),
    )
    with create_scratch_directory() as name:
        scratch, library = Path(name), Path(name, f"model{LIBRARY_SUFFIX}")
        sources = add_harness(firmware.plan, write_files(firmware.files, scratch), scratch)
        build_library(compiler, sources, library, NATIVE_FLAGS)
        runner = HostRunner(model.task, library)
        if not runner.run_self_test():
            raise CheckFailed(f"built by {compiler.description}, the model's C fails its self-test")
        # If the cache directory is not writable, the next run builds again.
        with contextlib.suppress(InputError), open_atomic_path(cache_path) as temporary_path:
            temporary_path.write_bytes(library.read_bytes())
        return runner


def _compute_cache_key(model: Model) -> str:
    """Covers every input of the build, so that a cache hit needs no quantization or rendering."""
    arrays = {"calibration": model.calibration}
    description = (
        model.task,
        encode_graph(model.graph, arrays),
        NATIVE_FLAGS,
        platform.node(),
        platform.machine(),
    )
    key = hashlib.sha256(encode_json(description))
    for array in arrays.values():
        key.update(repr(array.shape).encode() + array.tobytes())
    for package in ("ir", "quantization", "tasks", "model", "codegen", "firmware_templates"):
        for path in sorted(Path(importlib.import_module(f"ctgen.{package}").__path__[0]).rglob("*")):
            key.update(path.read_bytes() if path.suffix in (".py", ".j2") else b"")
    return key.hexdigest()[:24]
