"""Finds the model that a user names."""

from dataclasses import replace
from pathlib import Path
from typing import TypeGuard

import numpy as np

from ctgen.common.errors import InputError
from ctgen.common.files import PathLike
from ctgen.model.model import Model
from ctgen.model.rows import ArraySource, read_calibration_rows
from ctgen.model.store import BUILTIN_DIRECTORY, get_builtin_names, read_model
from ctgen.tasks.task import Task

type ModelLike = Model | PathLike


def load(model: ModelLike, *, calibration: ArraySource | None = None) -> Model:
    """Read a model once, for any function that takes one.

    Parameters
    ----------
    model : str, path or Model
        A built-in's name, a model file or an .onnx file. A Model is returned unchanged.
    calibration : path or array, required for an .onnx file
        Typical inputs in real units, one per row.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If a file is missing, damaged or unsupported.
    """
    if is_onnx_path(model):
        return _import_onnx(Path(model), calibration)
    if calibration is not None:
        raise InputError("--calibration applies only to an .onnx file; other models carry their own")
    if isinstance(model, Model):
        return model
    if model in get_builtin_names():
        return replace(read_model(BUILTIN_DIRECTORY / f"{model}.ctgen"), name=str(model))
    if not Path(model).is_file():
        raise InputError(f"{model} is neither a file nor a built-in model ({', '.join(get_builtin_names())})")
    return read_model(model)


def load_for_task[Kind: Task](model: ModelLike, task_class: type[Kind]) -> tuple[Model, Kind]:
    """Loads a model for a command that needs a `task_class`."""
    if is_onnx_path(model):
        raise InputError(
            f"{model} is not {task_class.description}; `ctgen export` checks an imported network"
        )
    loaded = load(model)
    if not isinstance(loaded.task, task_class):
        raise InputError(f"{loaded.name} is not {task_class.description}, but {loaded.task.description}")
    return loaded, loaded.task


def is_onnx_path(model: ModelLike) -> TypeGuard[PathLike]:
    return not isinstance(model, Model) and Path(model).suffix.lower() == ".onnx"


def _import_onnx(path: Path, calibration: ArraySource | None) -> Model:
    from ctgen.formats.onnx import read_onnx, run_reference
    from ctgen.model.imported import build_imported_model

    network = read_onnx(path)
    width = network.layers[0].input_count
    if calibration is None:
        raise InputError(
            f"{path} does not give its inputs' ranges, and a guessed range would clip them; "
            f"give --calibration INPUTS.npy, with {width} values per row"
        )
    rows = read_calibration_rows(calibration, width)
    try:
        model = build_imported_model(path.stem, network.operators, rows, network.class_labels)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    expected = run_reference(path, model.vectors)
    if not np.isfinite(expected).all():
        raise InputError(f"{path}: in its own element type, it gives NaN or infinity for a calibration row")
    return replace(model, reference_outputs=expected)
