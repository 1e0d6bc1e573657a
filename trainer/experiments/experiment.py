"""The interface through which `evaluate`, `compare` and `tune` reach everything specific to a task."""

import hashlib
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from ctgen.common.progress import Progress
from ctgen.model.model import Model
from ctgen.trainer.data_source import DataSource
from ctgen.trainer.experiments.comparison import ClassifierSpec, ComparisonOptions
from ctgen.trainer.experiments.dataset import Dataset, LoadedData
from ctgen.trainer.experiments.search_plan import SearchPlan
from ctgen.trainer.optimization.config import check_seed

TRAINING_DATA_NOTE = (
    "The model was trained on this data, or on data of this name or source, so its scores are optimistic; "
    "--folds 5 cross-validates its recipe instead."
)


class Experiment[Config](ABC):
    """The constructor validates the data options for the task, and reads no data."""

    kind: ClassVar[str]
    comparison_folds: ClassVar[int]

    def __init__(self, source: DataSource, seed: int) -> None:
        check_seed(seed)
        self.source, self.seed = source, seed

    @abstractmethod
    def list_input_files(self) -> list[Path]: ...

    @abstractmethod
    def load_test_data(self, model: Model, fold_count: int, progress: Progress) -> LoadedData: ...

    @abstractmethod
    def read_fold_config(self, model: Model, row_count: int, steps: int | None) -> tuple[Config, list[str]]:
        """The configuration, and notes on it, for retraining `model` on a fold of `row_count` rows."""

    @abstractmethod
    def prepare_comparison(
        self, recipe: str | Config, options: ComparisonOptions, progress: Progress
    ) -> tuple[LoadedData, list[ClassifierSpec]]: ...

    @abstractmethod
    def plan_search(self, recipe: str | Config, steps: int | None, final_steps: int | None) -> SearchPlan: ...

    @abstractmethod
    def load_search_data(self, config: Config, progress: Progress) -> LoadedData: ...

    def choose_model_name(self, output: Path) -> str:
        return self.kind

    def adapt_model(self, model: Model) -> Model:
        """Converts `model` to the input units of this task's data sets."""
        return model

    def is_training_data(self, model: Model, dataset: Dataset[Any, Any]) -> bool:
        """Whether `model` was trained on rows of `dataset`, or on files with the same names."""
        recorded = model.training.get("data") or []
        names = set(map(str, recorded if isinstance(recorded, list) else [recorded]))
        return any(path.name in names for path in self.source.paths) or dataset.overlaps_training_data(model)

    def compute_fingerprint(self) -> str:
        """A digest of the data options, seed and file contents, independent of the files' locations."""
        options = sorted(
            (name, str(value)) for name, value in self.source.options.items() if name != "scenario"
        )
        digest = hashlib.sha256(repr((options, self.seed)).encode())
        for path in self.list_input_files():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()
