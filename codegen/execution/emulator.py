"""Runs generated C on an emulated core."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import unicorn
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from unicorn import arm_const, riscv_const

from ctgen.codegen.execution.runner import TIMEOUT_SECONDS, Runner, add_harness, create_scratch_directory
from ctgen.codegen.execution.toolchain import Compiler, build_image
from ctgen.codegen.plan import Build
from ctgen.codegen.targets import Target
from ctgen.common.arrays import Array
from ctgen.common.errors import CheckFailed

# As in the linker script; the stack and the caller's buffers follow the image's RAM.
FLASH, FLASH_BYTES = 0x0800_0000, 16 << 20
RAM, STACK, STACK_TOP, BUFFERS, RAM_END = 0x2000_0000, 0x2080_0000, 0x20A0_0000, 0x20A0_1000, 0x2800_0000
RETURN = FLASH + FLASH_BYTES - 16
TRANSLATION_BYTES = 32 << 20
"""Unicorn reserves 1 GB per core by default."""


@dataclass(frozen=True)
class Image:
    """A linked export. Its sizes exclude the harness."""

    sections: dict[int, bytes]
    symbols: dict[str, int]
    functions: frozenset[int]
    flash_bytes: int
    static_ram_bytes: int


def read_image(path: Path) -> Image:
    with path.open("rb") as stream:
        elf = ELFFile(stream)
        allocated = [
            section
            for section in elf.iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_size"]
        ]
        sections = {
            section["sh_addr"]: section.data() for section in allocated if section["sh_type"] != "SHT_NOBITS"
        }
        symbols, functions = {}, set()
        for symbol in elf.get_section_by_name(".symtab").iter_symbols():
            is_function = symbol["st_info"]["type"] == "STT_FUNC"
            # Arm marks a Thumb function in its address's lowest bit.
            symbols[symbol.name] = symbol["st_value"] & ~int(is_function)
            functions |= {symbols[symbol.name]} if is_function else set()
        flash_bytes = sum(map(len, sections.values())) - (symbols["harness_end"] - FLASH)
        ram_bytes = sum(section["sh_size"] for section in allocated if section["sh_addr"] >= RAM)
    return Image(sections, symbols, frozenset(functions), flash_bytes, ram_bytes)


class Core:
    """An emulated processor with an image loaded. Registers are given by their architectural numbers."""

    def __init__(self, target: Target, image: Image) -> None:
        self.target, self.image, self.architecture = target, image, target.architecture
        self.first_argument = target.architecture.first_argument
        if target.is_arm:
            self.engine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
            self._registers = [getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(16)]
        else:
            self.engine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
            self._registers = [getattr(riscv_const, f"UC_RISCV_REG_X{number}") for number in range(32)]
        constants = arm_const if target.is_arm else riscv_const
        self.engine.ctl_set_cpu_model(getattr(constants, target.unicorn_cpu))
        self.engine.ctl_set_tcg_buffer_size(TRANSLATION_BYTES)
        self.engine.mem_map(FLASH, FLASH_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self.engine.mem_map(RAM, RAM_END - RAM, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        for address, content in image.sections.items():
            self.engine.mem_write(address, content)

    def read_memory(self, address: int, size: int) -> bytes:
        return bytes(self.engine.mem_read(address, size))

    def read_register(self, register: int) -> int:
        return int(self.engine.reg_read(self._registers[register]))

    def write_register(self, register: int, value: int) -> None:
        self.engine.reg_write(self._registers[register], value)

    def encode_code_address(self, address: int) -> int:
        """`address` with the Thumb bit on Arm."""
        return address | self.target.is_arm

    def call_function(self, function: str, *arguments: int) -> None:
        for index, value in enumerate(arguments):
            self.write_register(self.first_argument + index, value)
        self.write_register(self.architecture.stack_pointer, STACK_TOP)
        self.write_register(self.architecture.link_register, self.encode_code_address(RETURN))
        program_counter = arm_const.UC_ARM_REG_PC if self.target.is_arm else riscv_const.UC_RISCV_REG_PC
        try:
            start = self.encode_code_address(self.image.symbols[function])
            self.engine.emu_start(start, RETURN, timeout=TIMEOUT_SECONDS * unicorn.UC_SECOND_SCALE)
        except unicorn.UcError as error:
            location = self.format_address(self.engine.reg_read(program_counter))
            raise CheckFailed(f"the emulated {self.target.core} faults in {location}: {error}") from error
        if self.engine.reg_read(program_counter) != RETURN:
            raise CheckFailed(f"on the emulated {self.target.core}, the C does not return")

    def format_address(self, address: int) -> str:
        candidates = (
            (start, name)
            for name, start in self.image.symbols.items()
            if start <= address and name[:1].isalpha() and name != "harness_end"
        )
        start, name = max(candidates, default=(0, "memory"))
        return f"{name}+{address - start:#x}"


class EmulatedRunner(Runner):
    def __init__(self, build: Build, image: Image) -> None:
        super().__init__(build.task, build.channels)
        self.core = Core(build.target, image)

    def call_harness(self, function: str, inputs: Array, results: Array) -> None:
        # The buffers have only the alignment that their C types guarantee.
        inputs_address = BUFFERS + inputs.dtype.alignment
        results_address = (inputs_address + inputs.nbytes + 15) // 16 * 16 + results.dtype.alignment
        self.core.engine.mem_write(inputs_address, inputs.tobytes())
        self.core.call_function(function, inputs_address, results_address, *inputs.shape[:2])
        results[...] = np.frombuffer(
            self.core.read_memory(results_address, results.nbytes), results.dtype
        ).reshape(results.shape)


def build_for_core(build: Build, sources: Sequence[Path], compiler: Compiler) -> Image:
    with create_scratch_directory() as directory:
        scratch = Path(directory)
        build_image(compiler, build.target, add_harness(build, sources, scratch), scratch / "image.elf")
        return read_image(scratch / "image.elf")
