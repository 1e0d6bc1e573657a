"""manifest.json: what an export is, and which files in its directory are ctgen's."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ctgen.codegen.options import BuildOptions
from ctgen.codegen.plan import Build, BuildPlan, compute_model_hash
from ctgen.codegen.targets import find_target
from ctgen.codegen.timing.budget import Budget
from ctgen.common.errors import CheckFailed, InputError
from ctgen.common.text import encode_json
from ctgen.common.version import VERSION
from ctgen.model.accuracy import Accuracy
from ctgen.model.model import Credit
from ctgen.model.store import FORMAT, read_quantized_model
from ctgen.quantization.proof import LayerProof

GENERATOR = f"ctgen {VERSION}"
MANIFEST = "manifest.json"
REFERENCE = "check/model.ctgen"
STAGING = ".ctgen-staging"
"""A subdirectory that exists only while an export is being written, or after one was interrupted."""
MAX_MANIFEST_BYTES = 4 << 20


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = FORMAT
    generator: str = GENERATOR
    name: str
    kind: str
    model_hash: str
    target: str
    channels: int
    weight_bits: int
    weights_in_ram: bool
    input_scale: float | list[float] | None = None
    input_zero_point: int | list[int] | None = None
    output_scale: float | list[float] | None = None
    output_zero_point: int | list[int] | None = None
    """For an imported model: real = (integer - zero point) x scale. A list has one entry per element."""
    accuracy: Accuracy | None = None
    """Measured at export, on rows that the export does not keep."""
    bench_checksum: int | None = None
    tolerance: float
    budget: Budget
    multiplier_cycles: int = 1
    layers: tuple[LayerProof, ...]
    credits: tuple[Credit, ...]
    notice: str
    sources: tuple[str, ...]
    """The C files that firmware builds."""
    files: dict[str, str]
    """SHA-256 of every other file that the export wrote."""

    def encode(self) -> bytes:
        return encode_json(self) + b"\n"


@dataclass(frozen=True, eq=False)
class Export:
    """An export directory in its current state."""

    directory: Path
    manifest: Manifest
    build: Build

    @property
    def sources(self) -> list[Path]:
        return [self.directory / name for name in self.manifest.sources]

    @property
    def unreported_fields(self) -> tuple[str, ...]:
        """Result fields that this export's C does not compute."""
        return ("status",) if (self.manifest.format, self.manifest.kind) == (1, "net") else ()


def create_manifest(plan: BuildPlan, **fields: Any) -> Manifest:
    """Describes `plan`; `fields` are the entries that it does not determine."""
    model, graph = plan.model.source, plan.model.graph
    if graph.tensors[graph.inputs[0]].quantization is not None:
        for side, tensor in (("input", graph.inputs[0]), ("output", graph.outputs[0])):
            quantization = graph.get_quantization(tensor)
            selection = slice(None) if quantization.is_per_element else 0
            fields[f"{side}_scale"] = quantization.scale[selection].tolist()
            fields[f"{side}_zero_point"] = quantization.zero_point.astype(int)[selection].tolist()
    return Manifest(
        name=plan.name,
        kind=plan.task.kind,
        model_hash=plan.model_hash,
        target=plan.target.name,
        channels=plan.channels,
        weight_bits=plan.options.weight_bits,
        weights_in_ram=plan.options.weights_in_ram,
        multiplier_cycles=plan.target.multiplier_cycles,
        layers=plan.proofs,
        credits=model.credits,
        notice=model.notice,
        **fields,
    )


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST
    if not path.is_file():
        raise InputError(f"{directory} has no {MANIFEST}; name a directory that `ctgen export` wrote")
    try:
        with path.open("rb") as stream:
            fields = msgspec.json.decode(stream.read(MAX_MANIFEST_BYTES), type=dict[str, Any])
        manifest = msgspec.convert(fields if "format" in fields else _migrate_format_1(fields), Manifest)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (msgspec.MsgspecError, InputError, UnicodeError) as error:
        raise InputError(
            f"{path} is damaged or not ctgen's ({error}); export into a new directory"
        ) from error
    for name in (*manifest.files, *manifest.sources):
        if Path(name).anchor or ".." in Path(name).parts:
            raise InputError(f"{path} lists {name!r}, which is outside its directory; export elsewhere")
    return manifest


def _migrate_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """`layers` had other keys, but only an export's own report reads it."""
    budget = msgspec.convert(fields.get("budget"), dict[str, Any])
    return fields | {
        "format": 1,
        "layers": [],
        "budget": budget | {"is_enforced": budget.get("judged", True)},
    }


def open_export(directory: Path) -> Export:
    interrupted = CheckFailed(f"the export to {directory} was interrupted and is incomplete; export again")
    has_staging = (directory / STAGING).is_dir()
    if has_staging and not (directory / MANIFEST).exists():
        raise interrupted
    manifest = read_manifest(directory)
    header = f"{manifest.name}.h"
    if has_staging and not (directory / header).exists():
        raise interrupted
    for name in (header, *manifest.sources, REFERENCE):
        if not (directory / name).is_file():
            raise CheckFailed(f"{directory / name} is missing; export again")
    model = read_quantized_model(directory / REFERENCE)
    if compute_digest((directory / REFERENCE).read_bytes()) != manifest.files.get(REFERENCE):
        raise CheckFailed(f"{directory / REFERENCE} is not the model that was exported; export again")
    target = find_target(manifest.target).with_multiplier(manifest.multiplier_cycles)
    options = BuildOptions(
        target, manifest.name, manifest.channels, manifest.weight_bits, manifest.weights_in_ram
    )
    # Another version's model hash cannot be recomputed, but its header repeats the manifest.
    macros = f'_MODEL_HASH "{manifest.model_hash}"', f"_CHANNELS {manifest.channels}"
    header_words = " ".join((directory / header).read_text(encoding="utf-8", errors="replace").split())
    is_consistent = all(f"{macro} " in header_words for macro in macros)
    if manifest.generator == GENERATOR:
        is_consistent &= compute_model_hash(model, options) == manifest.model_hash
    if not is_consistent:
        raise CheckFailed(f"{directory / MANIFEST} does not describe the export beside it; export again")
    return Export(directory, manifest, Build(model, options, manifest.model_hash))
