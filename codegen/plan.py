"""The values that pass between the stages of the pipeline."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from ctgen.codegen.kernel import Kernel
from ctgen.codegen.memory import MemoryPlan
from ctgen.codegen.options import BuildOptions
from ctgen.codegen.tables import Table
from ctgen.codegen.targets import Target
from ctgen.common.arrays import Array
from ctgen.common.text import encode_json
from ctgen.model.model import QuantizedModel
from ctgen.model.serialization import encode_graph
from ctgen.quantization.proof import LayerProof
from ctgen.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Build:
    """What an export computes, and how it is called. This suffices to run and to profile its C."""

    model: QuantizedModel
    options: BuildOptions
    model_hash: str

    @property
    def task(self) -> Task:
        return self.model.task

    @property
    def name(self) -> str:
        return self.options.name

    @property
    def target(self) -> Target:
        return self.options.target

    @property
    def channels(self) -> int:
        return self.options.channels

    @property
    def entry(self) -> str:
        return f"{self.name}_{self.task.entry_name}"


@dataclass(frozen=True, eq=False)
class Variant:
    """One implementation of the graph. An export holds the portable one and any tuned one."""

    backend: str
    memory: MemoryPlan

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return self.memory.kernels

    @cached_property
    def tables(self) -> tuple[Table, ...]:
        """The members of the weights struct, in an order that needs no padding."""
        fixed = [table for kernel in self.kernels if kernel.is_assembly for table in kernel.tables]
        movable = [table for kernel in self.kernels if not kernel.is_assembly for table in kernel.tables]
        return *fixed, *sorted(movable, key=lambda table: -table.values.itemsize)


@dataclass(frozen=True, eq=False)
class BuildPlan(Build):
    """A build with every decision made, for templates that only loop and substitute."""

    proofs: tuple[LayerProof, ...]
    portable: Variant
    tuned: tuple[Variant, ...]


@dataclass(frozen=True, eq=False)
class Firmware:
    plan: BuildPlan
    files: dict[str, str]
    """The .c and .h files, by name."""


def compute_model_hash(model: QuantizedModel, options: BuildOptions) -> str:
    """Identifies the integer computation, and the core and the channels that it is generated for."""
    arrays: dict[str, Array] = {}
    choices = options.name, options.target.name, options.channels, options.weights_in_ram
    digest = hashlib.sha256(encode_json((model.task, encode_graph(model.graph, arrays), choices)))
    for array in arrays.values():
        digest.update(array.astype(array.dtype.newbyteorder("<")).tobytes())
    return digest.hexdigest()[:16]
