"""Diagnoses transformer oil samples from their dissolved gases."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ctgen.api.load import ModelLike, load, load_for_task
from ctgen.api.outputs import check_kinds
from ctgen.codegen.execution.host import load_host_runner
from ctgen.common.errors import InputError
from ctgen.common.files import PathLike, check_outputs, open_atomic_path
from ctgen.formats.gas_table.reading import parse_sample, read_gas_table
from ctgen.formats.gas_table.writing import write_results
from ctgen.tasks.dga.diagnosis import diagnose_readings
from ctgen.tasks.dga.task import DgaTask

# For scripts that diagnose one sample per call. A model file may change between calls; a built-in cannot.
_load_builtin = cache(load)
_compile_cached = lru_cache(maxsize=4)(load_host_runner)


@dataclass(frozen=True, slots=True)
class Sample:
    """One row's results. If the row cannot be diagnosed, they are empty and `note` gives the cause."""

    line: int
    name: str
    """The first named column that is neither a gas nor a unit."""
    diagnosis: str
    confidence: float | None
    """The network's probability of `diagnosis`; None where the gate made the diagnosis, or there is none."""
    runner_up: str
    """The second class, where it is at least half as likely."""
    duval_triangle: str
    duval_pentagon: str
    iec_ratios: str
    rogers: str
    rogers_ieee: str
    doernenburg: str
    note: str


@dataclass(frozen=True)
class Diagnoses:
    model: str
    counts: dict[str, int]
    undiagnosed: int
    samples: tuple[Sample, ...]
    output: Path | None
    plot: Path | None


def diagnose(
    table: PathLike | Mapping[str, float | str],
    output: PathLike | None = None,
    *,
    model: ModelLike = "dga",
    plot: PathLike | None = None,
    gate: bool = True,
) -> Diagnoses:
    """Diagnoses transformer faults from dissolved gases, with the exported C and six classical methods.

    Parameters
    ----------
    table : path or mapping
        A CSV or xlsx file, or one sample such as {"h2": 762, "ch4": 93, ..., "c2h2": "<1"}.
        Gases are in ppm unless a unit is stated.
    output : path, default None
        A CSV file to write: the input table with the result columns appended.
    model : str, path or Model, default "dga"
        A built-in model's name, a model file or a loaded model.
    plot : path, default None
        A .png, .svg or .pdf file to write, with the samples on Duval's triangle and pentagon.
    gate : bool, default True
        Whether the diagnosis is normal while none of the five gases exceeds its IEEE C57.104 limit.

    Returns
    -------
    Diagnoses
        `samples` has one Sample per row, `counts` the sample count of each class, and `undiagnosed` the
        number of invalid rows.

    Raises
    ------
    InputError
        If the table, the single sample, the model or an output path is invalid.
    """
    check_kinds(output, plot)
    check_outputs([output, plot], [table, model])
    loaded, task = load_for_task(_load_builtin(model) if model == "dga" else model, DgaTask)
    class_names = task.class_names
    gases = parse_sample(table) if isinstance(table, Mapping) else read_gas_table(table)
    results = diagnose_readings(gases, _compile_cached(loaded).run, class_names, gate)
    if isinstance(table, Mapping) and not results["diagnosis"][0]:
        raise InputError(results["note"][0])
    names = gases.names.to_list()
    if output is not None:
        write_results(output, gases, results)
    if plot is not None:
        from ctgen.report.duval import plot_duval

        figure = plot_duval(gases.ppm, results["diagnosis"].to_numpy(), class_names, names)
        with open_atomic_path(plot) as temporary_path:
            figure.savefig(temporary_path)
    samples = tuple(map(Sample, gases.lines.tolist(), names, *map(_intern_values, results), strict=True))
    counts = Counter(sample.diagnosis for sample in samples)
    return Diagnoses(
        loaded.name,
        {name: counts[name] for name in class_names if counts[name]},
        counts[""],
        samples,
        *(None if path is None else Path(path) for path in (output, plot)),
    )


def _intern_values(column: pl.Series) -> list[Any]:
    """The values, with equal strings as one object, which halves the memory of a large result."""
    if column.dtype != pl.String:
        return column.to_list()
    texts = column.unique()
    return list(np.array(texts.to_list(), object)[column.cast(pl.Enum(texts)).to_physical().to_numpy()])
