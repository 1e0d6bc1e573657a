"""The network shape and hyperparameters of CT training."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self, get_args

from ctgen.common.errors import InputError
from ctgen.ir.activations import Activation
from ctgen.ir.limits import check_widths
from ctgen.tasks.ct.events import SAMPLES_PER_CYCLE
from ctgen.tasks.ct.front_end import FrontEnd
from ctgen.tasks.ct.task import CtTask
from ctgen.trainer.optimization.config import OptimizerConfig, check_choice
from ctgen.trainer.optimization.sparsity import Sparsity
from ctgen.trainer.simulation.simulator import Mix


@dataclass(frozen=True)
class CtTrainingConfig:
    """A peak-scaled front end is trained by BPTT; the paper's is trained on independent windows.

    Model files and search names store these field names, so they cannot change.
    """

    front_end: FrontEnd
    """At 64 samples per cycle; `task` adapts it to other rates."""
    hidden: tuple[int, ...]
    activation: Activation
    pretraining: OptimizerConfig
    sparsity: Sparsity
    training: OptimizerConfig
    """In BPTT, a batch is one cycle of each of `batch_size` events, and `epochs` divides `steps`."""
    steps: int = 0
    """The number of BPTT updates."""
    windows: int = 20_000
    """The number of windows for pre-training, and for the paper's supervised training."""
    pretrain: bool = True
    fine_tune: bool = True
    """If false, the hidden layers keep their pre-trained weights."""
    precondition: bool = True
    """Whether BPTT uses the SOAP optimizer."""
    false_alarms: float = 0.006
    """The false-alarm rate on healthy validation events at which the evidence threshold is set."""
    mix: Mix = "wide"
    events: int = 40_000
    """The default number of simulated events."""

    def __post_init__(self) -> None:
        check_choice("activation", self.activation, get_args(Activation))
        if not self.hidden:
            raise InputError("the network needs a hidden layer")
        check_widths(self.list_widths(self.create_task(SAMPLES_PER_CYCLE)))
        if self.front_end.peak_scaled and (self.steps < 1 or self.training.optimiser == "scg"):
            raise InputError("BPTT needs --steps of 1 or more, and the optimizer adam, sgdm or rmsprop")
        if self.windows < 100 or not 0 <= self.false_alarms <= 1:
            raise InputError("a recipe needs `windows` of 100 or more, and `false_alarms` from 0 to 1")

    def create_task(self, samples_per_cycle: int) -> CtTask:
        front_end = self.front_end
        if front_end.peak_scaled:
            ages = (round(age * samples_per_cycle / SAMPLES_PER_CYCLE) for age in front_end.averages)
            return CtTask(replace(front_end, averages=tuple(ages)), samples_per_cycle)
        return CtTask(replace(front_end, taps=tuple(range(samples_per_cycle))), samples_per_cycle)

    def list_widths(self, task: CtTask) -> list[int]:
        return [task.feature_count, *self.hidden, task.output_count]

    def apply_overrides(self, **overrides: Any) -> Self:
        """Replaces `hidden`, `activation` and fields of `training`.

        A smaller batch gets more steps, so that the training time is about the same.
        """
        shape = {name: overrides.pop(name) for name in ("hidden", "activation") if name in overrides}
        training = replace(self.training, **overrides)
        steps = math.ceil(self.steps * math.sqrt(self.training.batch_size / training.batch_size))
        return replace(self, training=training, steps=steps, **shape)

    def replace_steps(self, steps: int) -> Self:
        """Sets the number of BPTT updates, or of conjugate-gradient iterations for the paper's network."""
        if self.front_end.peak_scaled:
            return replace(self, steps=steps)
        pretraining = replace(self.pretraining, epochs=min(steps, self.pretraining.epochs))
        return replace(self, training=replace(self.training, epochs=steps), pretraining=pretraining)


DEFAULT = CtTrainingConfig(
    FrontEnd(
        taps=(0, 1, 2, 3, 4, 6),
        averages=(8, 12, 16, 24, 32, 44, 56, 60, 64),
        history=True,
        current_memory=(1, 2, 2, 3, 3, 4, 5, 6),
        plain_memory=(1, 2, 3, 4, 5, 6, 7),
    ),
    hidden=(50, 34),
    activation="relu",
    pretraining=OptimizerConfig("adam", epochs=10, learning_rate=0.003, l2=0.001),
    sparsity=Sparsity(0.3, 0.5),
    training=OptimizerConfig(
        "adam", batch_size=128, learning_rate=0.008, square_decay=0.99, l2=2e-6, schedule="cosine"
    ),
    steps=60_000,
)
SMALL = replace(
    DEFAULT,
    front_end=FrontEnd(
        taps=(0, 1, 2, 4), averages=(6, 14, 30, 60), current_memory=(2, 3, 5), plain_memory=(2, 4, 6)
    ),
    hidden=(24, 14),
)
PAPER = CtTrainingConfig(
    FrontEnd(taps=tuple(range(SAMPLES_PER_CYCLE)), peak_scaled=False),
    hidden=(100, 50),
    activation="sigmoid",
    pretraining=OptimizerConfig("scg", epochs=400, l2=0.001),
    sparsity=Sparsity(0.10, 4.0),
    training=OptimizerConfig("scg", epochs=1000),
    windows=40_000,
    mix="paper",
    events=4_000,
)
RECIPES = {"default": DEFAULT, "small": SMALL, "paper": PAPER}
