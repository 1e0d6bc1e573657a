"""From a model to verified, profiled C in a directory."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ctgen.api.load import ModelLike, load
from ctgen.codegen.bundle.builder import assemble_bundle, check_bundle
from ctgen.codegen.bundle.export_directory import check_output_directory, write_export
from ctgen.codegen.bundle.manifest import MANIFEST
from ctgen.codegen.execution.equivalence import Verification
from ctgen.codegen.execution.toolchain import find_cross_compiler
from ctgen.codegen.options import BuildOptions, derive_c_name
from ctgen.codegen.pipeline import compile_model
from ctgen.codegen.targets import DEFAULT_TARGET, find_target
from ctgen.codegen.timing.budget import Budget, parse_fraction
from ctgen.codegen.timing.profile import Profile
from ctgen.common.arrays import Array
from ctgen.common.errors import InputError
from ctgen.common.files import PathLike
from ctgen.common.progress import Progress, ignore_progress
from ctgen.model.accuracy import AccuracyReference
from ctgen.report.export import render_export_page

if TYPE_CHECKING:
    from ctgen.formats.tflite.export import TfliteFile

REPORT = "report.html"


@dataclass(frozen=True)
class ExportResult:
    directory: Path
    name: str
    files: tuple[str, ...]
    edited_files_kept: tuple[Path, ...]
    """Copies of the previous export's files that had been edited."""
    input_scale: float | list[float] | None
    input_zero_point: int | list[int] | None
    output_scale: float | list[float] | None
    output_zero_point: int | list[int] | None
    """For an imported model, as in the manifest."""
    notice: str
    verification: Verification
    profile: Profile
    tflite: tuple[TfliteFile, ...]


def export(
    model: ModelLike,
    output: PathLike,
    *,
    name: str | None = None,
    target: str = DEFAULT_TARGET,
    clock: str | float | None = None,
    rate: str | float | None = None,
    channels: int | None = None,
    weights: int = 16,
    max_load: str | float | None = None,
    wait_states: int | None = None,
    multiplier_cycles: int = 1,
    weights_in_ram: bool = False,
    cc: str | None = None,
    rated_counts: float | None = None,
    calibration: PathLike | Array | None = None,
    tolerance: str | float | None = None,
    tflite: bool = False,
    progress: Progress = ignore_progress,
) -> ExportResult:
    """Write a model as fixed-point C, after verifying and profiling it.

    Parameters
    ----------
    model : str, path or Model
        A built-in's name, a model file, an .onnx file, or the result of `load`.
    output : path
        The export directory. A previous export in it is replaced; other files are kept.
    name : str, default: derived from the model's name
        The prefix of every C symbol and file name.
    target : str, default: "cortex-m4"
        The core; `targets` lists them.
    clock : str or float, default: the target's typical value
        Core clock in Hz, or a string such as "168MHz".
    rate : str or float, default: the model's
        Inferences per second. An imported model has none, and its budget is checked only if this is given.
    channels : int, default: 3 for a CT model, else 1
        Independent inputs per inference.
    weights : {8, 16}, default: 16
        Bits per weight.
    max_load : str or float, default: 0.7
        The fraction of the period that an inference may take: 0 to 1, or a string such as "70%".
    wait_states : int, default: the target's typical value
        Flash wait states at `clock`.
    multiplier_cycles : {1, 32}, default: 1
        Cycles per multiplication on a Cortex-M0+.
    weights_in_ram : bool, default: False
        Whether start-up code copies the weights to RAM.
    cc : str, default: arm-none-eabi-gcc if installed, else zig
        The cross compiler for the checks, with any flags.
    rated_counts : float, default: 200
        For a CT model, the ADC reading at rated RMS current.
    calibration : path or array, required for an .onnx file
        Typical inputs in real units, one per row. The export keeps none of them.
    tolerance : str or float, default: 0.05, or 0.1 for a DGA model
        For a model without labels, the largest error of any output, as a fraction of that output's range.
    tflite : bool, default: False
        Whether to also write each TFLite variant that passes the accuracy check.
    progress : callable, optional
        Called with a stage's name, the completed steps and the total.

    Returns
    -------
    ExportResult

    Raises
    ------
    InputError
        If an argument or a file is invalid, or a file in `output` that ctgen did not write is in the way.
    CheckFailed
        If the C differs from Python, is not accurate enough or exceeds the budget. `output` is unchanged.
    """
    directory, core = Path(output), find_target(target).with_multiplier(multiplier_cycles)
    options = BuildOptions(
        core, "net" if name is None else name, weight_bits=weights, weights_in_ram=weights_in_ram
    )
    compiler, source = find_cross_compiler(core, cc), load(model, calibration=calibration)
    max_error = (
        source.task.default_tolerance if tolerance is None else parse_fraction(tolerance, "--tolerance")
    )
    if not 0 <= max_error <= 1:
        raise InputError(f"--tolerance is {100 * max_error:g}%; it may be 0% to 100%")
    if rated_counts is not None:
        source = source.with_rated_counts(rated_counts)
    budget = Budget.from_target(core, source.task.default_rate).with_options(
        clock, rate, max_load, wait_states
    )
    channels = source.task.default_channels if channels is None else channels

    progress("generating", 0, 3)
    firmware = compile_model(
        source, replace(options, name=name or derive_c_name(source.name), channels=channels)
    )
    bundle, reference = assemble_bundle(firmware, budget, max_error), AccuracyReference(source)
    check_output_directory(directory, [*bundle.files, REPORT])
    bundle, verification, profile = check_bundle(bundle, firmware, compiler, reference, progress)
    tflite_files: list[TfliteFile] = []
    if tflite:
        from ctgen.formats.tflite.export import build_checked_files

        tflite_files, contents = build_checked_files(source, firmware.plan.name, reference, max_error)
        bundle = bundle.add_files(contents)
    page = render_export_page(source, bundle.manifest, verification, profile, tflite_files)
    bundle = bundle.add_files({REPORT: page.encode()})
    manifest = bundle.manifest
    return ExportResult(
        directory,
        manifest.name,
        tuple(sorted([*bundle.files, MANIFEST])),
        tuple(write_export(directory, bundle.files, manifest)),
        manifest.input_scale,
        manifest.input_zero_point,
        manifest.output_scale,
        manifest.output_zero_point,
        source.notice,
        verification,
        profile,
        tuple(tflite_files),
    )
