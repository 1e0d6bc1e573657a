"""The network shape and hyperparameters of DGA training."""

from dataclasses import dataclass, replace
from typing import Any, get_args

from ctgen.common.errors import InputError
from ctgen.ir.activations import Activation
from ctgen.ir.limits import check_widths
from ctgen.tasks.dga.front_end import FrontEndName
from ctgen.tasks.dga.task import ClassSet, DgaTask
from ctgen.trainer.optimization.config import OptimizerConfig, check_choice
from ctgen.trainer.optimization.initializers import Initializer

MAX_SYNTHETIC = 5_000_000


@dataclass(frozen=True)
class DgaTrainingConfig:
    """Model files and search names store these field names, so they cannot change."""

    inputs: FrontEndName
    class_set: ClassSet
    hidden: tuple[int, ...]
    activation: Activation
    settings: OptimizerConfig
    initialiser: Initializer = "auto"
    synthetic: int = 0
    """The number of synthetic samples for distillation from the kernel model; 0 trains on the labels."""

    def __post_init__(self) -> None:
        check_choice("inputs", self.inputs, get_args(FrontEndName))
        check_choice("class set", self.class_set, get_args(ClassSet))
        check_choice("activation", self.activation, get_args(Activation))
        check_choice("initialiser", self.initialiser, get_args(Initializer))
        check_widths(self.widths)
        if self.synthetic and not 100 <= self.synthetic <= MAX_SYNTHETIC:
            raise InputError(f"synthetic is {self.synthetic:,}; it must be 0, or 100 to {MAX_SYNTHETIC:,}")

    @property
    def task(self) -> DgaTask:
        return DgaTask(self.inputs, self.class_set)

    @property
    def widths(self) -> list[int]:
        return [self.task.feature_count, *self.hidden, self.task.output_count]

    def apply_overrides(self, **overrides: Any) -> DgaTrainingConfig:
        """Replaces fields of this configuration or of `settings`. A value of None is ignored."""
        if unknown := overrides.keys() - vars(self).keys() - vars(self.settings).keys():
            raise InputError(f"a DGA recipe has no setting named {min(unknown)!r}")
        fields, optimizer_fields = (
            {name: value for name, value in overrides.items() if name in vars(owner) and value is not None}
            for owner in (self, self.settings)
        )
        config = replace(self, **fields)
        return replace(
            config, hidden=tuple(config.hidden), settings=replace(config.settings, **optimizer_fields)
        )


RECIPES = {
    "default": DgaTrainingConfig(
        "shares",
        "iec",
        (32, 24, 16, 12),
        "relu",
        OptimizerConfig(epochs=100, batch_size=512, learning_rate=0.01, square_decay=0.99, schedule="cosine"),
        synthetic=400_000,
    ),
    "paper": DgaTrainingConfig(
        "rogers",
        "paper",
        (100, 50),
        "tanh",
        OptimizerConfig(
            epochs=30, batch_size=64, learning_rate=0.001, momentum=0.999, square_decay=0.999, l2=1e-4
        ),
    ),
}
