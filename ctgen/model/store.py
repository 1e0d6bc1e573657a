"""The model file: a zip of one JSON description and plain numpy arrays. Reading it runs no code."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ctgen.common.arrays import Array
from ctgen.common.errors import InputError
from ctgen.common.files import PathLike, open_atomic_path
from ctgen.common.npy import MAX_ARRAY_BYTES, encode_array, parse_array
from ctgen.common.text import encode_json, to_builtin
from ctgen.ir.graph import Graph
from ctgen.ir.limits import MAX_WIDTH
from ctgen.ir.operators.dense import Dense
from ctgen.model.model import Credit, Model, QuantizedModel
from ctgen.model.serialization import decode_graph, encode_graph
from ctgen.tasks.task import Task, load_task_class

FORMAT = 2
BUILTIN_DIRECTORY = Path(__file__).with_name("builtin")
DESCRIPTION_FILE = "model.json"
_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    LookupError,
    msgspec.MsgspecError,
    TypeError,
    ValueError,
    RuntimeError,
)


@dataclass(frozen=True)
class _Description:
    format: int
    name: str
    kind: str
    task: dict[str, Any]
    graph: Any
    scores: dict[str, Any]
    training: dict[str, Any]
    credits: tuple[Credit, ...]
    notice: str
    integer_graph: Any = None
    """Only in an export's copy, so that checking the export does not depend on quantizing again."""


def get_builtin_names() -> list[str]:
    return sorted(path.stem for path in BUILTIN_DIRECTORY.glob("*.ctgen"))


def save_model(model: Model, path: PathLike) -> None:
    with open_atomic_path(path) as temporary_path:
        temporary_path.write_bytes(encode_model(model))


def encode_model(model: Model) -> bytes:
    """The same model always gives the same bytes."""
    arrays: dict[str, Array] = {}
    return _write_archive(_describe_model(model, arrays), arrays)


def encode_quantized_model(model: QuantizedModel) -> bytes:
    """An export's copy: both graphs and the generated test vectors, but none of the user's rows."""
    arrays = {"test_vectors": model.test_vectors}
    description = _describe_model(model.source.strip_rows(), arrays)
    return _write_archive(replace(description, integer_graph=encode_graph(model.graph, arrays)), arrays)


def read_model(path: PathLike) -> Model:
    with _open_archive(path) as (description, arrays):
        return _build_model(description, arrays)


def read_quantized_model(path: PathLike) -> QuantizedModel:
    with _open_archive(path, quantized=True) as (description, arrays):
        source, graph = _build_model(description, arrays), decode_graph(description.integer_graph, arrays)
        _check_graph(source.task, graph)
        return QuantizedModel(source, graph, arrays["test_vectors"])


def _describe_model(model: Model, arrays: dict[str, Array]) -> _Description:
    rows = {name: getattr(model, name) for name in ("calibration", "vectors", "labels", "reference_outputs")}
    arrays |= {name: array for name, array in rows.items() if array is not None}
    task, graph = msgspec.to_builtins(model.task, enc_hook=to_builtin), encode_graph(model.graph, arrays)
    return _Description(
        FORMAT,
        model.name,
        model.task.kind,
        task,
        graph,
        model.scores,
        model.training,
        model.credits,
        model.notice,
    )


def _write_archive(description: _Description, arrays: Mapping[str, Array]) -> bytes:
    members = {f"{name}.npy": encode_array(array) for name, array in arrays.items()}
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in ({DESCRIPTION_FILE: encode_json(description)} | members).items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


@contextmanager
def _open_archive(
    path: PathLike, *, quantized: bool = False
) -> Iterator[tuple[_Description, dict[str, Array]]]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
                raise InputError(f"it unpacks to more than the limit of {MAX_ARRAY_BYTES >> 20} MB")
            description = msgspec.json.decode(archive.read(DESCRIPTION_FILE), type=dict[str, Any])
            if (version := description["format"]) not in (1, FORMAT):
                raise InputError(
                    f"it has format {version} and this ctgen reads up to {FORMAT}; upgrade ctgen"
                )
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            arrays = {name.removesuffix(".npy"): parse_array(archive.read(name)) for name in names}
        if version == 1:
            from ctgen.model.migration import migrate_format_1

            description = migrate_format_1(description, arrays, quantized=quantized)
        yield msgspec.convert(description, _Description), arrays
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except _DAMAGE_ERRORS as error:
        raise InputError(f"{path} is not a ctgen model file, or is damaged ({error})") from error


def _build_model(description: _Description, arrays: Mapping[str, Array]) -> Model:
    task = msgspec.convert(description.task, load_task_class(description.kind))
    if task.feature_count > MAX_WIDTH:
        raise ValueError("its front end is too wide")
    model = Model(
        description.name,
        task,
        decode_graph(description.graph, arrays),
        arrays["calibration"],
        arrays["vectors"],
        arrays.get("labels"),
        arrays.get("reference_outputs"),
        scores=description.scores,
        training=description.training,
        credits=description.credits,
        notice=description.notice,
    )
    _check_graph(task, model.graph)
    is_float = model.graph.tensors[model.graph.inputs[0]].element_type == "float64"
    for rows in (model.calibration, model.vectors):
        has_shape = rows.ndim == 2 and task.input_width in (None, rows.shape[1]) and rows.shape[1] > 0
        if (
            not has_shape
            or (rows.dtype.kind == "f") != is_float
            or bool(len(rows)) != bool(len(model.calibration))
        ):
            raise ValueError("its calibration rows or test vectors do not fit its task")
    if model.labels is not None and model.labels.shape != model.vectors.shape[: 1 + task.stateful]:
        raise ValueError("its labels do not fit its test vectors")
    if model.reference_outputs is not None and model.reference_outputs.shape != (
        len(model.vectors),
        task.output_count,
    ):
        raise ValueError("its reference outputs do not fit its test vectors")
    return model


def _check_graph(task: Task, graph: Graph) -> None:
    """The task's C relies on the names and shapes of the graph's inputs, states and outputs."""
    shape = task.output_count, task.feature_count
    expected = task.build_graph([Dense(np.broadcast_to(0.0, shape), np.zeros(shape[0]), "linear")])
    if graph.signature != expected.signature:
        raise ValueError("its graph does not fit its task")
