"""The results of `evaluate`, `compare` and `tune`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ctgen.common.arrays import Array
from ctgen.ir.activations import Activation
from ctgen.model.model import Credit
from ctgen.model.results.metrics import CtScores, Estimate, Metrics
from ctgen.tasks.ct.events import Events

type Family = Literal["ctgen", "baseline", "baseline with ctgen's front end"]


@dataclass(frozen=True)
class WorstEvent:
    row: int
    """The event's index in the data, from 0."""
    kind: str
    failure: str
    wrong_samples: int


@dataclass(frozen=True)
class CtEvaluation:
    integer: CtScores
    floating: CtScores
    false_alarm_rate: Estimate
    residual: Estimate
    by_kind: dict[str, CtScores]
    worst: list[WorstEvent]


@dataclass(frozen=True, eq=False)
class EventTraces:
    """The events of `CtEvaluation.worst` with the integer model's results, for plotting."""

    events: Events
    results: Array


@dataclass(frozen=True)
class DgaEvaluation:
    with_gate: Estimate
    classical: dict[str, Estimate]


@dataclass(frozen=True)
class Evaluation:
    model: str
    data: str
    intervals_by: str
    """The unit that the bootstrap resamples."""
    integer: Metrics
    floating: Metrics
    """With float layers, and the same front end and postprocessing."""
    agreement_with_float: float
    fold_accuracies: list[float]
    """Empty without cross-validation."""
    ct: CtEvaluation | None
    dga: DgaEvaluation | None
    notes: tuple[str, ...]
    credits: tuple[Credit, ...]


@dataclass(frozen=True)
class ClassifierResult:
    """Times are CPU times of one core in Python. Times and sizes are means over the folds."""

    name: str
    family: Family
    metrics: Metrics
    """Of the predictions of all folds together."""
    fold_accuracies: list[float]
    training_accuracy: float | None
    training_seconds: float | None
    """Including tuning."""
    predictions_per_second: float
    size_bytes: int | None
    hyperparameters: list[str]
    """The values that tuning selected in each fold."""

    @property
    def error(self) -> float:
        return 1 - (self.metrics.accuracy.value or 0)


@dataclass(frozen=True)
class Margin:
    """One of ctgen's models against the best baseline of a family."""

    model: str
    family: str
    best: str
    error_ratio: float | None
    """The model's error rate over the baseline's; None if the baseline's is 0."""


@dataclass(frozen=True)
class Comparison:
    data: str
    folds: int
    intervals_by: str
    classifiers: list[ClassifierResult]
    """In descending order of accuracy."""
    margins: list[Margin]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Cost:
    """Saved searches store these field names, so they cannot change."""

    cycles: int
    """Modelled, with wait states and the budget's margin."""
    load: float
    flash_bytes: int
    fits: bool


@dataclass(frozen=True)
class Candidate:
    hidden: tuple[int, ...]
    activation: Activation
    settings: dict[str, int | float | str]

    @property
    def overrides(self) -> dict[str, Any]:
        return {"hidden": self.hidden, "activation": self.activation, **self.settings}

    @property
    def shape(self) -> str:
        return f"{'-'.join(map(str, self.hidden))} {self.activation}"


@dataclass(frozen=True)
class Trial(Candidate):
    number: int
    error: float | None
    """On the validation set; None if training failed."""
    failure: str
    cost: Cost


@dataclass(frozen=True)
class Tuning[Profile]:
    output: Path
    method: str
    data: str
    study: str
    """The search's name in the storage, derived from the data and the options."""
    trials: list[Trial]
    resumed: int
    """The number of trials that the storage held at the start."""
    rejected: int
    """The number of shapes that exceeded the budget, and were not trained."""
    front: list[Trial]
    """The Pareto front of error and cycles, in ascending order of cycles."""
    winner: Trial
    target: str
    cost: Cost
    """Of the saved model's export; `winner.cost` is the estimate from its shape."""
    max_cycles: int | None
    max_flash_bytes: int | None
    profile: Profile
    """What `ctgen.profile` returns for the saved model's export."""
    evaluation: Evaluation
    """Of the saved model, on the test set."""
    notes: tuple[str, ...]
