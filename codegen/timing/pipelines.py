"""Cycles per instruction for each kind of pipeline, without wait states."""

import re
from functools import cache
from typing import NamedTuple

from ctgen.codegen.targets import Target
from ctgen.codegen.timing.instruction import Instruction


class Step(NamedTuple):
    """One execution of an instruction."""

    instruction: Instruction
    taken: bool = False
    """Whether it transfers control."""
    skipped: bool = False
    region: str = ""
    """Of a load or store: "flash" or "ram"."""
    address: int | None = None
    """Of a load or store; None if it is data-dependent."""
    certain: bool = True
    """False if its condition is data-dependent."""


def count_two_stage_cycles(target: Target, step: Step, previous: Step | None) -> int:
    """The pipeline of the Cortex-M0+."""
    instruction = step.instruction
    if instruction.access:
        return 1 + len(instruction.access.registers) + 2 * step.taken
    if instruction.name == "mul":
        return target.multiplier_cycles
    return 1 + step.taken + (instruction.name == "bl")


def count_ibex_cycles(target: Target, step: Step, previous: Step | None) -> int:
    instruction = step.instruction
    if instruction.access:
        return 2
    if instruction.kind != "alu":
        return 1 + step.taken * (2 if instruction.condition else 1)
    return _count_alu_cycles(target.timing.multicycle_instructions, instruction.name)


def count_three_stage_cycles(target: Target, step: Step, previous: Step | None) -> int:
    """The pipeline of the Cortex-M3 and M4."""
    instruction = step.instruction
    # An unaligned 32-bit branch target needs a second fetch.
    cycles = int(bool(previous and previous.taken and instruction.size == 4 and instruction.address & 2))
    if step.skipped:
        return cycles + 1
    if instruction.kind == "it":
        # IT folds into a preceding 16-bit instruction.
        return cycles + (previous is None or previous.instruction.size != 2)
    cycles += step.taken * target.timing.branch_penalty
    if instruction.access:
        return cycles + _count_access_cycles(step, previous)
    if instruction.kind == "alu":
        return cycles + _count_alu_cycles(target.timing.multicycle_instructions, instruction.name)
    return cycles + (3 if instruction.kind == "jump" else 1 + step.taken)


def _count_access_cycles(step: Step, previous: Step | None) -> int:
    access = step.instruction.access
    assert access
    executed = previous.instruction if previous and not previous.skipped else None
    address_registers = {access.base, access.index}
    has_dependency = executed is not None and not address_registers.isdisjoint(executed.writes)
    cycles = int(has_dependency and executed is not None and executed.kind == "alu")
    if step.address is not None and step.address % access.width:
        cycles += 2 if access.width == 4 and step.address & 1 else 1
    if access.multiple:
        return cycles + 1 + len(access.registers) + 2 * step.taken
    load = executed.access if executed and executed.kind == "load" and previous and previous.certain else None
    follows_load = load is not None and not load.multiple
    if step.instruction.kind == "store":
        return cycles + 1 + (access.index is not None and not follows_load)
    # A load's address phase overlaps the previous load's data phase, unless it depends on that load.
    has_dependency |= bool(load and load.writeback and load.base in address_registers)
    is_pipelined = follows_load and not has_dependency and previous and previous.region == step.region
    return cycles + (1 if is_pipelined else 2) + 3 * step.taken


@cache
def _count_alu_cycles(multicycle_instructions: tuple[tuple[str, int], ...], mnemonic: str) -> int:
    return next((cycles for pattern, cycles in multicycle_instructions if re.match(pattern, mnemonic)), 1)


PIPELINES = {
    "two_stage": count_two_stage_cycles,
    "three_stage": count_three_stage_cycles,
    "ibex": count_ibex_cycles,
}
