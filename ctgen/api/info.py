"""What a model is and how it was made."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ctgen.api.load import ModelLike, is_onnx_path, load
from ctgen.ir.limits import get_widths
from ctgen.model.model import Credit


@dataclass(frozen=True)
class ModelInfo:
    name: str
    kind: str
    layers: str
    widths: tuple[int, ...]
    macs: int
    classes: tuple[str, ...]
    front_end: dict[str, Any]
    calibration_row_count: int
    vector_count: int
    scores: dict[str, Any]
    training: dict[str, Any]
    credits: tuple[Credit, ...]
    notice: str


def info(model: ModelLike) -> ModelInfo:
    """Describe a model's layers, scores and provenance.

    Parameters
    ----------
    model : str, path or Model
        A built-in's name, a model file, an .onnx file, or the result of `load`.

    Returns
    -------
    ModelInfo

    Raises
    ------
    InputError
        If the file is missing, damaged or unsupported.
    """
    if is_onnx_path(model):
        from ctgen.formats.onnx import read_onnx
        from ctgen.model.imported import build_imported_model

        network = read_onnx(model)
        model = build_imported_model(Path(model).stem, network.operators, None, network.class_labels)
    source = load(model)
    return ModelInfo(
        source.name,
        source.task.kind,
        source.graph.describe(),
        tuple(get_widths(source.layers)),
        source.graph.mac_count,
        source.task.class_names if source.task.is_classifier else (),
        msgspec.to_builtins(source.task),
        len(source.calibration),
        len(source.vectors),
        source.scores,
        source.training,
        source.credits,
        source.notice,
    )
