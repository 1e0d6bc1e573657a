"""The options that select training or test data. The API supplies the file readers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctgen.common.errors import InputError
from ctgen.common.progress import Progress
from ctgen.tasks.ct.events import Events
from ctgen.tasks.dga.samples import GasSamples
from ctgen.trainer.simulation.simulator import Mix, Simulation


@dataclass(frozen=True)
class DataSource(ABC):
    paths: list[Path]
    options: Mapping[str, Any]
    """The data options that were given, by keyword, except `data` itself."""

    def reject_options(self, names: Sequence[str], scope: str) -> None:
        if name := next(filter(self.options.__contains__, names), None):
            raise InputError(f"--{name.replace('cores', 'core').replace('_', '-')} applies only to {scope}")

    @abstractmethod
    def list_event_files(self) -> list[Path]:
        """Every file that `read_events` and `plan_simulation` read."""

    @abstractmethod
    def plan_simulation(self, mix: Mix, samples_per_cycle: int | None = None) -> Simulation:
        """`samples_per_cycle` defaults to that of the first training set in `paths`, if there is one."""

    @abstractmethod
    def read_events(self, samples_per_cycle: int, progress: Progress) -> Events: ...

    @abstractmethod
    def read_gas_samples(self, min_group_count: int) -> tuple[GasSamples, tuple[str, ...]]:
        """Returns the labelled samples, and the location and cause of each skipped row."""
