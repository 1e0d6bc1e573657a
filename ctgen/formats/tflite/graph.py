"""The contents of a TFLite file: a chain of operators, each applied to the previous one's output."""

from dataclasses import dataclass, field

import numpy as np

from ctgen.common.arrays import Array, Floats

NO_SCALE = np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class Tensor:
    """For an integer `dtype`, real = scale x (integer - zero_point)."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    scale: Floats = field(default_factory=lambda: NO_SCALE)
    """float32: one value, one for each row of a constant, or none if `dtype` is float32."""
    zero_point: int = 0
    data: Array | None = None

    def quantize_values(self, values: Floats) -> Array:
        """Round half away from zero and saturate, as TFLite does."""
        if not self.scale.size:
            return values.astype(np.float32)
        scaled = (values / self.scale).astype(np.float64)
        return self.saturate_counts(np.trunc(scaled + np.copysign(0.5, scaled)))

    def saturate_counts(self, counts: Array) -> Array:
        """Return `counts` + zero_point, clipped to `dtype`."""
        limits = np.iinfo(self.dtype)
        return np.asarray(np.clip(counts + self.zero_point, limits.min, limits.max), self.dtype)

    def dequantize_values(self, values: Array) -> Floats:
        if not self.scale.size:
            return values
        return np.asarray((values.astype(np.float32) - self.zero_point) * self.scale)


@dataclass(frozen=True, eq=False)
class Operator:
    code: int
    """A tflite.BuiltinOperator."""
    output: Tensor
    constants: tuple[Tensor, ...] = ()
    fused_relu: bool = False


@dataclass(frozen=True, eq=False)
class Graph:
    input: Tensor
    operators: list[Operator]

    @property
    def output(self) -> Tensor:
        return self.operators[-1].output if self.operators else self.input
