"""Runs a search within a budget, and trains, exports and tests its winner."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Protocol, get_args

from ctgen.common.errors import CheckFailed, InputError
from ctgen.common.progress import Progress
from ctgen.ir.activations import Activation
from ctgen.model.model import Model
from ctgen.model.results.experiments import Cost, Evaluation, EventTraces, Tuning
from ctgen.model.results.text import format_count
from ctgen.trainer.experiments.dataset import LoadedData
from ctgen.trainer.experiments.evaluation import run_model, score_outputs
from ctgen.trainer.experiments.experiment import Experiment
from ctgen.trainer.experiments.search import Method, Search, get_smallest_shape, narrow_widths
from ctgen.trainer.experiments.search_plan import SearchPlan
from ctgen.trainer.experiments.space import Space, Value, find_nearest_point, override_space
from ctgen.trainer.experiments.storage import open_study
from ctgen.trainer.metadata import format_scores
from ctgen.trainer.optimization.config import OptimizerConfig, check_choice

MAX_TRIALS = 100_000
TEST_FOLD_COUNT = 5
MAX_FINALISTS = 3
SEARCH_FORMAT = "0.1.0"
"""Part of every study's name. Change it when saved trials are no longer comparable with new ones."""


class CostModel[Profile](Protocol):
    """The cost of networks on one target. The API implements it, since the trainer cannot generate code."""

    target_name: str
    max_cycles: int | None
    max_flash_bytes: int | None
    cache_key: str
    """Describes every option on which a cost depends."""

    def estimate_cost(self, hidden: tuple[int, ...], activation: Activation) -> Cost: ...

    def verify_export(self, model: Model) -> tuple[Cost, Profile]:
        """Raises CheckFailed unless an export of `model` passes its checks and fits."""


@dataclass(frozen=True)
class SearchOptions:
    method: Method
    trial_count: int
    space_overrides: Mapping[str, Value | Sequence[Value]]
    storage_url: str
    output: Path

    def __post_init__(self) -> None:
        check_choice("search method", self.method, get_args(Method))
        if not 1 <= self.trial_count <= MAX_TRIALS:
            raise InputError(f"--trials is {self.trial_count:,}; it must be 1 to {MAX_TRIALS:,}")


def tune_model[Profile](
    experiment: Experiment[Any],
    plan: SearchPlan,
    costs: CostModel[Profile],
    options: SearchOptions,
    progress: Progress,
) -> tuple[Model, Tuning[Profile], EventTraces | None]:
    seed, method, space = experiment.seed, options.method, override_space(plan.space, options.space_overrides)
    progress("sizing the search", 0, 1)
    narrowed = narrow_widths(space, costs.estimate_cost)
    if not (smallest := costs.estimate_cost(*get_smallest_shape(narrowed))).fits:
        raise CheckFailed(
            f"not even the smallest network fits: it takes {smallest.cycles:,} modelled cycles, a load of "
            f"{smallest.load:.1%}, and {smallest.flash_bytes:,} bytes of flash.\n{plan.budget_remedy}"
        )
    data = experiment.load_search_data(plan.final_config, progress)
    search_set, test_set = (data.dataset[rows] for rows in data.dataset.split_folds(TEST_FOLD_COUNT, seed)[0])
    digest = _hash_search(
        experiment.compute_fingerprint(), plan.trial_config, space, narrowed, costs.cache_key
    )
    study_name = f"ctgen-{experiment.kind}-{method}-{digest}"
    search = Search(narrowed, method, seed, plan.create_objective(search_set, seed), costs.estimate_cost)
    recipe_values = vars(plan.optimizer) | {"activation": plan.final_config.activation}
    initial_point = find_nearest_point(narrowed, plan.final_config.hidden, recipe_values)
    with open_study(options.storage_url, study_name) as study:
        result = search.run_trials(study, options.trial_count, initial_point, progress)

    failures: list[str] = []
    for winner in result.ranked[:MAX_FINALISTS]:
        try:
            model = plan.train_winner(search_set, winner, seed, progress)
            model = replace(model, name=experiment.choose_model_name(options.output))
            progress("exporting the winner", 0, 1)
            cost, profile = costs.verify_export(model)
            break
        except CheckFailed as error:
            failures.append(f"{winner.shape} was rejected: {str(error).splitlines()[0]}")
    else:
        causes = failures or [trial.failure for trial in result.trials] or ["every shape exceeded the budget"]
        raise CheckFailed(f"the search found no usable model; try more --trials, steps or data.\n{causes[0]}")

    test_data = LoadedData(test_set, format_count(len(test_set), test_set.row_noun), {})
    evaluation, traces = score_outputs(model, test_data, run_model(model, test_set))
    training = model.training | data.provenance | {"search": {"method": method, "trials": len(result.trials)}}
    tuning = Tuning(
        options.output,
        method,
        data.description,
        study_name,
        result.trials,
        result.resumed,
        result.rejected,
        result.front,
        winner,
        costs.target_name,
        cost,
        costs.max_cycles,
        costs.max_flash_bytes,
        profile,
        evaluation,
        (*data.notes, plan.note, *failures, *filter(None, [model.notice])),
    )
    return replace(model, scores=_summarize_scores(evaluation), training=training), tuning, traces


def _hash_search(fingerprint: str, config: object, space: Space, narrowed: Space, cost_key: str) -> str:
    """Saved searches are found by this digest, so the hashed text is a stored format."""
    config_text = re.sub(r"^\w+", "Recipe", repr(config)).replace(OptimizerConfig.__name__, "Settings")
    text = f"({SEARCH_FORMAT!r}, {fingerprint!r}, {config_text}, {space}, {narrowed}, {cost_key})"
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _summarize_scores(evaluation: Evaluation) -> dict[str, Any]:
    scores = asdict(evaluation.ct.integer) if evaluation.ct else {}
    scores |= {
        "accuracy": evaluation.integer.accuracy.value,
        "agreement_with_float": evaluation.agreement_with_float,
    }
    return format_scores(f"{evaluation.data} held out from the search", scores)
