"""Shared by the assembly kernels: a listing with cost estimates, and the records that the templates read."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from ctgen.codegen.backends.dense_chain import DenseChain
from ctgen.codegen.backends.lanes import LaneGroup
from ctgen.codegen.tables import Table
from ctgen.ir.operators.dense import IntegerDense


@dataclass
class Listing:
    """Lines of assembly, with estimated cycles and bytes for comparing plans."""

    instruction_bytes: int
    lines: list[str] = field(default_factory=list)
    cycle_count: int = 0
    byte_count: int = 0

    def emit(self, *instructions: str, cycles: int = 1) -> None:
        """`cycles` is the cost of each instruction."""
        self.lines += instructions
        self.cycle_count += cycles * len(instructions)
        self.byte_count += self.instruction_bytes * len(instructions)

    def emit_directives(self, *directives: str) -> None:
        """Appends labels and assembler directives, which have no cost."""
        self.lines += directives

    @contextmanager
    def emit_loop(self, label: int, iteration_count: int) -> Iterator[None]:
        self.emit_directives(f"{label}:")
        initial_cycles = self.cycle_count
        yield
        self.cycle_count += (self.cycle_count - initial_cycles) * (iteration_count - 1)


@dataclass(frozen=True)
class Section:
    comment: str
    lines: Sequence[str]
    stage_symbols: Sequence[str] = ()
    """Suffixes of symbols at the section's start, which the profiler looks up."""
    conditional_lines: Sequence[tuple[str, Sequence[str]]] = ()
    """Further lines, each group under its preprocessor condition."""


@dataclass(frozen=True)
class AssemblyFunction:
    """uint32_t f(const int16_t features[], int16_t outputs[], const void *weights), returning the status."""

    sections: Sequence[Section]
    ehabi_directives: Sequence[str] = ()
    """The stack frame, for Arm's exception tables. The DWARF directives are among the sections' lines."""


@dataclass(frozen=True)
class CoreRequirement:
    description: str
    condition: str
    """A preprocessor expression, with {NAME} for the macro prefix."""


THUMB_CONDITION = "defined(__arm__) && (defined(__thumb__) || !{NAME}_HOST_BUILD)"
"""Cross builds for the Arm state call the Thumb kernel by interworking."""


@dataclass(frozen=True)
class AssemblyChain:
    chain: DenseChain
    groups: tuple[LaneGroup, ...]
    functions: dict[int, AssemblyFunction]
    """By lane count."""
    tables: tuple[Table, ...]


def format_registers(numbers: Iterable[int]) -> str:
    return "{" + ", ".join(f"r{number}" for number in numbers) + "}"


def format_push_cfi(registers: Sequence[int], stack_bytes: int) -> list[str]:
    """DWARF directives after an Arm PUSH of `registers` that leaves `stack_bytes` in use."""
    offsets = (f".cfi_offset r{number}, {4 * index - stack_bytes}" for index, number in enumerate(registers))
    return [f".cfi_def_cfa_offset {stack_bytes}", *offsets]


def build_layer_section(number: int, layer: IntegerDense, lines: Sequence[str]) -> Section:
    shape = f"{layer.input_count} inputs, {layer.output_count} neurons"
    comment = f"Layer {number}: {shape}, {layer.weight_bits}-bit weights."
    return Section(comment, lines, (f"layer_{number}",))


def rank_unroll_factors(
    step_count: int, step_bytes: int, max_bytes: int, iteration_cost: float, byte_cost: float
) -> list[int]:
    """Steps per loop iteration, cheapest first. The remainder precedes the loop; 0 means fully unrolled."""

    def count_bytes(factor: int) -> int:
        return (factor + step_count % factor if factor else step_count) * step_bytes

    def estimate_cost(factor: int) -> float:
        return count_bytes(factor) * byte_cost + (step_count // factor * iteration_cost if factor else 0)

    factors = [factor for factor in range(step_count // 2 + 1) if count_bytes(factor) <= max_bytes]
    return sorted(factors, key=estimate_cost) or [int(step_count > 1)]
