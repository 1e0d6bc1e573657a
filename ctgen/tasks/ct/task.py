"""The CT detector's integer reference; `firmware_templates/ct/` holds the equivalent C."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ctgen.common.arrays import Array, Bools, Floats, Ints
from ctgen.common.errors import InputError
from ctgen.ir.fixed_point import compute_softmax, saturate
from ctgen.ir.graph import Graph, GraphBuilder, State
from ctgen.ir.interpreter import run_graph
from ctgen.ir.operator import Operator
from ctgen.ir.operators.concat import Concat
from ctgen.ir.operators.feedback import CONTROL_FIELDS, UNIT_BITS, ReadFeedback, UpdateFeedback
from ctgen.ir.tensor import Tensor
from ctgen.tasks.ct.events import RATED_COUNTS, SAMPLES_PER_CYCLE, check_size, to_counts
from ctgen.tasks.ct.front_end import (
    EVIDENCE,
    FEATURE_BITS,
    FEEDBACK_START,
    MISSING,
    MISSING_BITS,
    Features,
    FrontEnd,
)
from ctgen.tasks.ct.layout import Layout
from ctgen.tasks.ct.noise_floor import NoiseFloor
from ctgen.tasks.ct.saturation import CLASS_NAMES, NONE
from ctgen.tasks.ct.vectors import generate_extremes, generate_faults
from ctgen.tasks.task import FixedPointTask

VALID, FILLING, CLIPPED = range(3)

RATED_COUNTS_RANGE = (10.0, 10_000.0)
ARMED_CYCLES = 8
PICKUP = 1.25
"""In rated peaks. Evidence is ignored unless the peak exceeds it, so load and noise cannot raise a flag."""
NOISE_FLOOR = 0.2
DROP_OUT_CYCLES = 1.5
BATCH_SAMPLE_COUNT = 750_000

RESULT = np.dtype(
    [
        ("compensated", np.int32),
        ("confidence", np.int16),
        ("saturation", np.uint8),
        ("status", np.uint8),
        ("held", np.bool_),
    ],
    align=True,
)


@dataclass(frozen=True)
class CtTask(FixedPointTask):
    """A flag requires a class other than `none`, positive EVIDENCE within ARMED_CYCLES, and current.

    The evidence output alone sets the false alarm rate, so the class logits can be tuned for accuracy.
    """

    kind: ClassVar[str] = "ct"
    description: ClassVar[str] = "a CT model"
    entry_name: ClassVar[str] = "step"
    stateful: ClassVar[bool] = True
    default_channels: ClassVar[int] = 3
    smaller_model_hint: ClassVar[str] = "a smaller model (ct-small, or one from `ctgen tune`)"
    invalid_statuses: ClassVar[dict[int, str]] = {CLIPPED: "clipped"}
    continuous_outputs: ClassVar[slice] = slice(1, None)
    output_name: ClassVar[str] = "the compensated current"
    feature_bits: ClassVar[int] = FEATURE_BITS
    feature_scale: ClassVar[float] = 2.0**-UNIT_BITS
    full_scale: ClassVar[int] = 32767
    """The magnitude at which a sample is reported as clipped, unless the firmware overrides it."""

    front_end: FrontEnd
    samples_per_cycle: int = SAMPLES_PER_CYCLE
    rated_counts: float = RATED_COUNTS
    """The ADC's reading of rated RMS current."""
    noise_floor: float | None = NOISE_FLOOR
    """The minimum noise floor in rated peaks. None disables the timeout, as in exports of ctgen 0.1."""

    def __post_init__(self) -> None:
        check_size(1, 1, self.samples_per_cycle)
        minimum, maximum = RATED_COUNTS_RANGE
        if not minimum <= self.rated_counts <= maximum:
            raise InputError(
                f"rated current at {self.rated_counts:g} counts is outside {minimum:g} to {maximum:,g}; "
                "scale the samples, or give the ADC reading at rated RMS current"
            )
        if self.noise_floor is not None and not 0 < self.noise_floor <= PICKUP:
            raise InputError(
                f"noise_floor is {self.noise_floor:g} rated peaks; it must be over 0 and at most {PICKUP}"
            )

    @property
    def feature_count(self) -> int:
        return self.front_end.extracted_count + len(self.front_end.feedback_leaks)

    @property
    def compensates(self) -> bool:
        """Whether it has the MISSING and EVIDENCE outputs; the paper's network has neither."""
        return self.front_end.peak_scaled

    @property
    def output_count(self) -> int:
        return FEEDBACK_START + len(self.front_end.feedback_leaks) if self.compensates else len(CLASS_NAMES)

    @property
    def input_width(self) -> None:
        return None

    @property
    def input_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.int16)

    @property
    def result_dtype(self) -> np.dtype[Any]:
        return RESULT

    @property
    def class_names(self) -> tuple[str, ...]:
        return CLASS_NAMES

    @property
    def default_rate(self) -> float:
        return 60.0 * self.samples_per_cycle

    @property
    def rated_peak(self) -> int:
        return round(self.rated_counts * math.sqrt(2))

    @property
    def layout(self) -> Layout:
        return Layout(self.front_end, self.rated_peak, self.samples_per_cycle)

    @property
    def filling_samples(self) -> int:
        return self.samples_per_cycle - 1

    @property
    def armed_samples(self) -> int:
        return ARMED_CYCLES * self.samples_per_cycle

    @property
    def pickup_counts(self) -> int:
        return round(PICKUP * self.rated_peak)

    @property
    def floor(self) -> NoiseFloor:
        if self.noise_floor is None:  # Every magnitude exceeds -1.
            return NoiseFloor(-1, -1, self.samples_per_cycle)
        minimum = round(self.noise_floor * self.rated_peak)
        return NoiseFloor(minimum, self.pickup_counts, self.samples_per_cycle)

    @property
    def drop_out_samples(self) -> int:
        """The samples for which `held` stays true after a flag, unless the firmware overrides it."""
        return round(DROP_OUT_CYCLES * self.samples_per_cycle)

    def build_graph(self, layers: Sequence[Operator]) -> Graph:
        """With feedback, leaky averages of the last outputs are the graph's state, and its last inputs."""
        leaks, normalized_count = self.front_end.feedback_leaks, len(self.front_end.current_memory)
        if not leaks:
            return super().build_graph(layers)
        builder = GraphBuilder()
        extracted = builder.add_tensor("extracted", Tensor((self.front_end.extracted_count,), "int16"))
        control = builder.add_tensor("control", Tensor((len(CONTROL_FIELDS),), "int32"))
        state = builder.add_tensor("feedback", Tensor((len(leaks),), "int32"))
        averages = builder.add_node(ReadFeedback(leaks, normalized_count), state, control)
        outputs = self._add_layers(
            builder, layers, builder.add_node(Concat(), extracted, averages, output="features")
        )
        update = builder.add_node(
            UpdateFeedback(leaks, normalized_count, FEEDBACK_START), state, control, outputs
        )
        return builder.build([outputs], [State(state, update)])

    def extract_features(self, inputs: Array) -> Features:
        energized = _hold_flags(self.floor.detect_current(inputs), self.floor.timeout_samples - 1)
        # The feedback state is zero until the window has filled. It is also cleared once on de-energization,
        # so that an interrupted fault's state is not applied to the current after a reclosure.
        retained = energized | ~np.roll(energized, 1, axis=0)
        retained[: self.filling_samples] = False
        values, peak, gain = self.front_end.extract_features(inputs, self.rated_peak, self.samples_per_cycle)
        return Features(values, peak, gain, energized, retained)

    def iterate_graph_inputs(self, inputs: Array) -> Iterator[Sequence[Array]]:
        return (self._get_graph_inputs(self.extract_features(batch)) for batch in _split_batches(inputs))

    def iterate_outputs(self, inputs: Array, graph: Graph) -> Iterator[tuple[Array, Features, Ints]]:
        """Yields each batch of events, its features, and its outputs (sample_count, event_count, outputs)."""
        for batch in _split_batches(inputs):
            features = self.extract_features(batch)
            yield batch, features, run_graph(graph, self._get_graph_inputs(features)).outputs[0]

    def _get_graph_inputs(self, features: Features) -> Sequence[Array]:
        values = features.values.swapaxes(1, 2)
        if not self.front_end.feedback_leaks:
            return [values]
        control = features.peak, features.gain, features.signed_peak, -features.retained.astype(np.int32)
        return [values, np.stack(control, axis=-1)]

    def run(self, inputs: Array, graph: Graph) -> Array:
        return np.concatenate(
            [self._postprocess_outputs(*batch) for batch in self.iterate_outputs(inputs, graph)]
        )

    def compute_probabilities(self, inputs: Array, graph: Graph) -> Ints:
        """Class probabilities (event_count, sample_count, 3); a result's `confidence` is their maximum."""
        batches = [
            compute_softmax(self._compute_logits(features, outputs))
            for _, features, outputs in self.iterate_outputs(inputs, graph)
        ]
        return np.concatenate(batches, axis=1).swapaxes(0, 1)

    def compute_evidence(self, features: Features, outputs: Ints) -> Ints:
        """The EVIDENCE output where it is positive and the peak exceeds the pickup; otherwise 0."""
        evidence: Ints = np.maximum(outputs[..., EVIDENCE], 0) * (features.peak > self.pickup_counts)
        evidence[: self.filling_samples] = 0
        return evidence

    def _compute_logits(self, features: Features, outputs: Ints) -> Ints:
        """The class logits, with `none` raised to the maximum while there is no evidence or no current."""
        logits = outputs[..., : len(CLASS_NAMES)].astype(np.int32)
        armed, raised = features.energized, np.maximum(logits[..., 1], logits[..., 2])
        if self.compensates:
            armed = _hold_flags(
                self.compute_evidence(features, outputs) > 0, self.armed_samples, features.energized
            )
            raised = saturate(raised - np.minimum(outputs[..., EVIDENCE], 0), 16)
        logits[..., NONE] = np.where(armed, logits[..., NONE], np.maximum(raised, logits[..., NONE]))
        return logits

    def _postprocess_outputs(self, inputs: Array, features: Features, outputs: Ints) -> Array:
        current, logits = inputs.T.astype(np.int32), self._compute_logits(features, outputs)
        results = np.zeros(current.shape, RESULT)
        results["status"] = np.where(np.abs(current) >= self.full_scale, CLIPPED, VALID)
        results["saturation"] = logits.argmax(axis=-1)
        results["confidence"] = compute_softmax(logits).max(axis=-1)
        results[: self.filling_samples] = (0, 0, NONE, FILLING, False)
        flagged = results["saturation"] != NONE
        results["held"] = _hold_flags(flagged, self.drop_out_samples, features.energized)
        results["compensated"] = current
        if self.compensates:
            missing = (outputs[..., MISSING] * features.signed_peak) >> MISSING_BITS
            results["compensated"] += missing * flagged
        return results.T

    def generate_test_vectors(self, rng: np.random.Generator, graph: Graph) -> Array:
        return generate_faults(rng, self.rated_peak, self.samples_per_cycle)

    def generate_stress_inputs(self, rng: np.random.Generator, graph: Graph | None = None) -> Array:
        return generate_extremes(rng, self.rated_peak, self.samples_per_cycle)

    def get_classes(self, results: Array, graph: Graph | None = None) -> Ints:
        classes: Ints = results["saturation"]
        return classes

    def encode_inputs(self, real: Floats, graph: Graph) -> Array:
        """Rows are channels, in ADC counts."""
        if not np.isfinite(real).all():
            raise InputError(
                f"row {np.argwhere(~np.isfinite(real))[0, 0]} holds NaN or infinity; a waveform cannot"
            )
        return to_counts(real)

    def _get_real_outputs(self, results: Array, graph: Graph) -> Array:
        """Each sample's class, and its compensated current in ADC counts."""
        return np.stack([results["saturation"], results["compensated"]], axis=-1)

    def with_rated_counts(self, rated_counts: float) -> tuple[Self, Callable[[Array], Array]]:
        task = replace(self, rated_counts=float(rated_counts))
        return task, lambda rows: to_counts(rows * (task.rated_counts / self.rated_counts))


def _split_batches(inputs: Array) -> Iterator[Array]:
    batch_size = max(64, BATCH_SAMPLE_COUNT // inputs.shape[1])
    return (inputs[start : start + batch_size] for start in range(0, len(inputs), batch_size))


def _hold_flags(flags: Bools, hold_samples: int, enabled: Bools | bool = True) -> Bools:
    """Extends each flag by `hold_samples` along axis 0; a sample that is not `enabled` ends the hold."""
    indices = np.arange(len(flags), dtype=np.int32)[:, None]
    last_flag = np.maximum.accumulate(np.where(flags, indices, -1), axis=0)
    last_reset = np.maximum.accumulate(np.where(enabled, -1, indices), axis=0)
    held: Bools = (last_flag > last_reset) & (indices - last_flag <= hold_samples)
    return held
