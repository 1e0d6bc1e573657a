"""The options that determine an export's C."""

import re
from dataclasses import dataclass

from ctgen.codegen.targets import Target
from ctgen.common.errors import InputError
from ctgen.ir.operators.dense import Arithmetic

MAX_NAME_LENGTH = 24
# NAME.h would hide these system headers, and a keyword cannot name a library or a namespace.
RESERVED_NAMES = frozenset(
    """assert complex ctype errno fcntl features fenv float inttypes iso646 limits locale malloc math memory
    setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string strings
    tgmath threads time uchar unistd wchar wctype asm auto bool break case catch char class const continue
    default delete do double else enum extern false for goto if inline int long main namespace new operator
    private public register restrict return short signed sizeof static struct switch template this throw true
    try typedef union unsigned virtual void volatile while aux con nul prn""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class BuildOptions:
    target: Target
    name: str = "net"
    """The prefix of every C symbol and file name."""
    channels: int = 1
    weight_bits: int = 16
    weights_in_ram: bool = False

    def __post_init__(self) -> None:
        if (
            not re.fullmatch("[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", self.name)
            or len(self.name) > MAX_NAME_LENGTH
        ):
            raise InputError(
                f"--name {self.name!r} is not a safe C identifier: use up to {MAX_NAME_LENGTH} letters, "
                "digits and single underscores between them, starting with a letter"
            )
        if self.name.lower() in RESERVED_NAMES:
            raise InputError(
                f"--name {self.name!r} is a C keyword, a system header or a device; choose another"
            )
        if self.weight_bits not in (8, 16):
            raise InputError(f"--weights is {self.weight_bits}; it may be 8 or 16")

    @property
    def arithmetic(self) -> Arithmetic:
        return "w16a16" if self.weight_bits == 16 else self.target.w8_arithmetic


def derive_c_name(model_name: str) -> str:
    """The safe C identifier nearest to `model_name`."""
    name = re.sub("[^A-Za-z0-9]+", "_", model_name).strip("_")
    if not name[:1].isalpha() or name.lower() in RESERVED_NAMES:
        name = f"net_{name}"
    return name[:MAX_NAME_LENGTH].rstrip("_")
