"""Implements the trainer's `DataSource` with the file readers."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict

from ctgen.common.errors import InputError
from ctgen.common.files import PathLike
from ctgen.common.progress import Progress
from ctgen.formats.ct_events import ChannelPairing, is_training_set, list_event_files, read_events, to_paths
from ctgen.formats.scenario import read_scenario
from ctgen.formats.training_set import read_training_set
from ctgen.tasks.ct.events import Events
from ctgen.tasks.dga.samples import GasSamples
from ctgen.trainer.data_source import DataSource
from ctgen.trainer.simulation.simulator import Mix, Simulation, create_simulation


class DataOptions(TypedDict, total=False):
    """The data options of `evaluate`, `compare` and `tune`; `evaluate` documents them. None means absent."""

    data: PathLike | Iterable[PathLike] | None
    events: int | None
    cores: Sequence[str] | None
    scenario: PathLike | None
    true: Sequence[int | str] | None
    secondary: Sequence[int | str] | None
    ratio: str | None
    label: str | None
    leave_out: str | None
    classes: int | None


class FileSource(DataSource):
    @classmethod
    def from_options(cls, options: DataOptions) -> Self:
        if unknown := options.keys() - DataOptions.__optional_keys__:
            raise InputError(f"there is no option named {min(unknown)!r}")
        present: dict[str, Any] = {
            name: value for name, value in options.items() if value not in (None, (), [])
        }
        return cls(to_paths(present.pop("data", ())), present)

    def list_event_files(self) -> list[Path]:
        return [*list_event_files(self.paths), *to_paths(self.options.get("scenario", ()))]

    def plan_simulation(self, mix: Mix, samples_per_cycle: int | None = None) -> Simulation:
        if samples_per_cycle is None and (path := next(filter(is_training_set, self.paths), None)):
            samples_per_cycle = read_training_set(path).samples_per_cycle
        scenario = read_scenario(self.options["scenario"]) if "scenario" in self.options else None
        return create_simulation(mix, (), self.options.get("cores", ()), samples_per_cycle, scenario)

    def read_events(self, samples_per_cycle: int, progress: Progress) -> Events:
        options = self.options
        pairing = ChannelPairing(options.get("true", ()), options.get("secondary", ()), options.get("ratio"))
        return read_events(self.paths, samples_per_cycle, pairing, progress)

    def read_gas_samples(self, min_group_count: int) -> tuple[GasSamples, tuple[str, ...]]:
        from ctgen.api.gas_samples import gas_samples

        label, leave_out = self.options.get("label"), self.options.get("leave_out")
        labelled = gas_samples(
            self.paths[0], label=label, leave_out=leave_out, min_group_count=min_group_count
        )
        return labelled.samples, labelled.skipped
