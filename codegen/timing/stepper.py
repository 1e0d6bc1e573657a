"""Applies one instruction to an abstract state. The emulator computes the results of constant operands."""

import operator
from collections.abc import Callable

from unicorn import arm_const

from ctgen.codegen.execution.emulator import Core
from ctgen.codegen.timing.instruction import NEGATED_CONDITIONS, PC, UNTRACKED, Instruction
from ctgen.codegen.timing.pipelines import Step
from ctgen.codegen.timing.state import State, Value, get_region, infer_sum_region, join_values

WORD_MASK = 0xFFFF_FFFF
N, Z, C, V = 8, 4, 2, 1
# Each condition's test, and the flags that it needs.
FLAG_TESTS: dict[str, tuple[Callable[[int], bool], int]] = {
    "eq": (lambda flags: bool(flags & Z), Z),
    "hs": (lambda flags: bool(flags & C), C),
    "mi": (lambda flags: bool(flags & N), N),
    "vs": (lambda flags: bool(flags & V), V),
    "hi": (lambda flags: flags & (C | Z) == C, C | Z),
    "ge": (lambda flags: bool(flags & N) == bool(flags & V), N | V),
    "gt": (lambda flags: not flags & Z and bool(flags & N) == bool(flags & V), N | Z | V),
}
POINTER_ARITHMETIC = ("add", "sub", "mov", "mv", "mla", "smla", "uxta", "sxta")


class Stepper:
    def __init__(self, core: Core, weights: range) -> None:
        """Loads from the address range `weights` are treated as unknown, which avoids emulating their use."""
        self._core, self._weights = core, weights
        self._results: dict[tuple[Value, ...], tuple[list[int], int]] = {}
        self._frame_pointers = {core.architecture.stack_pointer, core.architecture.frame_pointer}

    def evaluate_condition(self, instruction: Instruction, state: State) -> bool | None:
        """Whether the instruction's condition is true; None if it is data-dependent."""
        condition = NEGATED_CONDITIONS.get(instruction.condition, instruction.condition)
        if not condition:
            return True
        if instruction.kind == "branch" and instruction.reads:
            left, right, *_ = (*(state.registers[number] for number in instruction.reads), 0)
            if not isinstance(left, int) or not isinstance(right, int):
                return None
            bias = 0 if condition == "hs" else 1 << 31
            compare = {"eq": operator.eq, "gt": operator.gt}.get(condition, operator.ge)
            is_true = bool(compare(left ^ bias, right ^ bias))
        else:
            test, required_flags = FLAG_TESTS[condition]
            if (required_flags & (N | Z) and state.sign_and_zero is None) or (
                required_flags & (C | V) and state.carry_and_overflow is None
            ):
                return None
            is_true = test((state.sign_and_zero or 0) | (state.carry_and_overflow or 0))
        return is_true != (instruction.condition in NEGATED_CONDITIONS)

    def apply_instruction(self, instruction: Instruction, state: State, certain: bool) -> Step:
        """If not `certain`, the result is the join of executing and skipping the instruction."""
        if instruction.access:
            step = self._apply_access(instruction, state, certain)
        else:
            step = Step(instruction, taken=instruction.kind in ("branch", "jump"), certain=certain)
            if instruction.kind == "alu":
                self._apply_alu(instruction, state, certain)
        state.assign_register(UNTRACKED, None)
        return step

    def get_branch_target(self, instruction: Instruction, state: State) -> int | None:
        """The address that an applied instruction transfers control to; None if it is data-dependent."""
        if instruction.kind == "branch":
            return instruction.target
        value = state.registers[instruction.reads[0] if instruction.kind == "jump" else PC]
        return (value + instruction.target) & ~1 if isinstance(value, int) else None

    def _apply_alu(self, instruction: Instruction, state: State, certain: bool) -> None:
        operands = [state.registers[number] for number in instruction.reads]
        carry = state.carry_and_overflow
        results: list[Value]
        flags = None
        are_constant = all(type(value) is int for value in operands) and UNTRACKED not in instruction.writes
        if are_constant and not (instruction.reads_carry and carry is None):
            key = (instruction.address, carry, *operands)
            if key not in self._results:
                self._results[key] = self._emulate_alu(instruction, operands, carry or 0)
            results, flags = list(self._results[key][0]), self._results[key][1]
        else:
            is_pointer = instruction.name.startswith(POINTER_ARITHMETIC)
            results = [infer_sum_region(operands) if is_pointer else None] * 2
        for number, value in zip(instruction.writes, results, strict=False):
            state.assign_register(number, value, "" if certain else instruction.condition)
        if instruction.sets_flags:
            state.predicated_values.clear()
            flags = flags if certain else None
            state.sign_and_zero = None if flags is None else flags & (N | Z)
            is_carry_known = instruction.sets_flags == "nzcv" or carry is not None
            state.carry_and_overflow = flags & (C | V) if flags is not None and is_carry_known else None

    def _emulate_alu(
        self, instruction: Instruction, operands: list[Value], carry: int
    ) -> tuple[list[int], int]:
        core, is_arm = self._core, self._core.target.is_arm
        for number, value in zip(instruction.reads, operands, strict=True):
            assert isinstance(value, int)
            core.write_register(number, value)
        if is_arm:
            core.engine.reg_write(arm_const.UC_ARM_REG_APSR_NZCV, carry << 28)
        core.engine.emu_start(core.encode_code_address(instruction.address), instruction.next_address)
        flags = core.engine.reg_read(arm_const.UC_ARM_REG_APSR_NZCV) >> 28 if is_arm else 0
        return [core.read_register(number) for number in instruction.writes], flags

    def _apply_access(self, instruction: Instruction, state: State, certain: bool) -> Step:
        access, registers = instruction.access, state.registers
        assert access
        base, index = (0 if number is None else registers[number] for number in (access.base, access.index))
        address = None
        if isinstance(base, int) and isinstance(index, int):
            address = (base + (index << access.shift) + access.offset) & WORD_MASK
        region = infer_sum_region([base, index]) if address is None else get_region(address)
        updates: list[tuple[int, Value]] = []
        if access.writeback and access.base is not None:
            updates.append((access.base, base + access.writeback if isinstance(base, int) else base))
        if instruction.kind == "load":
            for position, number in enumerate(access.registers):
                word_address = None if address is None else address + 4 * position
                updates.append((number, self._load_value(state, word_address, access.width, access.signed)))
        elif address is None and region in ("stack", None):
            state.invalidate_stack_arrays()
        elif address is not None and region == "stack":
            for position, number in enumerate(access.registers):
                start, value = address + 4 * position, registers[number]
                value = value if access.width == 4 and start % 4 == 0 else None
                state.stack.pop((start + access.width - 1) & ~3 if start % 4 else -1, None)
                state.stack[start & ~3] = value if certain else join_values(value, state.stack.get(start))
                is_spill = access.base in self._frame_pointers
                (state.spills.add if is_spill else state.spills.discard)(start & ~3)
        for number, value in updates:
            state.assign_register(number, value, "" if certain else instruction.condition)
        # A load from an unknown region may be from flash.
        is_flash = region == "flash" or (region is None and instruction.kind == "load")
        return Step(
            instruction, PC in instruction.writes, False, "flash" if is_flash else "ram", address, certain
        )

    def _load_value(self, state: State, address: int | None, width: int, signed: bool) -> Value:
        if address is None or address in self._weights:
            return None
        if get_region(address) == "flash":
            return int.from_bytes(self._core.read_memory(address, width), "little", signed=signed) & WORD_MASK
        return state.stack.get(address) if width == 4 else None
