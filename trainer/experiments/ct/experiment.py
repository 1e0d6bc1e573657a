"""The data, defaults and training budgets of CT experiments."""

import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import cast

from ctgen.common.errors import InputError
from ctgen.common.progress import Progress
from ctgen.model.model import Model
from ctgen.model.results.text import format_count
from ctgen.tasks.ct.events import RATED_COUNTS, SAMPLES_PER_CYCLE
from ctgen.tasks.ct.task import CtTask
from ctgen.trainer.ct.config import RECIPES, CtTrainingConfig
from ctgen.trainer.data_source import DataSource
from ctgen.trainer.experiments.comparison import ClassifierSpec, ComparisonOptions, wrap_model
from ctgen.trainer.experiments.ct.dataset import CtDataset, shorten_training
from ctgen.trainer.experiments.dataset import LoadedData
from ctgen.trainer.experiments.experiment import TRAINING_DATA_NOTE, Experiment
from ctgen.trainer.experiments.search_plan import SearchPlan
from ctgen.trainer.experiments.space import CT_SPACE
from ctgen.trainer.metadata import read_training_metadata
from ctgen.trainer.optimization.config import resolve_recipe
from ctgen.trainer.simulation.simulator import WIDE, Simulation, simulate_events

TEST_SEED_OFFSET, SEARCH_SEED_OFFSET = 1 << 40, 1 << 41
"""Added to the seed, so that no model is tested on the events that `train` or `tune` simulated for it."""
TEST_EVENTS, SEARCH_EVENTS = 4000, 8000
MIN_FOLD_STEPS = 1000

COMPARISON_STEPS, PAPER_COMPARISON_STEPS = 2000, 150
DEFAULT_WINDOWS, MIN_WINDOWS, MAX_WINDOWS = 80_000, 2000, 2_000_000
BUILTIN_BY_RECIPE = {"default": "ct", "small": "ct-small"}

TRIAL_STEPS, PAPER_TRIAL_STEPS, FINAL_STEPS = 600, 40, 8000
TRIAL_EVENTS = 3000
TRIAL_FALSE_ALARM_RATE = 0.03
"""A lower rate would set the threshold from one or two events, whose noise would then rank the trials."""


class CtExperiment(Experiment[CtTrainingConfig]):
    kind = "ct"
    comparison_folds = 4

    def __init__(self, source: DataSource, seed: int) -> None:
        super().__init__(source, seed)
        source.reject_options(("label", "leave_out", "classes"), "a DGA model")
        if source.paths:
            source.reject_options(("events", "cores", "scenario"), "simulated events")
        else:
            source.reject_options(("true", "secondary", "ratio"), "--data")

    def list_input_files(self) -> list[Path]:
        return self.source.list_event_files()

    def choose_model_name(self, output: Path) -> str:
        return output.stem

    def adapt_model(self, model: Model) -> Model:
        return model.with_rated_counts(RATED_COUNTS)

    def load_test_data(self, model: Model, fold_count: int, progress: Progress) -> LoadedData:
        return self._load_events(self._match_simulation(model), TEST_EVENTS, TEST_SEED_OFFSET, progress)

    def load_search_data(self, config: CtTrainingConfig, progress: Progress) -> LoadedData:
        simulation = self.source.plan_simulation(config.mix)
        return self._load_events(simulation, SEARCH_EVENTS, SEARCH_SEED_OFFSET, progress)

    def read_fold_config(
        self, model: Model, row_count: int, steps: int | None
    ) -> tuple[CtTrainingConfig, list[str]]:
        """By default, a fold takes as many steps per event as the model did."""
        config = read_training_metadata(model, "recipe", CtTrainingConfig)
        if steps is None and config.steps:
            event_count = max(read_training_metadata(model, "events", int), 1)
            steps = min(config.steps, max(MIN_FOLD_STEPS, math.ceil(config.steps * row_count / event_count)))
        config = config if steps is None else shorten_training(config, steps)
        note = f"Each fold trained for {config.steps:,} steps; see --steps and --events."
        return config, [note] if config.steps else []

    def prepare_comparison(
        self, recipe: str | CtTrainingConfig, options: ComparisonOptions, progress: Progress
    ) -> tuple[LoadedData, list[ClassifierSpec]]:
        # scikit-learn is slow to import, and only `compare` needs it.
        from ctgen.trainer.experiments.ct.baselines import FOREST_FRACTION, SVM_FRACTION, create_ct_specs

        config, model, steps = resolve_recipe(recipe, RECIPES), options.model, options.steps
        windows = DEFAULT_WINDOWS if options.windows is None else options.windows
        if not MIN_WINDOWS <= windows <= MAX_WINDOWS:
            raise InputError(f"--windows is {windows:,}; it must be {MIN_WINDOWS:,} to {MAX_WINDOWS:,}")
        if model and model.task.kind != self.kind:
            raise InputError(f"--model is {model.name}, which is not a CT model")
        if steps is None:
            steps = COMPARISON_STEPS if config.front_end.peak_scaled else PAPER_COMPARISON_STEPS
        config = replace(config, windows=min(config.windows, round(FOREST_FRACTION * windows)))
        config = shorten_training(config, steps)
        simulation = self._match_simulation(model) if model else self.source.plan_simulation(config.mix)
        data = self._load_events(simulation, TEST_EVENTS, TEST_SEED_OFFSET, progress)
        specs = create_ct_specs(config, simulation.samples_per_cycle, windows, self.seed)
        notes = [
            f"In each fold the autoencoders train for {steps:,} steps (--steps).",
            f"Of the same events, the network trains on up to {windows:,} windows (--windows), the forest "
            f"on {FOREST_FRACTION:.0%} as many and the SVM on {SVM_FRACTION:.1%}.",
            "A baseline's inputs are the last cycle's samples, as in the paper, except where named.",
        ]
        builtin = BUILTIN_BY_RECIPE.get(str(recipe))
        if not model and builtin and simulation.samples_per_cycle == SAMPLES_PER_CYCLE:
            model = options.load_builtin(builtin)
        if model:
            trained = self.adapt_model(model)
            is_unbiased = not self.is_training_data(trained, data.dataset)
            name = f"{trained.name}, {'as shipped' if is_unbiased else 'on its own training data'}"
            spec = ClassifierSpec(
                name, "ctgen", lambda *_: wrap_model(trained), is_trainable=False, has_margin=is_unbiased
            )
            specs.insert(0, spec)
            notes.append(
                f"{trained.name} is not retrained in the folds." if is_unbiased else TRAINING_DATA_NOTE
            )
        return replace(data, notes=tuple(notes)), specs

    def plan_search(
        self, recipe: str | CtTrainingConfig, steps: int | None, final_steps: int | None
    ) -> SearchPlan:
        config = resolve_recipe(recipe, RECIPES)
        is_recurrent = config.front_end.peak_scaled
        if steps is None:
            steps = TRIAL_STEPS if is_recurrent else PAPER_TRIAL_STEPS
        full_steps = config.steps if is_recurrent else config.training.epochs
        if final_steps is None:
            final_steps = max(steps, min(full_steps, FINAL_STEPS))
        if final_steps < steps:
            raise InputError(f"--final-steps is {final_steps:,}; it must be at least --steps ({steps:,})")
        trial_config = replace(config, false_alarms=max(config.false_alarms, TRIAL_FALSE_ALARM_RATE))
        return SearchPlan(
            config.create_task(self.source.plan_simulation(config.mix).samples_per_cycle),
            shorten_training(trial_config, steps),
            shorten_training(config, final_steps),
            config.training,
            CT_SPACE,
            fold_count=5,
            scored_fold_count=1,
            max_training_rows=TRIAL_EVENTS,
            note=f"A trial trains for as long as {steps:,} of the recipe's steps, and the winner "
            f"{final_steps:,}; the full recipe takes {full_steps:,} on {config.events:,} events. Run again "
            "with a larger --final-steps to train the winner longer.",
            budget_remedy="Raise the limits" + (", or try --recipe small" if recipe == "default" else ""),
        )

    def _match_simulation(self, model: Model) -> Simulation:
        """The mix, rate and scenario of `model`'s training events, unless the options give a scenario."""
        has_record = "simulation" in model.training
        recorded = read_training_metadata(model, "simulation", Simulation) if has_record else WIDE
        mix = "wide" if "scenario" in self.source.options else recorded.mix
        simulation = self.source.plan_simulation(mix, cast("CtTask", model.task).samples_per_cycle)
        return replace(simulation, scenario=simulation.scenario or recorded.scenario)

    def _load_events(
        self, simulation: Simulation, default_count: int, seed_offset: int, progress: Progress
    ) -> LoadedData:
        if names := [path.name for path in self.source.paths]:
            events = self.source.read_events(simulation.samples_per_cycle, progress)
            origin = names[0] if len(names) == 1 else f"{len(names):,} files"
            description = f"{format_count(len(events), 'events')} of {origin}"
            return LoadedData(CtDataset(events), description, {"data": names})
        event_count = self.source.options.get("events", default_count)
        events = simulate_events(event_count, self.seed + seed_offset, simulation, progress)
        provenance = {"data": [], "simulated": event_count, "simulation": asdict(simulation)}
        return LoadedData(CtDataset(events), format_count(event_count, "newly simulated events"), provenance)
