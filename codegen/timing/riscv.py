"""Decodes RV32IMC instructions, from Capstone's text: its operand lists omit implicit registers."""

import re
from collections.abc import Callable
from dataclasses import replace

import capstone

from ctgen.codegen.timing.instruction import Access, Instruction

ABI_NAMES = (
    "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6"
)
REGISTER_NUMBERS = {name: number for number, name in enumerate(ABI_NAMES.split())}
ZERO, RETURN_ADDRESS = 0, 1
CONDITIONS = {"ltu": "lo", "geu": "hs"} | {name: name for name in ("eq", "ne", "lt", "ge", "gt", "le")}


class RiscvDecoder:
    def __init__(self, read_memory: Callable[[int, int], bytes]) -> None:
        self._read_memory = read_memory
        self._capstone = capstone.Cs(
            capstone.CS_ARCH_RISCV, capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC
        )

    def __call__(self, address: int) -> list[Instruction]:
        decoded = self._capstone.disasm_lite(self._read_memory(address, 4), address, 1)
        return [_decode_instruction(address, size, mnemonic, text) for _, size, mnemonic, text in decoded]


def _decode_instruction(address: int, size: int, mnemonic: str, text: str) -> Instruction:
    name = mnemonic.removeprefix("c.")
    tokens = re.findall(r"-?\w+", text)
    registers = tuple(REGISTER_NUMBERS[token] for token in tokens if token in REGISTER_NUMBERS)
    immediate = next((int(token, 0) for token in tokens if token not in REGISTER_NUMBERS), 0)
    instruction = Instruction(address, size, name, "alu")
    if match := re.fullmatch("([ls])([bhw])(u|sp)?", name):
        width = {"b": 1, "h": 2, "w": 4}[match[2]]
        access = Access(registers[:1], registers[1], immediate, width=width, signed=match[3] != "u")
        if match[1] == "s":
            return replace(instruction, kind="store", access=access)
        return replace(instruction, kind="load", access=access, writes=registers[:1])
    if name[0] == "b":
        condition = CONDITIONS[name[1:].removesuffix("z")]
        return replace(
            instruction, kind="branch", reads=registers, target=address + immediate, condition=condition
        )
    if name in ("j", "jal"):
        return replace(instruction, kind="branch", target=address + immediate, links=name == "jal")
    if name in ("ret", "jr", "jalr"):
        links = name == "jalr" and registers[0] != ZERO
        return replace(
            instruction, kind="jump", reads=registers[-1:] or (RETURN_ADDRESS,), target=immediate, links=links
        )
    reads_destination = mnemonic.startswith("c.") and name not in ("li", "lui", "mv", "addi4spn")
    return replace(instruction, reads=registers[0 if reads_destination else 1 :], writes=registers[:1])
