"""The data, defaults and training budgets of DGA experiments."""

from dataclasses import replace
from pathlib import Path
from typing import cast

from ctgen.common.errors import InputError
from ctgen.common.progress import Progress
from ctgen.model.model import Model
from ctgen.model.results.text import format_count
from ctgen.tasks.dga.faults import CLASSES, PAPER_CLASSES
from ctgen.trainer.data_source import DataSource
from ctgen.trainer.dga.config import RECIPES, DgaTrainingConfig
from ctgen.trainer.dga.pipeline import describe_provenance
from ctgen.trainer.dga.training import MIN_GROUPS, check_trainable
from ctgen.trainer.experiments.comparison import ClassifierSpec, ComparisonOptions
from ctgen.trainer.experiments.dataset import LoadedData
from ctgen.trainer.experiments.dga.dataset import DgaDataset, select_class_names
from ctgen.trainer.experiments.experiment import Experiment
from ctgen.trainer.experiments.search_plan import SearchPlan
from ctgen.trainer.experiments.space import DGA_SPACE
from ctgen.trainer.metadata import read_training_metadata
from ctgen.trainer.optimization.config import resolve_recipe

TRIAL_SYNTHETIC, TRIAL_EPOCHS = 30_000, 16


class DgaExperiment(Experiment[DgaTrainingConfig]):
    kind = "dga"
    comparison_folds = 5

    def __init__(self, source: DataSource, seed: int) -> None:
        super().__init__(source, seed)
        source.reject_options(("events", "cores", "scenario", "true", "secondary", "ratio"), "a CT model")
        if len(source.paths) != 1:
            raise InputError("gases cannot be simulated; give one table of labelled samples with --data")

    def list_input_files(self) -> list[Path]:
        return self.source.paths

    def load_test_data(self, model: Model, fold_count: int, progress: Progress) -> LoadedData:
        return self._load_samples(model.task.class_names, MIN_GROUPS if fold_count else 1)

    def load_search_data(self, config: DgaTrainingConfig, progress: Progress) -> LoadedData:
        return self._load_samples(config.task.class_names)

    def read_fold_config(
        self, model: Model, row_count: int, steps: int | None
    ) -> tuple[DgaTrainingConfig, list[str]]:
        if steps is not None:
            raise InputError("--steps applies only to a CT model")
        return read_training_metadata(model, "recipe", DgaTrainingConfig), []

    def prepare_comparison(
        self, recipe: str | DgaTrainingConfig, options: ComparisonOptions, progress: Progress
    ) -> tuple[LoadedData, list[ClassifierSpec]]:
        # scikit-learn is slow to import, and only `compare` needs it.
        from ctgen.trainer.experiments.dga.baselines import create_dga_specs

        if (options.model, options.steps, options.windows) != (None, None, None):
            raise InputError("--model, --steps and --windows apply only to `compare ct`")
        config = resolve_recipe(recipe, RECIPES)
        data = self._load_samples(config.task.class_names)
        for training_rows, _ in data.dataset.split_folds(options.fold_count, self.seed):
            check_trainable(cast("DgaDataset", data.dataset).samples[training_rows], config, self.seed)
        note = f"All trained classifiers get the same {config.task.feature_count} inputs, with no gas gate."
        specs = create_dga_specs(recipe if isinstance(recipe, str) else "given", config)
        return replace(data, notes=(*data.notes, note)), specs

    def plan_search(
        self, recipe: str | DgaTrainingConfig, steps: int | None, final_steps: int | None
    ) -> SearchPlan:
        if (steps, final_steps) != (None, None):
            raise InputError("--steps and --final-steps apply only to `tune ct`")
        trial_config = config = resolve_recipe(recipe, RECIPES)
        note = f"A trial's error is the mean of {SearchPlan.scored_fold_count} grouped folds."
        if config.synthetic > TRIAL_SYNTHETIC:
            trial_config = config.apply_overrides(
                synthetic=TRIAL_SYNTHETIC, epochs=min(TRIAL_EPOCHS, config.settings.epochs)
            )
            note += f" It uses {TRIAL_SYNTHETIC:,} synthetic samples, the winner {config.synthetic:,}."
        return SearchPlan(config.task, trial_config, config, config.settings, DGA_SPACE, note)

    def _load_samples(self, model_classes: tuple[str, ...], min_group_count: int = MIN_GROUPS) -> LoadedData:
        options, name = self.source.options, self.source.paths[0].name
        choices = {
            len(names): names for names in (PAPER_CLASSES, CLASSES) if len(names) <= len(model_classes)
        }
        if "classes" in options and options["classes"] not in choices:
            raise InputError(
                f"--classes is {options['classes']}; this model allows {' or '.join(map(str, choices))}"
            )
        samples, skipped = self.source.read_gas_samples(min_group_count)
        requested_classes = choices.get(options.get("classes", 0))
        class_names = requested_classes or select_class_names(samples.labels, model_classes)
        notes = [f"Rows skipped: {len(skipped):,}, such as {skipped[0]}"] if skipped else []
        if class_names != model_classes:
            notes.append("Scored in five classes: F1 = N, F2 = PD + D1, F3 = D2, F4 = T1 + T2, F5 = T3.")
        provenance = describe_provenance(samples, name, options.get("leave_out"))
        description = f"{format_count(len(samples), 'samples')} of {name}"
        return LoadedData(DgaDataset(samples, class_names), description, provenance, tuple(notes))
