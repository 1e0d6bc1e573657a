"""The results of `simulate`, `train ct` and `train dga`."""

from dataclasses import dataclass, field
from pathlib import Path

from ctgen.common.arrays import Floats
from ctgen.model.model import Credit
from ctgen.model.results.metrics import CrossValidation, CtScores


@dataclass(frozen=True)
class SimulationSummary:
    output: Path
    events: int
    samples_per_cycle: int
    saturated_events: int
    healthy_events: int
    kinds: dict[str, int]
    """The number of events of each kind."""
    samples: dict[str, int]
    """The number of samples of each class."""


@dataclass(frozen=True)
class History:
    """One value per epoch; a list is empty where it does not apply. Losses exclude the penalties.

    With minibatches, the training metrics are those of every sixteenth batch, before its update.
    """

    loss: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Pretraining:
    """The autoencoders' data for the training report."""

    losses: list[list[float]]
    """Per layer and epoch."""
    windows: Floats
    reconstructions: list[Floats]
    """Of `windows`: by the first autoencoder and, if there are more, by the full stack."""
    encoder_weights: Floats
    """Of the first layer."""
    peak_scaled: bool


@dataclass(frozen=True)
class CtTraining:
    output: Path
    widths: list[int]
    events: int
    scores: CtScores
    """Of the integer model, on the test set."""
    by_kind: dict[str, CtScores]
    agreement_with_float: float
    history: History


@dataclass(frozen=True)
class DgaTraining:
    output: Path
    widths: list[int]
    samples: int
    groups: int
    skipped: tuple[str, ...]
    """The location and cause of each unusable row."""
    absent_classes: tuple[str, ...]
    """The classes that no label allows, which the model therefore does not predict."""
    cross_validation: CrossValidation | None
    history: History
    credits: tuple[Credit, ...]
    notice: str
