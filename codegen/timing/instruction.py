"""The architecture-independent form of a decoded instruction."""

from dataclasses import dataclass
from typing import Literal

PC, UNTRACKED = 32, 33
"""Pseudo-registers. UNTRACKED represents every register that is not analyzed; its value is always unknown."""

NEGATED_CONDITIONS = {"ne": "eq", "lo": "hs", "pl": "mi", "vc": "vs", "ls": "hi", "lt": "ge", "le": "gt"}
INVERSES = NEGATED_CONDITIONS | {inverse: condition for condition, inverse in NEGATED_CONDITIONS.items()}

Kind = Literal["alu", "load", "store", "branch", "jump", "it"]
"""A branch has its target in the instruction, and a jump in a register."""


@dataclass(frozen=True, slots=True)
class Access:
    """Registers transferred from or to base + (index << shift) + offset; a base of None is zero."""

    registers: tuple[int, ...]
    base: int | None
    offset: int = 0
    index: int | None = None
    shift: int = 0
    width: int = 4
    signed: bool = False
    writeback: int = 0
    """Added to the base register after the access."""
    multiple: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Instruction:
    address: int
    size: int
    name: str
    kind: Kind
    reads: tuple[int, ...] = ()
    writes: tuple[int, ...] = ()
    access: Access | None = None
    target: int = 0
    """A branch's target address, or a jump's offset from its register."""
    links: bool = False
    condition: str = ""
    """On the flags, or on `reads` where the core has no flags."""
    sets_flags: Literal["", "nz", "nzcv"] = ""
    reads_carry: bool = False

    @property
    def transfers_control(self) -> bool:
        return self.kind in ("branch", "jump") or PC in self.writes

    @property
    def next_address(self) -> int:
        return self.address + self.size
