"""Quantizes a chain of float operators, each against the integer outputs of the ones before it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ctgen.common.arrays import Floats, Ints
from ctgen.common.errors import InputError
from ctgen.ir.activations import BOUNDED_ACTIVATIONS
from ctgen.ir.fixed_point import LOGIT_FRACTION_BITS, PROBABILITY_ONE, get_signed_range, saturate
from ctgen.ir.operator import ElementwiseOperator, IntegerOperator, Operator
from ctgen.ir.operators.conversion import Quantize, Saturate
from ctgen.ir.operators.dense import Arithmetic, Dense, IntegerDense, Monitor
from ctgen.ir.operators.softmax import IntegerSoftmax, Softmax
from ctgen.ir.tensor import Quantization, ValueRange
from ctgen.quantization.dense import OutputFormat, Signal, quantize_dense
from ctgen.quantization.error import compute_output_ranges
from ctgen.quantization.inputs import InputStage
from ctgen.quantization.scaling import Precision

MIN_LOGIT_FRACTION_BITS, MAX_LOGIT_FRACTION_BITS = 4, 14
LOGIT_ERROR = 0.0015
"""The error, relative to a probability's range, that rounding the logits may cause."""


@dataclass(frozen=True, kw_only=True)
class Formats:
    """The choices that determine a chain's number formats."""

    monitored: bool = False
    """Whether saturation sets a status."""
    per_input: bool = False
    per_output: bool = False
    """Whether each input or output has its own scale and zero point."""
    precision: Precision = field(default_factory=Precision)
    bounded_layers: frozenset[int] = frozenset()
    """The operator indices of the layers whose ranges cover their interval bounds."""


@dataclass
class ChainQuantizer:
    """Holds the integer operators so far, and in `signal` their output on the calibration rows."""

    operators: Sequence[Operator]
    arithmetics: dict[int, Arithmetic]
    """By the index in `operators` of each dense layer."""
    input_stage: InputStage
    formats: Formats
    integer_operators: list[IntegerOperator] = field(default_factory=list)
    signal: Signal = field(init=False)
    overshoots: dict[int, float] = field(default_factory=dict)
    """For each monitored layer, the ratio of its interval bounds to its clamp's range."""

    def quantize_operators(self, real: Floats, integers: Ints) -> None:
        """`real` and `integers` are the calibration rows, before and after the input's quantization."""
        stage = self.input_stage
        value_range = ValueRange.from_bits(16, real.shape[1])
        self.signal = Signal(real, integers, stage.quantization, value_range, get_signed_range(stage.bits))
        for step in stage.steps:
            self._append_step(*step)
        for index, operator in enumerate(self.operators):
            match operator:
                case Dense():
                    self._append_dense(index, operator)
                case ElementwiseOperator():
                    self._append_step(*operator.quantize(self.signal.quantization, self.signal.limits))
                case Softmax():
                    softmax = IntegerSoftmax(round(-math.log2(self.signal.quantization.scale[0])))
                    size = self.signal.real.shape[1]
                    self._append_step(softmax, Quantization.from_scale(1 / PROBABILITY_ONE, size))
                case Quantize():
                    return
                case _:
                    raise InputError(f"operator {operator.name!r} cannot be quantized at this position")
            self.signal = replace(self.signal, real=operator.run(self.signal.real))

    def _append_step(self, operator: IntegerOperator, quantization: Quantization) -> None:
        self.integer_operators.append(operator)
        self.signal = replace(
            self.signal,
            integers=operator.run(self.signal.integers),
            quantization=quantization,
            value_range=operator.propagate_range(self.signal.value_range),
        )

    def _append_dense(self, index: int, dense: Dense) -> None:
        if not isinstance(self.integer_operators[-1], IntegerDense | Saturate):
            bits = max(-self.signal.limits[0] - 1, self.signal.limits[1]).bit_length() + 1
            self._append_step(Saturate(bits), self.signal.quantization)
            self.signal = replace(self.signal, limits=get_signed_range(bits))
        try:
            with np.errstate(over="raise", invalid="raise"):
                output_format = self._get_output_format(index, dense)
                layer, quantization = quantize_dense(
                    dense, self.arithmetics[index], self.signal, output_format
                )
        except (FloatingPointError, OverflowError) as error:
            raise InputError(
                f"layer {list(self.arithmetics).index(index) + 1} cannot be scaled safely: weights up to "
                f"{np.abs(dense.weights).max():.3g} and biases up to {np.abs(dense.bias).max():.3g} do not "
                "fit 32-bit accumulators; train with weight decay"
            ) from error
        # IntegerSoftmax checks its own logits, whose saturation is usually harmless.
        if (
            self.formats.monitored
            and dense.activation not in BOUNDED_ACTIVATIONS
            and not output_format.fixed_scale
        ):
            layer = replace(layer, monitor=self._choose_monitor(index, dense, layer))
        self._append_step(layer, quantization)
        self.signal = replace(self.signal, limits=layer.output_limits)

    def _choose_monitor(self, index: int, dense: Dense, layer: IntegerDense) -> Monitor:
        (minimum, maximum), (lower, upper) = (
            layer.clamp,
            layer.bound_unclamped(self.signal.value_range).extent,
        )
        lower = minimum if dense.activation == "relu" else lower
        if minimum <= lower and upper <= maximum:
            return "none"
        self.overshoots[index] = (upper - lower) / (maximum - minimum)
        return "upper" if lower >= minimum else "both"

    def _get_output_format(self, index: int, dense: Dense) -> OutputFormat:
        """Elementwise operators keep their input's scale, so the first other consumer decides."""
        bounded, precision = index in self.formats.bounded_layers, self.formats.precision
        for consumer_index, consumer in enumerate(self.operators[index + 1 :], index + 1):
            match consumer:
                case Dense():
                    bits = precision.get_input_bits(consumer.weights, self.arithmetics[consumer_index])
                    return OutputFormat(
                        hidden_bits=bits,
                        headroom=precision.get_headroom(bits),
                        centered=self.formats.monitored,
                        bounded=bounded,
                    )
                case Quantize():
                    return OutputFormat(fixed_scale=consumer.scale)
                case Softmax():
                    return OutputFormat(fixed_scale=2.0 ** -self._choose_logit_bits(dense))
        return OutputFormat(
            per_element=self.formats.per_output, bounded=bounded, headroom=precision.get_headroom(16)
        )

    def _choose_logit_bits(self, dense: Dense) -> int:
        """Covers the logits' interval bounds, unless probabilities of a narrow range need more precision.

        Logits so large that their saturation would change a calibration row's result get fewer bits.
        """
        logits = dense.run(self.signal.real)
        probabilities = Softmax().run(logits)
        sensitivity = probabilities * (1 - probabilities) / compute_output_ranges(probabilities, bounded=True)
        required_bits = math.ceil(math.log2(max(float(sensitivity.max()) / LOGIT_ERROR, 1)))
        calibrated_bits, bounded_bits = (
            math.floor(math.log2(32767 / max(np.abs(values).max(), 1)))
            for values in (
                logits * self.formats.precision.get_headroom(16),
                dense.bound_outputs(*self.signal.real_bounds),
            )
        )
        bits = max(bounded_bits, min(required_bits, calibrated_bits), LOGIT_FRACTION_BITS)
        for candidate in range(min(bits, MAX_LOGIT_FRACTION_BITS), MIN_LOGIT_FRACTION_BITS, -1):
            softmax, integers = IntegerSoftmax(candidate), saturate(np.rint(logits * 2**candidate), 16)
            if not softmax.compute_status(softmax.run(integers), integers).any():
                return candidate
        return MIN_LOGIT_FRACTION_BITS
