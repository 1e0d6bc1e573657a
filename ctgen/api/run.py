"""Runs an export's C on the host, in real units."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctgen.codegen.bundle.manifest import open_export
from ctgen.codegen.execution.host import build_on_host
from ctgen.codegen.execution.toolchain import find_host_compiler
from ctgen.common.arrays import Floats
from ctgen.common.files import PathLike, check_outputs, open_atomic_path
from ctgen.common.npy import encode_array
from ctgen.model.rows import ArraySource, read_labels, read_rows


@dataclass(frozen=True, eq=False)
class RunResult:
    outputs: Floats
    """In real units, with NaN for each result that the status invalidates."""
    output_path: Path | None
    result_count: int
    invalid_counts: dict[str, int]
    """The NaN results, by cause."""
    accuracy: float | None
    """Of the C, if labels were given. A NaN result counts as wrong."""
    float_accuracy: float | None


def run(
    directory: PathLike,
    inputs: ArraySource,
    output: PathLike | None = None,
    *,
    labels: ArraySource | None = None,
) -> RunResult:
    """Build an export's C for the host, and run it on inputs in real units.

    Parameters
    ----------
    directory : path
        A directory that `export` wrote.
    inputs : path or array
        One row per inference. For a DGA model, H2, CH4, C2H6, C2H4 and C2H2 in ppm; for a CT model, one
        channel's samples in ADC counts.
    output : path, optional
        A .npy file to write the outputs to.
    labels : path or array, optional
        The true class of each result, by name or index.

    Returns
    -------
    RunResult

    Raises
    ------
    InputError
        If `directory` is not an export, or an array is unreadable or has the wrong shape.
    CheckFailed
        If the export is incomplete, or its C does not build or crashes.
    """
    check_outputs([output], [inputs, labels])
    export = open_export(Path(directory))
    model, task = export.build.model, export.build.task
    rows, _ = read_rows(inputs, "inputs", task.input_width)
    expected = None if labels is None else read_labels(labels, task, rows.shape[: 1 + task.stateful])
    integers = task.encode_inputs(rows, model.graph)
    with build_on_host(export.build, export.sources, find_host_compiler()) as runner:
        results = runner.run(integers)
    for field in export.unreported_fields:
        results[field] = model.run(integers)[field]
    outputs, accuracy, float_accuracy = task.decode_results(results, model.graph), None, None
    if expected is not None:
        float_graph = model.source.graph
        float_results = model.source.run_float(task.encode_inputs(rows, float_graph))
        is_valid = ~np.isnan(outputs).any(axis=-1)
        accuracy = float(np.mean(is_valid & (task.get_classes(results, model.graph) == expected)))
        float_accuracy = float(np.mean(task.get_classes(float_results, float_graph) == expected))
    if output is not None:
        with open_atomic_path(output) as temporary_path:
            temporary_path.write_bytes(encode_array(outputs))
    invalid_counts: Counter[str] = Counter()
    for status, cause in task.invalid_statuses.items():
        invalid_counts[cause] += int(np.count_nonzero(results["status"] == status))
    path = None if output is None else Path(output)
    return RunResult(outputs, path, results.size, dict(invalid_counts), accuracy, float_accuracy)
