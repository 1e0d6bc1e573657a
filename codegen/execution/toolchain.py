"""Finds C compilers and runs them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from ctgen import firmware_templates
from ctgen.codegen.targets import Target
from ctgen.common.errors import CheckFailed, InputError

ZIG = (sys.executable, "-P", "-m", "ziglang", "cc")
ARM_GCC = "arm-none-eabi-gcc"
LINKER_SCRIPT = Path(firmware_templates.__file__).with_name("check") / "emulator.ld"


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]

    @property
    def is_zig(self) -> bool:
        return self.command[: len(ZIG)] == ZIG

    @cached_property
    def description(self) -> str:
        if self.is_zig:
            return " ".join(("ziglang", version("ziglang"), *self.command[len(ZIG) :]))
        return " ".join((self.run_command(["--version"]).partition("\n")[0], *self.command[1:]))

    def get_target_flags(self, target: Target) -> list[str]:
        """The code generation flags of the checked build, before the user's own."""
        architecture, flags = target.architecture, target.gcc_flags
        if self.is_zig:
            # By default zig keeps a frame pointer, adds sanitizers, and at -Os strips the symbols.
            flags = f"{target.zig_flags} -g -fomit-frame-pointer -fno-sanitize=all -fno-stack-protector"
        elif "clang" in self.description:
            flags = f"--target={architecture.clang_triple} {flags} -fuse-ld=lld"
        return ["-O2", *flags.split(), *architecture.gcc_flags.split()]

    def run_command(self, arguments: Sequence[str | Path]) -> str:
        # The user's own flags come last, and so take precedence.
        program = len(ZIG) if self.is_zig else 1
        command = [*self.command[:program], *map(str, arguments), *self.command[program:]]
        process = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if process.returncode:
            lines = [line for line in process.stderr.splitlines() if line.strip()] or ["no message"]
            cause = next((line for line in lines if re.search("error|undefined", line)), lines[-1])
            raise CheckFailed(f"the C does not build: {cause.strip()}")
        return process.stdout


def find_host_compiler() -> Compiler:
    path = shutil.which("gcc") or shutil.which("clang")
    return Compiler((path,) if path else ZIG)


def find_cross_compiler(target: Target, command: str | None = None) -> Compiler:
    """`command` is a program, or `zig`, with any flags after it."""
    if command is None:
        return Compiler((ARM_GCC,) if target.is_arm and shutil.which(ARM_GCC) else ZIG)
    try:
        program, *flags = (
            [command] if shutil.which(command) else shlex.split(command, posix=os.name == "posix")
        )
    except ValueError as error:
        raise InputError(f"--cc {command!r} is not a command") from error
    if any(flag.startswith("-flto") for flag in flags):
        raise InputError("--cc with -flto would merge the checks into the code that they time; leave it out")
    if "-marm" in flags:
        raise InputError(
            "--cc with -marm: the timing model decodes only Thumb; the export builds in both states"
        )
    if program in ("zig", "ziglang"):
        return Compiler((*ZIG, *(flag for flag in flags if flag != "cc")))
    if not shutil.which(program):
        raise InputError(f"--cc {program}: no such program; name a cross gcc, clang or zig")
    return Compiler((program, *flags))


def build_library(compiler: Compiler, sources: Sequence[Path], library: Path, flags: Sequence[str]) -> None:
    position_flags = (
        [] if os.name == "nt" else ["-fPIC", *(["-Wl,-Bsymbolic"] if sys.platform == "linux" else [])]
    )
    compiler.run_command(
        [
            "-std=c99",
            "-shared",
            *position_flags,
            *flags,
            *_get_include_flags(sources),
            *sources,
            "-o",
            library,
        ]
    )


def build_image(compiler: Compiler, target: Target, sources: Sequence[Path], image: Path) -> None:
    """Links with no library at all, so that a call into one fails here."""
    sections = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", f"-T{LINKER_SCRIPT}"]
    flags = ["-std=c99", "-nostdlib", "-Wl,-e,harness_run", *compiler.get_target_flags(target), *sections]
    compiler.run_command([*flags, *_get_include_flags(sources), *sources, "-o", image])


def _get_include_flags(sources: Sequence[Path]) -> list[str]:
    return [f"-I{directory}" for directory in dict.fromkeys(source.parent for source in sources)]
