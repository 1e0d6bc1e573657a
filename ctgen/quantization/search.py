"""Searches the number formats of a graph with float inputs and outputs for the most accurate usable one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.common.errors import InputError
from ctgen.ir.operator import Operator
from ctgen.ir.operators.dense import Arithmetic, Dense
from ctgen.quantization.calibration import generate_mixed_rows
from ctgen.quantization.chain import ChainQuantizer, Formats
from ctgen.quantization.error import compute_output_ranges, is_bounded
from ctgen.quantization.inputs import build_per_element_stage, build_shared_stage
from ctgen.quantization.scaling import Precision

TARGET_ERROR = 0.005
"""Of each output's range, with 16-bit weights."""
ACCEPTED_ERROR = 0.0035
"""On the calibration rows; it leaves a margin to TARGET_ERROR for unseen rows."""
REDUCED_HEADROOM = 1.25
MAX_OVERSHOOT = 16
"""Interval bounds are not tried where they would cost more than 4 bits."""
MAX_REJECTED_BOUNDS = 3
ROUNDING_NOISE = 1.02
"""RMS errors within this ratio differ only by how the weights happen to round."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    chain: ChainQuantizer
    max_error: float
    rms_error: float
    failure: InputError | None = None


class FormatSearch:
    def __init__(
        self, operators: Sequence[Operator], arithmetics: dict[int, Arithmetic], rows: Floats
    ) -> None:
        self.operators, self.arithmetics, self.original_count = operators, arithmetics, len(rows)
        self.first_layer = next(operator for operator in operators if isinstance(operator, Dense))
        self.has_target = set(arithmetics.values()) == {"w16a16"}
        self.rows = np.concatenate([rows, generate_mixed_rows(rows)])

    def find_best_chain(self) -> ChainQuantizer:
        best = self._evaluate_formats(Formats(monitored=True))
        if best.max_error > ACCEPTED_ERROR:
            best = self._separate_scales(best)
        if best.failure:
            raise best.failure
        if self.has_target:
            best = self._tune_precision(best)
        return self._widen_to_bounds(best).chain

    def _evaluate_formats(self, formats: Formats) -> _Candidate:
        build_stage = build_per_element_stage if formats.per_input else build_shared_stage
        stage = build_stage(
            self.rows, self.first_layer.weights, self.arithmetics[min(self.arithmetics)], formats.precision
        )
        chain = ChainQuantizer(self.operators, self.arithmetics, stage, formats)
        try:
            chain.quantize_operators(self.rows, stage.quantization.quantize(self.rows).astype(np.int64))
        except InputError as failure:
            return _Candidate(chain, math.inf, math.inf, failure)
        signal, originals = chain.signal, slice(self.original_count)
        errors = np.abs(signal.quantization.dequantize(signal.integers) - signal.real)
        errors /= compute_output_ranges(signal.real[originals], bounded=is_bounded(self.operators[-1]))
        # The mixed rows stand for unseen ones, so they need no margin.
        max_error = max(errors[originals].max(), errors.max() * ACCEPTED_ERROR / TARGET_ERROR)
        return _Candidate(chain, float(max_error), float(np.sqrt(np.mean(errors**2))))

    def _separate_scales(self, shared: _Candidate) -> _Candidate:
        """Per-element scales change the header, so they must halve the error or clearly meet the target."""
        formats = shared.chain.formats
        separate = self._evaluate_formats(replace(formats, per_input=True, per_output=True))
        if self._estimate_input_noise(separate) > 0.8 * self._estimate_input_noise(shared):
            separate = self._evaluate_formats(replace(formats, per_output=True))
        meets_target = self.has_target and separate.max_error <= TARGET_ERROR
        if separate.max_error > shared.max_error * (0.8 if meets_target else 0.5):
            return shared
        partials = replace(formats, per_output=True), replace(formats, per_input=True)
        for partial in partials if separate.chain.formats.per_input else ():
            candidate = self._evaluate_formats(partial)
            if candidate.max_error <= max(ACCEPTED_ERROR, 1.25 * separate.max_error):
                return candidate
        return separate

    def _estimate_input_noise(self, candidate: _Candidate) -> float:
        """Proportional to the error that rounding the inputs causes in the first layer."""
        _, quantization = candidate.chain.input_stage.steps[-1]
        return float(np.linalg.norm(self.first_layer.weights * quantization.scale))

    def _tune_precision(self, best: _Candidate) -> _Candidate:
        """While the error is too large, trades activation and weight bits, then cuts the headroom."""
        for bit_change, max_headroom in ((1, 2.0), (-1, 2.0), (0, REDUCED_HEADROOM)):
            while best.max_error > ACCEPTED_ERROR:
                formats = best.chain.formats
                precision = Precision(formats.precision.extra_bits + bit_change, max_headroom)
                candidate = self._evaluate_formats(replace(formats, precision=precision))
                if candidate.max_error > 0.9 * best.max_error:
                    break
                best = candidate
        return best

    def _widen_to_bounds(self, baseline: _Candidate) -> _Candidate:
        """Sizes each monitored layer by its interval bounds, where that adds no error."""
        best, rejection_count = baseline, 0
        for index in self.arithmetics:
            if (
                best.chain.overshoots.get(index, math.inf) > MAX_OVERSHOOT
                or rejection_count == MAX_REJECTED_BOUNDS
            ):
                continue
            formats = best.chain.formats
            widened = self._evaluate_formats(
                replace(formats, bounded_layers=formats.bounded_layers | {index})
            )
            if widened.rms_error <= ROUNDING_NOISE * baseline.rms_error and widened.max_error <= max(
                baseline.max_error, ACCEPTED_ERROR
            ):
                best = widened
            else:
                rejection_count += 1
        return best
