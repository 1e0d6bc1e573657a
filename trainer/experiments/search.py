"""Grid, random and Bayesian search for the most accurate network that fits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import optuna
from optuna.samplers import BaseSampler, GridSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from ctgen.common.errors import CheckFailed
from ctgen.common.progress import Progress, ignore_progress
from ctgen.ir.activations import Activation
from ctgen.model.results.experiments import Candidate, Cost, Trial
from ctgen.trainer.experiments.space import (
    INTEGER_PARAMETERS,
    LINEAR_PARAMETERS,
    MIN_WIDTH,
    SHAPE_PARAMETERS,
    Range,
    Space,
    Value,
    build_grid,
    compute_hidden_widths,
)

Method = Literal["bayesian", "random", "grid"]
RANDOM_STARTUP_TRIALS = 8
MAX_REJECTIONS_PER_TRIAL = 15
CostFunction = Callable[[tuple[int, ...], Activation], Cost]


@dataclass(frozen=True)
class SearchResult:
    trials: list[Trial]
    """The completed trials of all workers, in order."""
    rejected: int
    """The number of shapes that exceeded the budget, and were not trained."""
    resumed: int
    """The number of trials that the storage held at the start."""

    @property
    def ranked(self) -> list[Trial]:
        """In ascending order of error, and then of cycles."""
        scored = (trial for trial in self.trials if trial.error is not None)
        return sorted(scored, key=lambda trial: (trial.error, trial.cost.cycles))

    @property
    def front(self) -> list[Trial]:
        """The Pareto front of error and cycles, in ascending order of cycles."""
        front: list[Trial] = []
        min_cycles = np.inf
        for trial in self.ranked:
            if trial.cost.cycles < min_cycles:
                front, min_cycles = [trial, *front], trial.cost.cycles
        return front


@dataclass(frozen=True)
class Search:
    space: Space
    method: Method
    seed: int
    compute_error: Callable[[Candidate], float]
    compute_cost: CostFunction

    def run_trials(
        self,
        study: optuna.Study,
        trials: int,
        initial_point: Mapping[str, Value] | None,
        progress: Progress = ignore_progress,
    ) -> SearchResult:
        """Runs until `study` holds `trials` completed trials, including those of other workers.

        A trial whose process was killed never completes, so it is not counted.
        """
        resumed = len(_get_completed_trials(study))
        if initial_point and self.method != "grid":
            study.enqueue_trial(dict(initial_point), skip_if_exists=True)
        study.sampler = sampler = self._create_sampler(0)
        while (completed_count := len(_get_completed_trials(study))) < trials:
            progress("searching", completed_count, trials)
            exhausted = isinstance(sampler, GridSampler) and sampler.is_exhausted(study)
            if exhausted or _count_rejected(study) >= MAX_REJECTIONS_PER_TRIAL * trials:
                break
            study.optimize(self._evaluate_trial, n_trials=1)
        progress("searching", trials, trials)
        return SearchResult(
            [_convert_trial(trial) for trial in _get_completed_trials(study)], _count_rejected(study), resumed
        )

    def _create_sampler(self, number: int) -> BaseSampler:
        """Seeded by the trial `number`, so that a resumed search or another worker repeats no point."""
        seed = int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0])
        if self.method == "grid":
            return GridSampler(build_grid(self.space), seed)
        if self.method == "random":
            return RandomSampler(seed)
        return TPESampler(n_startup_trials=RANDOM_STARTUP_TRIALS, seed=seed)

    def _evaluate_trial(self, trial: optuna.Trial) -> float:
        if self.method != "grid":
            trial.study.sampler = self._create_sampler(trial.number)
        candidate = _build_candidate({name: self._suggest_value(trial, name) for name in self.space})
        cost = self.compute_cost(candidate.hidden, candidate.activation)
        if not cost.fits:
            raise optuna.TrialPruned
        trial.set_user_attr("cost", vars(cost))
        try:
            return self.compute_error(candidate)
        except CheckFailed as error:
            trial.set_user_attr("failure", str(error))
            return 1.0

    def _suggest_value(self, trial: optuna.Trial, name: str) -> Any:
        dimension = self.space[name]
        if not isinstance(dimension, Range):
            return trial.suggest_categorical(name, dimension)
        is_logarithmic = name not in LINEAR_PARAMETERS
        if name in INTEGER_PARAMETERS:
            return trial.suggest_int(name, int(dimension.low), int(dimension.high), log=is_logarithmic)
        return trial.suggest_float(name, dimension.low, dimension.high, log=is_logarithmic)


def get_smallest_shape(space: Space) -> tuple[tuple[int, ...], Activation]:
    point: dict[str, Any] = {name: min(values) for name, values in build_grid(space).items()}
    return compute_hidden_widths(point), point["activation"]


def narrow_widths(space: Space, compute_cost: CostFunction) -> Space:
    """Excludes widths at which the shallowest network exceeds the budget; adds smaller ones if needed."""
    widths = space["width"]
    if not isinstance(widths, Range):
        return space
    feasible_width, infeasible_width = MIN_WIDTH, int(widths.high) + 1
    width = infeasible_width - 1
    while infeasible_width - feasible_width > max(2, feasible_width // 8):
        if compute_cost(*get_smallest_shape(space | {"width": (width,)})).fits:
            feasible_width = width
        else:
            infeasible_width = width
        width = round((feasible_width * infeasible_width) ** 0.5)
    min_width = min(widths.low, max(MIN_WIDTH, infeasible_width // 3))
    return space | {"width": Range(min_width, infeasible_width - 1)}


def _build_candidate(point: Mapping[str, Any]) -> Candidate:
    settings = {name: value for name, value in point.items() if name not in SHAPE_PARAMETERS}
    return Candidate(compute_hidden_widths(point), point["activation"], settings)


def _get_completed_trials(study: optuna.Study) -> Sequence[FrozenTrial]:
    return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])


def _count_rejected(study: optuna.Study) -> int:
    return len(study.get_trials(deepcopy=False, states=[TrialState.PRUNED]))


def _convert_trial(trial: FrozenTrial) -> Trial:
    failure = trial.user_attrs.get("failure", "")
    return Trial(
        **vars(_build_candidate(trial.params)),
        number=trial.number,
        error=None if failure else trial.value,
        failure=failure,
        cost=Cost(**trial.user_attrs["cost"]),
    )
