"""The record types that describe a core. They hold plain data, so importing them is fast."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from ctgen.common.errors import InputError

COMMON_ASSUMPTIONS = "word-aligned arrays, worst-case division, and no interrupt or DMA contention"


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """An instruction set and its calling convention. Registers are given by their architectural numbers."""

    name: Literal["arm", "riscv"]
    """Selects the decoder, the emulator, and the templates extras/*/_*_NAME.j2."""
    gcc: str
    gcc_flags: str
    clang_triple: str
    qemu: str
    semihosting: Literal["bkpt", "svc", "ebreak"]
    """Selects the template extras/board/_semihosting_*.j2."""
    first_argument: int
    stack_pointer: int
    frame_pointer: int
    link_register: int
    caller_saved_registers: tuple[int, ...]


@dataclass(frozen=True)
class TimingModel:
    pipeline: Literal["two_stage", "three_stage", "ibex"]
    """Selects the cost function in `timing.pipelines`."""
    multicycle_instructions: tuple[tuple[str, int], ...] = ()
    """Pairs of a mnemonic pattern and its cycles; all other ALU instructions take 1."""
    branch_penalty: int = 0
    """Additional cycles per taken branch."""
    has_flash_cache: bool = True
    zero_wait_memory: str = "RAM"
    """Where code and data must be for the count at 0 wait states to hold."""
    borrowed_from: str = ""
    """The core whose timings are used, if they are not this core's own."""


@dataclass(frozen=True)
class Board:
    """A memory map that the bench and the example are linked for."""

    name: str
    flash_address: int
    flash_kib: int
    ram_address: int
    ram_kib: int
    hardware: str = ""
    """A description; empty if `name` is a QEMU machine."""


@dataclass(frozen=True, kw_only=True)
class Target:
    name: str
    core: str
    """The core that is emulated and timed. It differs from `name` where it is only a stand-in."""
    architecture: Architecture
    backend: str
    """The module of `ctgen.codegen.backends` whose kernels are preferred to the portable ones."""
    w8_arithmetic: Literal["w8a16", "w8a8"]
    """The arithmetic for 8-bit weights."""
    clock_hz: float
    wait_states: int
    part: str
    """The device that the default `clock_hz` and `wait_states` are from."""
    gcc_flags: str
    zig_flags: str
    unicorn_cpu: str
    """The name of a CPU model constant in Unicorn."""
    supports_unaligned_access: bool = True
    timing: TimingModel
    timing_source: str
    timing_assumes: str
    multiplier_cycles: int = 1
    multiplier_choices: tuple[int, ...] = (1,)
    """The values of `multiplier_cycles` that the core is manufactured with."""
    cycle_counter: str
    """Selects the template extras/bench/_counter_*.j2."""
    boards: tuple[Board, ...] = ()
    """The first is the default."""

    @property
    def is_arm(self) -> bool:
        return self.architecture.name == "arm"

    def with_multiplier(self, cycles: int) -> Self:
        if cycles not in self.multiplier_choices:
            choices = " or ".join(map(str, self.multiplier_choices))
            raise InputError(f"--multiplier-cycles is {cycles}; for {self.name} it must be {choices}")
        return replace(self, multiplier_cycles=cycles)

    def summarize_assumptions(self, wait_states: int) -> str:
        """The assumptions that a budget's verdict depends on most."""
        timing, assumptions = self.timing, []
        if timing.borrowed_from:
            assumptions.append(f"{timing.borrowed_from} timings")
        if len(self.multiplier_choices) > 1:
            assumptions.append(f"a {self.multiplier_cycles}-cycle multiplier")
        if wait_states:
            caches = "empty caches" if timing.has_flash_cache else "no cache"
            assumptions.append(f"{wait_states} flash wait states with {caches}")
        else:
            assumptions.append(f"code and data in {timing.zero_wait_memory}")
        return ", and ".join(assumptions)
