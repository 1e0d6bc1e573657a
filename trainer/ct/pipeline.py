"""`train ct`: splits the events, trains a detector and scores it on the test set."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ctgen.common.progress import Progress
from ctgen.model.model import quantize_model
from ctgen.model.results.training import CtTraining
from ctgen.tasks.ct.events import Events
from ctgen.trainer.ct.config import CtTrainingConfig
from ctgen.trainer.ct.scoring import score_detector, score_detector_by
from ctgen.trainer.ct.training import TrainedDetector, train_detector
from ctgen.trainer.metadata import format_scores
from ctgen.trainer.simulation.simulator import CYCLES

TEST_FRACTION, MAX_TEST_EVENTS = 0.1, 4000
RECORD_TEST_FRACTION = 0.2
RECORD_WEIGHT = 0.15
"""Windows of the user's records are repeated until they number this fraction of the other events."""
WINDOW_HOP_CYCLES = 3


def split_events(parts: list[Events], records: Events | None, seed: int) -> tuple[Events, Events]:
    """Returns the training and test sets from simulated `parts`, which it empties to free memory."""
    rng = np.random.default_rng(seed)
    if not parts:
        assert records
        return records.split_groups(RECORD_TEST_FRACTION, rng)
    pool = Events.concatenate(parts).merge_duplicate_groups()
    parts.clear()
    training_set, test_set = pool.split_groups(min(TEST_FRACTION, MAX_TEST_EVENTS / len(pool)), rng)
    if records is None:
        return training_set, test_set
    if records.group.max() > 0:
        records, test_records = records.split_groups(RECORD_TEST_FRACTION, rng)
        test_set = Events.concatenate([test_set, test_records])
    rate = pool.samples_per_cycle
    windows = records.split_windows(CYCLES * rate, WINDOW_HOP_CYCLES * rate)
    rows = np.resize(np.arange(len(windows)), max(len(windows), round(RECORD_WEIGHT * len(training_set))))
    return Events.concatenate([training_set, windows[rows]]), test_set


def train_and_test(
    training_set: Events,
    test_set: Events,
    config: CtTrainingConfig,
    seed: int,
    output: Path,
    progress: Progress,
) -> tuple[TrainedDetector, CtTraining]:
    """The returned model carries its test scores."""
    trained = train_detector(training_set, config, seed, progress, output.stem)
    results = quantize_model(trained.model).run(test_set.samples)
    outputs = results["saturation"], results["compensated"]
    matches = trained.model.run_float(test_set.samples)["saturation"] == results["saturation"]
    scores, agreement = score_detector(test_set, *outputs), float(matches[test_set.scored].mean())
    summary = format_scores(
        "events held out from training", asdict(scores) | {"agreement_with_float": agreement}
    )
    widths = config.list_widths(config.create_task(training_set.samples_per_cycle))
    by_kind = score_detector_by(test_set.kind, test_set, *outputs)
    result = CtTraining(output, widths, len(training_set), scores, by_kind, agreement, trained.history)
    return replace(trained, model=replace(trained.model, scores=summary)), result
