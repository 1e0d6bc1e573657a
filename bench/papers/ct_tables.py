"""The CT paper's protocol on about as many windows, split at random as in the paper and by event."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from statistics import mean, stdev

import numpy as np

from bench.papers.printing import format_percent, print_table
from ctgen.common.progress import Progress
from ctgen.model.results.experiments import ClassifierResult
from ctgen.model.results.metrics import MEASURES
from ctgen.tasks.ct.saturation import CLASS_NAMES
from ctgen.trainer.ct.config import PAPER
from ctgen.trainer.experiments.comparison import compare_classifiers
from ctgen.trainer.experiments.ct.baselines import SVM_FRACTION, create_ct_specs
from ctgen.trainer.experiments.ct.dataset import CtDataset
from ctgen.trainer.experiments.dataset import LoadedData
from ctgen.trainer.simulation.simulator import Simulation, simulate_events

EVENTS, FOLDS, SEED = 27, 4, 0
"""27 events hold 17,307 windows; the paper has 16,863."""
SAE, UNTUNED = "autoencoder", "autoencoder, no fine-tuning"
METHODS = ("shallow network", "RBF SVM", "random forest", SAE)
COLUMNS = ("paper", "random windows", "by event")

TABLE_5 = (99.88, 99.97, 99.90, 99.92, 99.92)
TABLE_7 = ((2813, 0, 0), (0, 819, 3), (0, 0, 581))
TABLE_10 = {
    "accuracy": (100, 99.92, 99.92),
    "precision": (100, 100, 99.48),
    "recall": (100, 99.63, 100),
    "specificity": (100, 100, 99.9),
    "f1": (100, 99.81, 99.74),
    "mcc": (100, 99.77, 99.70),
}
TABLE_11 = {UNTUNED: 83.8, SAE: 99.9}
TABLE_12 = ((92.4, 92.3, 0.86), (94.8, 94.6, 0.55), (99.3, 97.8, 0.36), (100, 99.9, 0.04))
TABLE_13 = {
    "accuracy": (94.4, 97.4, 98.6, 99.95),
    "precision": (90.4, 93.0, 96.7, 99.8),
    "recall": (82.2, 91.4, 96.9, 99.9),
    "specificity": (96.1, 98.4, 98.7, 99.97),
    "f1": (82.6, 91.9, 96.8, 99.85),
    "mcc": (81.4, 90.5, 95.5, 99.8),
}
TABLE_14 = (0.9670, 0.9860, 0.9882, 0.9997)


def print_tables(jobs: int, progress: Progress) -> None:
    simulated = simulate_events(20 * EVENTS, SEED, Simulation("paper"))
    events = simulated[simulated.saturated][:EVENTS]
    rate = events.samples_per_cycle
    # An event one cycle long has one scored sample, so it is one window.
    windows = events.split_windows(rate, 1)
    windows = replace(windows, group=np.arange(len(windows)))
    all_specs = create_ct_specs(PAPER, rate, round(len(windows) / SVM_FRACTION), SEED)
    specs = [spec for spec in all_specs if spec.name in (*METHODS, UNTUNED)]
    splits = [
        {
            item.name: item
            for item in compare_classifiers(data, specs, FOLDS, SEED, jobs, progress).classifiers
        }
        for data in (LoadedData(CtDataset(rows), "", {}) for rows in (windows, events))
    ]
    _print_results(splits)


def _print_results(splits: list[dict[str, ClassifierResult]]) -> None:
    def collect_results(name: str, extract: Callable[[ClassifierResult], object]) -> list[object]:
        return [extract(split[name]) for split in splits]

    def join_values(values: Iterable[object]) -> str:
        return " / ".join(map(str, values))

    by_fold = collect_results(
        SAE,
        lambda item: [
            format_percent(item, 2) for item in (*item.fold_accuracies, mean(item.fold_accuracies))
        ],
    )
    names = [*(f"fold {fold + 1}" for fold in range(FOLDS)), "mean"]
    print_table(
        "CT Table 5: accuracy in four folds, %", ["", *COLUMNS], zip(names, TABLE_5, *by_fold, strict=True)
    )

    matrices = [
        map(join_values, rows)
        for rows in (TABLE_7, *collect_results(SAE, lambda item: item.metrics.confusion))
    ]
    title = "CT Table 7: each label's predictions (none / light / heavy)"
    print_table(title, ["label", *COLUMNS], zip(CLASS_NAMES, *matrices, strict=True))

    def list_by_class(result: ClassifierResult, measure: str) -> list[float]:
        return [getattr(item, measure).value or 0 for item in result.metrics.classes.values()]

    rows = [
        [
            item,
            join_values(TABLE_10[item]),
            *(join_values(map(format_percent, list_by_class(split[SAE], item))) for split in splits),
        ]
        for item in MEASURES
    ]
    print_table("CT Table 10: each class (none / light / heavy), %", ["", *COLUMNS], rows)

    rows = [
        [name, paper, *collect_results(name, lambda item: format_percent(1 - item.error))]
        for name, paper in TABLE_11.items()
    ]
    print_table("CT Table 11: accuracy with and without fine-tuning, %", ["", *COLUMNS], rows)

    def format_accuracies(item: ClassifierResult) -> str:
        accuracies = format_percent(item.training_accuracy), format_percent(mean(item.fold_accuracies))
        return join_values([*accuracies, format_percent(stdev(item.fold_accuracies), 2)])

    rows = [
        [name, join_values(paper), *collect_results(name, format_accuracies)]
        for name, paper in zip(METHODS, TABLE_12, strict=True)
    ]
    print_table("CT Table 12: training accuracy / test accuracy / its deviation, %", ["", *COLUMNS], rows)

    rows = [
        [
            item,
            join_values(TABLE_13[item]),
            *(
                join_values(format_percent(mean(list_by_class(split[name], item))) for name in METHODS)
                for split in splits
            ),
        ]
        for item in MEASURES
    ]
    print_table(
        "CT Table 13: means over the classes (network / SVM / forest / autoencoder), %", ["", *COLUMNS], rows
    )

    def format_auc(item: ClassifierResult) -> str:
        return f"{mean(item.roc.auc for item in item.metrics.classes.values() if item.roc):.4f}"

    rows = [
        [name, f"{paper:.4f}", *collect_results(name, format_auc)]
        for name, paper in zip(METHODS, TABLE_14, strict=True)
    ]
    print_table("CT Table 14: AUC, the mean over the classes", ["", *COLUMNS], rows)
