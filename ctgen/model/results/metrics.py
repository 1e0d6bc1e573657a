"""Classification and detection metrics. Rates and accuracies are fractions from 0 to 1."""

from dataclasses import dataclass

MEASURES = ("accuracy", "precision", "recall", "specificity", "f1", "mcc")


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% confidence interval. None stands for 0 / 0, or too few groups for an interval."""

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Roc:
    auc: float
    false_positive_rate: list[float]
    true_positive_rate: list[float]


@dataclass(frozen=True)
class ClassMetrics:
    """One-versus-rest metrics of a class."""

    samples: int
    accuracy: Estimate
    precision: Estimate
    recall: Estimate
    specificity: Estimate
    f1: Estimate
    mcc: Estimate
    roc: Roc | None


@dataclass(frozen=True)
class Metrics:
    samples: int
    groups: int
    accuracy: Estimate
    confusion: list[list[int]]
    """One row per true class, and one column per predicted class."""
    unclassified: int
    classes: dict[str, ClassMetrics]


@dataclass(frozen=True)
class CtScores:
    """A score is None if no event or sample qualifies for it."""

    events: int
    healthy_events: int
    saturated_events: int
    accuracy: float | None
    clear_cut_accuracy: float | None
    light_recall: float | None
    heavy_recall: float | None
    false_alarm_rate: float | None
    """The fraction of healthy events with any sample flagged."""
    miss_rate: float | None
    """The fraction of events that reach the onset error and are never flagged afterward."""
    median_delay: int | None
    """In samples; a missed event counts as its full length."""
    delay_95: int | None
    residual: float | None
    """The mean over saturated events of RMS(true - compensated) / true peak."""
    uncompensated: float | None
    """The residual of the CT's own output."""


@dataclass(frozen=True)
class DgaAccuracies:
    """A prediction is correct if the label allows it. A missing prediction is incorrect."""

    samples: int
    network: float
    with_gate: float
    classical: dict[str, float]


@dataclass(frozen=True)
class CrossValidation:
    folds: int
    overall: DgaAccuracies
    by_source: dict[str, DgaAccuracies]
    calibration_error: float
    agreement_with_float: float
