"""Decodes Thumb instructions."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import capstone
from capstone import arm

from ctgen.codegen.timing.instruction import PC, UNTRACKED, Access, Instruction

SP = 13
REGISTER_NUMBERS = {getattr(arm, f"ARM_REG_R{number}"): number for number in range(15)} | {arm.ARM_REG_PC: PC}
CONDITIONS = ("eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le")
COMPARES = ("cmp", "cmn", "tst", "teq")
ARITHMETIC = ("add", "adc", "sub", "sbc", "rsb", "cmp", "cmn")
UNARY = re.compile("mov$|movs|movw|mvn|adr|[su]xt[bh]|rev|rbit|clz|rrx|vmov")
READS_DESTINATION = re.compile("movt|bf[ic]|[su]mlal|smlsld|umaal")
TWO_RESULTS = re.compile("[su]m(ull|lal)|smlsld|umaal")


class ArmDecoder:
    def __init__(self, read_memory: Callable[[int, int], bytes]) -> None:
        self._read_memory = read_memory
        self._capstone = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB)
        self._capstone.detail = True

    def __call__(self, address: int) -> list[Instruction]:
        """One instruction, or an IT instruction and its block; empty if the bytes are not an instruction."""
        first = self._decode_instruction(address)
        if first is None or first.kind != "it":
            return [first] if first else []
        state, block = self._read_memory(address, 1)[0], [first]
        while state & 0xF and (conditional := self._decode_instruction(block[-1].next_address)):
            # In an IT block the 16-bit encodings set no flags.
            preserves_flags = conditional.size == 2 and conditional.name not in COMPARES
            condition = CONDITIONS[state >> 4] if state >> 4 < len(CONDITIONS) else ""
            sets_flags = "" if preserves_flags else conditional.sets_flags
            block.append(replace(conditional, condition=condition, sets_flags=sets_flags))
            state = state & 0xE0 | state << 1 & 0x1F
        return block

    def _decode_instruction(self, address: int) -> Instruction | None:
        decoded = next(self._capstone.disasm(self._read_memory(address, 4), address, 1), None)
        if decoded is None:
            return None
        name, operands = decoded.insn_name(), decoded.operands
        registers = tuple(
            REGISTER_NUMBERS.get(operand.reg, UNTRACKED)
            for operand in operands
            if operand.type == arm.ARM_OP_REG
        )
        instruction = Instruction(address, decoded.size, name, "alu")
        if name == "it":
            return replace(instruction, kind="it")
        if name in ("b", "bl", "cbz", "cbnz"):
            condition = (
                CONDITIONS[decoded.cc - arm.ARM_CC_EQ] if arm.ARM_CC_EQ <= decoded.cc < arm.ARM_CC_AL else ""
            )
            condition = {"cbz": "eq", "cbnz": "ne"}.get(name, condition)
            branch = replace(instruction, kind="branch", reads=registers, target=operands[-1].imm)
            return replace(branch, links=name == "bl", condition=condition)
        if name in ("bx", "blx") or (name == "mov" and registers[0] == PC):
            return replace(instruction, kind="jump", reads=registers[-1:], links=name == "blx")
        if name in ("tbb", "tbh") or (name == "add" and registers[0] == PC):
            return replace(instruction, kind="jump", reads=(UNTRACKED,))
        if re.match("v?(ld|st|push|pop)", name):
            access = _decode_access(decoded, registers)
            if re.match("v?(ld|pop)", name):
                return replace(instruction, kind="load", access=access, writes=access.registers)
            return replace(instruction, kind="store", access=access)
        if name == "sel":
            # It reads the GE flags, which are not tracked.
            return replace(instruction, reads=(UNTRACKED,), writes=registers[:1])
        result_count = 0 if name in COMPARES else 2 if TWO_RESULTS.match(name) else 1
        result_count = len(registers) if name == "vmov" and UNTRACKED not in registers[:2] else result_count
        reads_destination = READS_DESTINATION.match(name) or (
            len(operands) == 2 and not UNARY.match(name) and not _is_shifted(decoded)
        )
        sets_flags = name in COMPARES or decoded.mnemonic.removesuffix(".w") in (f"{name}s", "movs")
        return replace(
            instruction,
            reads=tuple(
                number for number in registers[0 if reads_destination else result_count :] if number != PC
            ),
            writes=registers[:result_count],
            sets_flags=("nzcv" if name in ARITHMETIC else "nz") if sets_flags else "",
            reads_carry=name in ("adc", "sbc", "rrx"),
        )


def _is_shifted(decoded: Any) -> bool:
    """Capstone folds the shift amount of some three-operand shifts into their second operand."""
    return decoded.insn_name() in ("lsl", "lsr", "asr", "ror") and decoded.op_str.count(",") == 2


def _decode_access(decoded: Any, registers: tuple[int, ...]) -> Access:
    name, text = decoded.insn_name(), decoded.op_str
    words_per_register = 2 if re.match(r"(\w+!?, )?\{?d\d", text) else 1
    if "{" in text:
        uses_stack = name.endswith(("push", "pop"))
        base, *listed = (SP, *registers) if uses_stack else registers
        transferred = tuple(listed) * words_per_register
        size = 4 * len(transferred) * (-1 if name.endswith(("push", "db")) else 1)
        return Access(
            transferred, base, min(size, 0), writeback=size if uses_stack or "!" in text else 0, multiple=True
        )
    memory = next(operand for operand in decoded.operands if operand.type == arm.ARM_OP_MEM)
    bracketed, _, suffix = text.partition("[")[2].partition("]")
    shift = re.search(r"lsl #(\d+)", bracketed)
    offset = 0 if shift or "#" not in bracketed else int(bracketed.partition("#")[2], 0)
    access = Access(
        registers * words_per_register,
        REGISTER_NUMBERS[memory.mem.base],
        offset,
        REGISTER_NUMBERS.get(memory.mem.index),
        int(shift[1]) if shift else 0,
        width={"b": 1, "h": 2}.get(name[-1], 4),
        signed=name.startswith("ldrs"),
        writeback=offset if suffix == "!" else int(suffix.partition("#")[2] or "0", 0),
        multiple=len(registers) * words_per_register > 1,
    )
    return (
        replace(access, base=None, offset=(decoded.address + 4 & ~3) + offset)
        if access.base == PC
        else access
    )
