"""Classifies CT saturation in disturbance records."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ctgen.api.load import ModelLike, load_for_task
from ctgen.api.outputs import check_kinds
from ctgen.codegen.execution.host import load_host_runner
from ctgen.common.errors import InputError
from ctgen.common.files import PathLike, check_outputs
from ctgen.common.progress import Progress, ignore_progress
from ctgen.formats.records import find_records, list_record_files, read_record
from ctgen.formats.records.result_tables import is_result_table, write_samples, write_summary
from ctgen.tasks.ct.records.classifier import ClassifyOptions, classify_record
from ctgen.tasks.ct.records.detector import Detector
from ctgen.tasks.ct.records.results import Classification, RecordResult
from ctgen.tasks.ct.task import CtTask


def classify(
    records: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    channels: Sequence[int | str] = (),
    model: ModelLike = "ct",
    rated: float | None = None,
    frequency: float | None = None,
    plot: PathLike | bool = False,
    summary: PathLike | None = None,
    keep_samples: bool = True,
    progress: Progress = ignore_progress,
) -> Classification:
    """Run a CT model's generated C on the currents of COMTRADE records and waveform tables.

    Parameters
    ----------
    records : path or iterable of paths
        Record files, or directories that are searched recursively.
    output : path, default=None
        A CSV file to write, with one row per channel and sample.
    channels : sequence of int or str, default=()
        Numbers or names of the analog channels to classify. Empty selects all currents.
    model : str, path or Model, default="ct"
        A built-in CT model's name, a model file, or a loaded model.
    rated : float, default=None
        The CT's rated RMS current in amperes, on the same side as the record's values. None takes it from
        the record's ratio, or else estimates it.
    frequency : float, default=None
        The nominal line frequency in Hz. None takes it from the record. The measured frequency is
        followed in either case.
    plot : path or bool, default=False
        A .png, .svg or .pdf file to write. True names it after the record.
    summary : path, default=None
        A CSV file to write, with one row per channel.
    keep_samples : bool, default=True
        Whether each channel's result keeps its per-sample arrays.
    progress : callable, default=ignore_progress
        Called with a stage name, the number of records done and their total.

    Returns
    -------
    Classification
        One result per record. Among several records, one that fails has an `error`.

    Raises
    ------
    InputError
        If a parameter is invalid, or if no sample of any record could be classified.
    """
    inputs = [Path(records)] if isinstance(records, str | os.PathLike) else [Path(path) for path in records]
    paths = [path for path in find_records(inputs) if path in inputs or not is_result_table(path)]
    if not paths:
        raise InputError("no record to classify; specify a .cfg, .cff or .csv file, or a directory of them")
    is_batch = len(paths) > 1 or any(path.is_dir() for path in inputs)
    plot_path = None if isinstance(plot, bool) or plot is None else Path(plot)
    options = ClassifyOptions([channels] if isinstance(channels, str | int) else channels, rated, frequency)
    check_kinds(output, plot_path)
    check_kinds(summary, None)
    check_outputs([output, summary, plot_path], [model, *_list_input_files(paths)])
    model_name, detector = _compile_detector(model)
    results: list[RecordResult] = []

    def generate_results() -> Iterator[RecordResult]:
        """Yields one record at a time, so that only its samples need to be in memory."""
        for path in paths:
            try:
                result = classify_record(path, read_record(path), detector, options)
            except InputError as error:
                result = RecordResult(path, error=str(error))
            if result.error and not is_batch:
                raise InputError(result.error)
            if plot and (not is_batch or any(channel.spans for channel in result.channels)):
                from ctgen.report.record import write_record_plot

                result = replace(result, plot=write_record_plot(result, plot_path, is_batch))
            yield result
            if not keep_samples:
                result = replace(
                    result, channels=tuple(replace(item, samples=None) for item in result.channels)
                )
            results.append(result)
            if is_batch:
                progress("records", len(results), len(paths))
        if all(result.error for result in results):
            raise InputError(f"none of the {len(results)} records could be classified: {results[0].error}")

    if output is None:
        for _ in generate_results():
            pass
    else:
        write_samples(output, generate_results(), is_batch)
    if summary is not None:
        write_summary(summary, results)
    output_paths = (None if path is None else Path(path) for path in (output, summary))
    return Classification(model_name, tuple(results), *output_paths)


def _list_input_files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield path
        with suppress(InputError):
            yield from list_record_files(path)


def _compile_detector(model: ModelLike) -> tuple[str, Detector]:
    loaded, task = load_for_task(model, CtTask)
    return loaded.name, Detector(task, load_host_runner(loaded).run)
