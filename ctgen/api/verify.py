"""Checks the C in an export directory against Python."""

from pathlib import Path

from ctgen.codegen.bundle.manifest import GENERATOR, open_export
from ctgen.codegen.execution.emulator import build_for_core
from ctgen.codegen.execution.equivalence import Verification, build_trials, compare_builds
from ctgen.codegen.execution.toolchain import find_cross_compiler
from ctgen.codegen.pipeline import plan_build
from ctgen.common.errors import CheckFailed
from ctgen.common.files import PathLike
from ctgen.quantization.proof import prove_ranges


def verify(directory: PathLike, *, cc: str | None = None) -> Verification:
    """Build an export's C for the host and the emulated core, and compare it with Python bit for bit.

    Parameters
    ----------
    directory : path
        A directory that `export` wrote.
    cc : str, default: arm-none-eabi-gcc if installed, else zig
        The cross compiler, with any flags.

    Returns
    -------
    Verification

    Raises
    ------
    InputError
        If `directory` is not an export, or `cc` is not a compiler.
    CheckFailed
        At the first weight or result that differs, or if the export is incomplete or does not build.
    """
    export = open_export(Path(directory))
    build, manifest = export.build, export.manifest
    compiler = find_cross_compiler(build.target, cc)
    if manifest.generator == GENERATOR:
        build = plan_build(build.model, build.options)
    else:
        prove_ranges(build.model.graph)
    try:
        trials = build_trials(build, build.model.test_vectors, export.unreported_fields)
        equivalences, _ = compare_builds(
            build, export.sources, build_for_core(build, export.sources, compiler), compiler, trials
        )
    except CheckFailed as error:
        raise CheckFailed(f"{directory}: {error}") from error
    return Verification(build.name, build.model_hash, manifest.generator, equivalences, manifest.accuracy)
