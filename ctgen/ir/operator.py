"""The base classes of all operators, and the registry that finds one by name."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from enum import IntFlag
from functools import cache
from typing import ClassVar

from ctgen.common.arrays import Array, Ints
from ctgen.ir import operators
from ctgen.ir.tensor import ElementType, Quantization, Shape, ValueRange


class Status(IntFlag):
    """Why an inference's outputs may be wrong; the generated C returns the same bits."""

    CLIPPED = 1
    """An input was outside the accepted range."""
    SATURATED = 2
    """A hidden or output value reached the limit of its integer format."""


class Operator(ABC):
    """A frozen dataclass of plain values and arrays, which the model file stores field by field."""

    name: ClassVar[str]
    output_type: ClassVar[ElementType]

    def infer_shape(self, *shapes: Shape) -> Shape:
        """Returns the output's shape, or raises InputError if the input `shapes` do not fit."""
        return shapes[0]

    @abstractmethod
    def run(self, *inputs: Array) -> Array:
        """The reference computation. Every array has a leading batch axis."""

    @property
    def mac_count(self) -> int:
        return 0

    def describe(self) -> str:
        """The operator's entry in a model summary; empty for one that only moves or converts values."""
        return ""


class FloatOperator(Operator):
    """Computes on real values; the quantizer replaces it with an IntegerOperator."""

    output_type: ClassVar[ElementType] = "float64"


class IntegerOperator(Operator):
    """Computes exactly what its C kernel does, `firmware_templates/operators/NAME.c.j2` by default."""

    output_type: ClassVar[ElementType] = "int16"

    @abstractmethod
    def propagate_range(self, *ranges: ValueRange) -> ValueRange:
        """Bounds the output for inputs in `ranges`; raises OverflowError if a value could overflow."""

    @property
    def sets_status(self) -> bool:
        return False

    def compute_status(self, output: Array, *inputs: Array) -> Ints:
        """The Status bits of each row of a batch; required if `sets_status`."""
        raise NotImplementedError

    @property
    def tables(self) -> dict[str, Array]:
        """Constant arrays for the C kernel, in their C element types. The weights' CRC covers them."""
        return {}


class ElementwiseOperator(FloatOperator):
    """A float operator whose integer form keeps its input's scale and stays within its input's `limits`."""

    @abstractmethod
    def quantize(self, source: Quantization, limits: tuple[int, int]) -> tuple[IntegerOperator, Quantization]:
        """Returns the integer operator for inputs in the `source` format, and its output's format."""


@cache
def load_operator_registry() -> dict[str, type[Operator]]:
    """Every operator that a module of `ctgen.ir.operators` defines, by name."""
    modules = pkgutil.iter_modules(operators.__path__, f"{operators.__name__}.")
    return {
        member.name: member
        for module in modules
        for member in vars(importlib.import_module(module.name)).values()
        if isinstance(member, type) and issubclass(member, Operator) and "name" in vars(member)
    }
