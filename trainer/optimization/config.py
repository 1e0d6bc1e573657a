"""Optimizer hyperparameters, and checks of training options."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from ctgen.common.errors import InputError

OptimizerName = Literal["adam", "sgdm", "rmsprop", "scg"]
Schedule = Literal["constant", "step", "cosine"]

MAX_EPOCHS = 1_000_000
_RANGES: tuple[tuple[str, Callable[[float], bool], str], ...] = (
    ("epochs step_epochs", lambda value: 1 <= value <= MAX_EPOCHS, f"1 to {MAX_EPOCHS:,}"),
    ("batch_size", lambda value: value >= 1, "1 or more"),
    ("learning_rate epsilon", lambda value: 0 < value < math.inf, "over 0"),
    ("momentum square_decay dropout", lambda value: 0 <= value < 1, "at least 0 and under 1"),
    ("l1 l2 clip patience", lambda value: 0 <= value < math.inf, "0 or more"),
    ("step_factor", lambda value: 0 < value <= 1, "over 0 and at most 1"),
)


@dataclass(frozen=True)
class OptimizerConfig:
    """Model files and search names store these field names, so they cannot change."""

    optimiser: OptimizerName = "adam"
    """Scaled conjugate gradient (scg) uses the full data set in each epoch, and sets its own step size."""
    epochs: int = 100
    batch_size: int = 256
    learning_rate: float = 0.001
    momentum: float = 0.9
    """SGD's momentum, and the decay of Adam's mean gradient."""
    square_decay: float = 0.999
    """The decay of Adam's and RMSprop's mean squared gradient."""
    epsilon: float = 1e-8
    l1: float = 0.0
    """The loss includes l1 x sum |w| + l2 / 2 x sum w^2 over the weights, excluding biases."""
    l2: float = 0.0
    dropout: float = 0.0
    clip: float = 0.0
    """The gradient's largest L2 norm, or 0 for no limit."""
    schedule: Schedule = "constant"
    step_epochs: int = 10
    step_factor: float = 0.1
    patience: int = 0
    """Stops after this many epochs without a lower validation loss, at the best weights; 0 is off."""

    def __post_init__(self) -> None:
        check_choice("optimiser", self.optimiser, get_args(OptimizerName))
        check_choice("schedule", self.schedule, get_args(Schedule))
        for names, is_valid, expected in _RANGES:
            for name in names.split():
                if not is_valid(value := getattr(self, name)):
                    raise InputError(f"{name.replace('_', ' ')} is {value}; it must be {expected}")
        if self.optimiser == "scg" and self.dropout:
            raise InputError("scaled conjugate gradient cannot use dropout; choose adam, sgdm or rmsprop")

    def get_learning_rate(self, epoch: int) -> float:
        if self.schedule == "step":
            return self.learning_rate * self.step_factor ** (epoch // self.step_epochs)
        if self.schedule == "cosine":
            return self.learning_rate * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
        return self.learning_rate


def check_choice(option: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise InputError(f"{option} {value!r} is unknown; choose from {', '.join(choices)}")


def check_seed(seed: int) -> None:
    if seed < 0:
        raise InputError(f"--seed is {seed}; it must be 0 or more")


def resolve_recipe[Config](recipe: str | Config, recipes: Mapping[str, Config]) -> Config:
    """Returns the configuration that `recipe` names in `recipes`, or `recipe` itself if it is one."""
    if not isinstance(recipe, str):
        return recipe
    check_choice("recipe", recipe, recipes)
    return recipes[recipe]
