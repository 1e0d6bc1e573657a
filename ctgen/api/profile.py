"""Cycles, memory and the budget's verdict for an export."""

from dataclasses import replace
from pathlib import Path

from ctgen.codegen.bundle.manifest import open_export
from ctgen.codegen.execution.emulator import build_for_core
from ctgen.codegen.execution.toolchain import find_cross_compiler
from ctgen.codegen.timing.board_log import BoardLog
from ctgen.codegen.timing.profile import Profile, profile_image
from ctgen.common.files import PathLike

MAX_LOG_BYTES = 4 << 20


def profile(
    directory: PathLike,
    *,
    clock: str | float | None = None,
    rate: str | float | None = None,
    max_load: str | float | None = None,
    wait_states: int | None = None,
    multiplier_cycles: int | None = None,
    cc: str | None = None,
    board_log: PathLike | None = None,
) -> Profile:
    """Model an export's worst-case cycles and memory, and compare them with its budget.

    Parameters
    ----------
    directory : path
        A directory that `export` wrote.
    clock : str or float, default: the export's
        Core clock in Hz, or a string such as "168MHz".
    rate : str or float, default: the export's
        Inferences per second. An imported model has none unless it was given.
    max_load : str or float, default: the export's
        The fraction of the period that an inference may take: 0 to 1, or a string such as "70%".
    wait_states : int, default: the export's
        Flash wait states at `clock`.
    multiplier_cycles : {1, 32}, default: the export's
        Cycles per multiplication on a Cortex-M0+.
    cc : str, default: arm-none-eabi-gcc if installed, else zig
        The cross compiler, with any flags.
    board_log : path, optional
        The bench firmware's output. Its cycle count replaces the modelled count and the margin.

    Returns
    -------
    Profile
        An exceeded budget is a result, not an exception: see `fits`.

    Raises
    ------
    InputError
        If an argument is invalid, or `directory` is not an export.
    CheckFailed
        If the export is incomplete or does not build, its worst case cannot be bounded, or `board_log`
        has no valid timing for it.
    """
    export = open_export(Path(directory))
    build, manifest = export.build, export.manifest
    if multiplier_cycles is not None:
        options = replace(build.options, target=build.target.with_multiplier(multiplier_cycles))
        build = replace(build, options=options)
    budget = manifest.budget.with_options(clock, rate, max_load, wait_states)
    compiler, log = find_cross_compiler(build.target, cc), None
    if board_log is not None:
        from ctgen.formats.text import decode_text, read_bytes

        path = Path(board_log)
        log = BoardLog(path, decode_text(read_bytes(path, MAX_LOG_BYTES), path), manifest.bench_checksum)
    header = (export.directory / f"{build.name}.h").read_text(encoding="utf-8", errors="replace")
    return profile_image(
        build, header, build_for_core(build, export.sources, compiler), compiler, budget, log
    )
