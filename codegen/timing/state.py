"""The abstract state of a run with unknown inputs: pointers, loop counters and elapsed cycles."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from ctgen.codegen.execution.emulator import FLASH, FLASH_BYTES, RAM, RAM_END, RETURN, STACK, STACK_TOP
from ctgen.codegen.targets import Target
from ctgen.codegen.timing.flash import FlashClock
from ctgen.codegen.timing.instruction import INVERSES, UNTRACKED
from ctgen.codegen.timing.pipelines import Step

Region = Literal["flash", "stack", "ram"]
Value = int | Region | None
"""A constant, an unknown address in a region, or None for any value."""


def get_region(value: Value) -> Region | None:
    if not isinstance(value, int):
        return value
    if FLASH <= value < FLASH + FLASH_BYTES:
        return "flash"
    return "stack" if STACK <= value <= STACK_TOP else "ram" if RAM <= value < RAM_END else None


def join_values(first: Value, second: Value) -> Value:
    if first == second:
        return first
    return get_region(first) if get_region(first) == get_region(second) else None


def infer_sum_region(values: list[Value]) -> Region | None:
    """The region of the sum of `values`, if their addresses are all in one region."""
    regions = {get_region(value) for value in values} - {None}
    return regions.pop() if len(regions) == 1 else None


@dataclass(slots=True)
class State:
    registers: list[Value]
    clock: FlashClock
    stage: str
    sign_and_zero: int | None = None
    """The N and Z flags, as bits 3 and 2."""
    carry_and_overflow: int | None = None
    predicated_values: dict[int, dict[str, Value]] = field(default_factory=dict)
    """By register and condition: its value if that condition on the current flags is true."""
    stack: dict[int, Value] = field(default_factory=dict)
    """Aligned words by address; no other writable memory is tracked."""
    spills: set[int] = field(default_factory=set)
    """Addresses written relative to the stack or frame pointer, which are therefore in no indexed array."""
    previous_steps: tuple[Step | None, ...] = (None,)
    """The last step of each path that was merged into this state."""
    stage_cycles: Counter[str] = field(default_factory=Counter)
    instructions: int = 0

    @classmethod
    def create_initial(cls, target: Target, wait_states: int = 0, stage: str = "") -> Self:
        """The state at a function's entry, with unknown arguments."""
        registers: list[Value] = [None] * (UNTRACKED + 1)
        registers[0] = None if target.is_arm else 0
        registers[target.architecture.stack_pointer] = STACK_TOP
        registers[target.architecture.link_register] = RETURN
        return cls(registers, FlashClock(wait_states, target.timing.has_flash_cache), stage)

    def copy(self) -> Self:
        return replace(
            self,
            registers=list(self.registers),
            clock=self.clock.copy(),
            predicated_values=dict(self.predicated_values),
            stack=dict(self.stack),
            spills=set(self.spills),
            stage_cycles=self.stage_cycles.copy(),
        )

    def assign_register(self, register: int, value: Value, condition: str = "") -> None:
        """With a `condition`, the assignment happens only if it is true, which is data-dependent."""
        previous = self.predicated_values.pop(register, None)
        if condition:
            otherwise = (previous or {}).get(INVERSES[condition], self.registers[register])
            self.predicated_values[register] = {condition: value, INVERSES[condition]: otherwise}
            value = join_values(value, otherwise)
        self.registers[register] = value

    def assume_condition(self, condition: str) -> None:
        """Refines the registers on a path where `condition` on the flags is true."""
        for register, values in self.predicated_values.items():
            self.registers[register] = values.get(condition, self.registers[register])

    def invalidate_stack_arrays(self) -> None:
        """A store through an unknown index stays within its array, so only spilled registers survive."""
        self.stack = {address: value for address, value in self.stack.items() if address in self.spills}

    def merge(self, other: Self) -> None:
        """Joins two paths: the values that are equal on both, and the larger cycle count."""
        self.registers = list(map(join_values, self.registers, other.registers, strict=True))
        self.stack = {
            address: join_values(value, other.stack.get(address)) for address, value in self.stack.items()
        }
        self.predicated_values = {}
        self.spills &= other.spills
        if self.sign_and_zero != other.sign_and_zero:
            self.sign_and_zero = None
        if self.carry_and_overflow != other.carry_and_overflow:
            self.carry_and_overflow = None
        if other.stage_cycles.total() > self.stage_cycles.total():
            self.stage_cycles = other.stage_cycles
        self.previous_steps += other.previous_steps
        self.instructions = max(self.instructions, other.instructions)
        self.clock.merge(other.clock)
