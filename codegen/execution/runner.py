"""Calls a built export through the harness, on the host or on an emulated core."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctgen.codegen.backends.dense_chain import DenseChain, get_dense_chains
from ctgen.codegen.plan import Build, BuildPlan
from ctgen.codegen.render import render_template
from ctgen.common.arrays import Array, Ints, pad_to_multiple
from ctgen.tasks.task import Task

TIMEOUT_SECONDS = 60


class LibraryMetadata(NamedTuple):
    weights_bytes: int
    state_bytes: int
    uses_assembly: int


class Runner(ABC):
    def __init__(self, task: Task, channels: int) -> None:
        self.task, self.channels = task, channels

    @abstractmethod
    def call_harness(self, function: str, inputs: Array, results: Array) -> None:
        """Calls a function of `check/harness.h`; `inputs` has shape (run_count, step_count, ...)."""

    def run_self_test(self) -> bool:
        return bool(self._query_harness("harness_self_test", np.zeros(1, np.uint32))[0])

    def read_metadata(self) -> LibraryMetadata:
        return LibraryMetadata(*self._query_harness("harness_metadata", np.zeros(3, np.uint32)).tolist())

    def read_weights(self, byte_count: int) -> bytes:
        return self._query_harness("harness_weights", np.zeros(byte_count, np.uint8)).tobytes()

    def run(self, inputs: Array) -> Array:
        """The C's counterpart of `Task.run`. Each channel takes its own row."""
        task, channels = self.task, self.channels
        rows = np.asarray(inputs, task.input_dtype)
        if not task.stateful:
            return self._run_rows(rows)
        runs = pad_to_multiple(rows, channels, axis=0).reshape(-1, channels, rows.shape[1]).transpose(0, 2, 1)
        results = np.zeros(runs.shape, task.result_dtype)
        self.call_harness("harness_run", np.ascontiguousarray(runs), results)
        return results.transpose(0, 2, 1).reshape(-1, rows.shape[1])[: len(rows)]

    def run_dense_chain(self, inputs: Ints, chain: DenseChain) -> Ints:
        """Calls one kernel alone. The harness selects it by the first element of each call's input."""
        rows = pad_to_multiple(inputs.astype(np.int16), self.channels, axis=0).reshape(
            -1, 1, self.channels * inputs.shape[1]
        )
        outputs = np.zeros((len(rows) * self.channels, chain.layers[-1].output_count), np.int16)
        self.call_harness("harness_dense", np.insert(rows, 0, chain.first_number, axis=2), outputs)
        return outputs[: len(inputs)]

    def _query_harness(self, function: str, result: Array) -> Array:
        self.call_harness(function, np.zeros((1, 1), np.uint32), result)
        return result

    def _run_rows(self, rows: Array) -> Array:
        inputs = np.ascontiguousarray(pad_to_multiple(rows, self.channels, axis=0))
        results = np.zeros(len(inputs), self.task.result_dtype)
        self.call_harness("harness_run", inputs.reshape(-1, 1, self.channels, rows.shape[1]), results)
        return results[: len(rows)]


def write_files(files: Mapping[str, str], directory: Path) -> list[Path]:
    """Returns the paths of the C sources among `files`."""
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8", newline="\n")
    return [directory / name for name in sorted(files) if name.endswith(".c")]


def add_harness(build: Build, sources: Sequence[Path], directory: Path) -> list[Path]:
    """Writes the harness into `directory`, and returns it with `sources`."""
    chains = get_dense_chains(build.portable.kernels) if isinstance(build, BuildPlan) else []
    harness = render_template("check/harness.c.j2", build, dense_chains=chains)
    return [*(source.resolve() for source in sources), *write_files({"_harness.c": harness}, directory)]


def create_scratch_directory() -> tempfile.TemporaryDirectory[str]:
    # Windows cannot delete a library that is loaded.
    return tempfile.TemporaryDirectory(prefix="ctgen-", ignore_cleanup_errors=True)
