"""Cycles and memory of a built export."""

import re
from dataclasses import dataclass
from typing import Any

import unicorn

from ctgen.codegen.execution.emulator import Core, EmulatedRunner, Image
from ctgen.codegen.plan import Build
from ctgen.codegen.timing.longest_path import LongestPath, PathFinder
from ctgen.codegen.timing.stack import StackAnalyzer
from ctgen.common.errors import CheckFailed

OVERHEAD_STAGE = "calls and copies"
STAGE_SYMBOL = r"(?:x\d_)?(layer_\d+|front_end|postprocess|decide)|run_(?:integer_)?([a-z_]+)_\d+"
STAGE_NAMES = {"postprocess": "decision", "decide": "decision"}
"""Exports of format 1 name their postprocessing `decide`."""
TRACED_INSTRUCTIONS = 60_000


@dataclass(frozen=True)
class Measurement:
    path: LongestPath
    flash_bytes: int
    static_ram_bytes: int
    state_bytes: int


def measure_image(build: Build, image: Image, wait_states: int) -> Measurement:
    runner = EmulatedRunner(build, image)
    stages = {}
    for symbol, address in image.symbols.items():
        # Compilers add suffixes such as .constprop.0 to the functions that they specialize.
        if match := re.fullmatch(rf"{build.name}_(?:{STAGE_SYMBOL})(?:\..*)?", symbol):
            stage = match[1] or match[2]
            stages[address] = STAGE_NAMES.get(stage, stage.replace("_", " "))
    metadata, weights_address = runner.read_metadata(), image.symbols[f"{build.name}_weights"]
    weights = range(weights_address, weights_address + metadata.weights_bytes)
    # Unoptimized builds take about 40 instructions per MAC, so a longer path is an infinite loop.
    max_steps = build.channels * (100 * build.model.graph.mac_count + 200_000)
    finder = PathFinder(runner.core, stages, weights, max_steps)
    path = finder.find_path(image.symbols[build.entry], OVERHEAD_STAGE, wait_states)
    if path.instructions <= 4 * TRACED_INSTRUCTIONS:
        _check_against_traces(build, EmulatedRunner(build, image), finder, path)
    return Measurement(path, image.flash_bytes, image.static_ram_bytes, metadata.state_bytes)


def measure_stack(build: Build, image: Image, header: str, entry_bytes: int) -> dict[str, int]:
    """Upper bounds in bytes for each function that `header` declares; `entry_bytes` is the inference's."""
    core = Core(build.target, image)
    decode = PathFinder(core, {}, range(0), 0).decode_instruction
    analyzer = StackAnalyzer(core, decode, {image.symbols[build.entry]: entry_bytes})
    functions = re.findall(rf"^\w[\w *]*\b({build.name}_\w+)\(", header, re.MULTILINE)
    return {name: analyzer.compute_bound(image.symbols[name]) for name in functions if name in image.symbols}


def _check_against_traces(
    build: Build, runner: EmulatedRunner, finder: PathFinder, path: LongestPath
) -> None:
    """Checks that emulated inferences stay within the bound, and make no access that faults on hardware."""
    core = runner.core
    entry, firmware_start = core.image.symbols[build.entry], core.image.symbols["harness_end"]
    instruction_counts: list[int] = []
    requires_alignment = not build.target.supports_unaligned_access
    misaligned: list[int] = []

    # Addresses come from the registers, since a memory hook corrupts Unicorn's IT state.
    def trace_instruction(_engine: Any, address: int, _size: int, _user: Any) -> None:
        if address == entry:
            instruction_counts.append(0)
        if not instruction_counts or address < firmware_start:
            return
        instruction_counts[-1] += 1
        access = finder.decode_instruction(address).access
        if access and access.width > 1 and (requires_alignment or access.multiple):
            base, index = (
                0 if number is None else core.read_register(number) for number in (access.base, access.index)
            )
            if (base + (index << access.shift) + access.offset) % access.width:
                misaligned.append(address)

    core.engine.hook_add(unicorn.UC_HOOK_CODE, trace_instruction)
    inference_count = max(1, TRACED_INSTRUCTIONS // path.instructions)
    inputs = build.model.generate_stress_inputs()[::-1]
    runner.run(
        inputs[: build.channels, :inference_count]
        if build.task.stateful
        else inputs[: inference_count * build.channels]
    )
    if (maximum := max(instruction_counts)) > path.instructions:
        raise CheckFailed(f"an inference ran {maximum} instructions, over the bound of {path.instructions}")
    if misaligned:
        raise CheckFailed(
            f"{core.format_address(misaligned[0])} makes an unaligned access, on which the core would fault"
        )
