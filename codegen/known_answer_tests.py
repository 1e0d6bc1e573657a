"""The inputs that the self-test and the bench run, and the checksum of the expected results."""

import zlib
from dataclasses import dataclass

import numpy as np

from ctgen.codegen.plan import Build
from ctgen.common.arrays import Array

SELF_TEST_ROWS = 3
SELF_TEST_SAMPLES = 192
SELF_TEST_CANDIDATES = 8
BENCH_VALUES = 4096
BENCH_ROWS = 64
STREAM_LAG = 5


@dataclass(frozen=True, eq=False)
class KnownAnswerTest:
    inputs: Array
    """Call n gives channel c the entry (n + c x lag) modulo `call_count`."""
    lag: int
    checksum: int

    @property
    def call_count(self) -> int:
        return len(self.inputs)


def build_self_test(build: Build) -> KnownAnswerTest:
    vectors = build.model.test_vectors
    return _build_test(
        build, _select_most_active_window(build) if build.task.stateful else vectors[:SELF_TEST_ROWS]
    )


def build_bench_test(build: Build) -> KnownAnswerTest:
    """Test vectors, then stress inputs."""
    parts = []
    for rows in (build.model.test_vectors, build.model.generate_stress_inputs()):
        row_count = 2 if build.task.stateful else min(len(rows), max(2, BENCH_VALUES // 2 // rows.shape[1]))
        selected = rows[np.linspace(0, len(rows) - 1, row_count, dtype=int)].astype(build.task.input_dtype)
        parts.append(selected[:, :BENCH_VALUES].ravel() if build.task.stateful else selected[:BENCH_ROWS])
    return _build_test(build, np.concatenate(parts))


def _build_test(build: Build, inputs: Array) -> KnownAnswerTest:
    lag = min(STREAM_LAG, len(inputs)) if build.task.stateful else 1
    indices = (np.arange(len(inputs))[:, None] + lag * np.arange(build.channels)) % len(inputs)
    if build.task.stateful:
        results = build.model.run(inputs[indices.T]).T
    else:
        results = build.model.run(inputs[indices.ravel()]).reshape(indices.shape)
    words = build.task.get_checksum_words(np.ascontiguousarray(results))
    return KnownAnswerTest(inputs, lag, zlib.crc32(words.astype("<u4").tobytes()))


def _select_most_active_window(build: Build) -> Array:
    """The window with the most class changes from a zero state, which covers most of the postprocessing."""
    streams = build.model.test_vectors[:SELF_TEST_CANDIDATES]
    length = min(SELF_TEST_SAMPLES, streams.shape[1])
    starts = np.linspace(0, streams.shape[1] - length, 5, dtype=int)
    windows: Array = np.concatenate([streams[:, start : start + length] for start in starts])
    classes = build.task.get_classes(build.model.run(windows), build.model.graph)
    selected: Array = windows[np.count_nonzero(np.diff(classes, axis=1), axis=1).argmax()]
    return selected
