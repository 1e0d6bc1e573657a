"""The CT paper's baselines and ablations."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

from scipy.stats import loguniform, randint
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ctgen.model.results.experiments import Family
from ctgen.tasks.ct.task import CtTask
from ctgen.trainer.ct import third_difference
from ctgen.trainer.ct.config import PAPER, CtTrainingConfig
from ctgen.trainer.experiments.comparison import (
    Classifier,
    ClassifierSpec,
    create_config_spec,
    measure_throughput,
)
from ctgen.trainer.experiments.ct.dataset import CtDataset
from ctgen.trainer.experiments.metrics import Predictions
from ctgen.trainer.experiments.sklearn_baseline import SklearnBaseline

NETWORK_SEARCH = {"units": randint(16, 129), "rate": loguniform(1e-3, 2e-2), "l2": loguniform(1e-6, 1e-2)}
NETWORK_CANDIDATES = 5
NETWORK_WINDOW_BUDGET = 1_600_000
MIN_EPOCHS, MAX_EPOCHS = 20, 200
SVM_GRID = {"penalty": (10, 300), "gamma": (0.3, 1, 3)}
TREE_COUNT = 50
# For speed, the forest and the SVM train on these fractions of the network's windows.
FOREST_FRACTION, SVM_FRACTION = 0.2, 0.125
THIRD_DIFFERENCE_EVENTS = 400


def create_ct_specs(
    config: CtTrainingConfig, samples_per_cycle: int, windows: int, seed: int
) -> list[ClassifierSpec]:
    specs = [
        create_config_spec("autoencoder", config, has_margin=True),
        create_config_spec("autoencoder, no pre-training", replace(config, pretrain=False)),
        create_config_spec("autoencoder, no fine-tuning", replace(config, fine_tune=False)),
        *_create_baseline_specs(PAPER.create_task(samples_per_cycle), "baseline", "", windows, seed),
        ClassifierSpec("third difference", "baseline", _fit_third_difference),
    ]
    if (task := config.create_task(samples_per_cycle)).compensates:
        specs += _create_baseline_specs(
            task, "baseline with ctgen's front end", ", ctgen's front end", windows, seed
        )
    return specs


def _create_baseline_specs(
    task: CtTask, family: Family, suffix: str, windows: int, seed: int
) -> list[ClassifierSpec]:
    """As in the paper, the network is tuned by random search and the one-against-all SVM on a grid."""
    candidates = list(ParameterSampler(NETWORK_SEARCH, NETWORK_CANDIDATES, random_state=seed % 2**32))
    build_network = partial(_build_network, task.compensates)
    build_svm = partial(_build_svm, task.front_end.extracted_count)
    baselines = {
        "shallow network": SklearnBaseline(build_network, task, windows, candidates),
        "RBF SVM": SklearnBaseline(build_svm, task, round(SVM_FRACTION * windows), ParameterGrid(SVM_GRID)),
        "random forest": SklearnBaseline(_build_forest, task, round(FOREST_FRACTION * windows)),
    }
    return [ClassifierSpec(name + suffix, family, baseline) for name, baseline in baselines.items()]


def _build_network(whiten: bool, seed: int, example_count: int, units: int, rate: float, l2: float) -> Any:
    epochs = min(max(NETWORK_WINDOW_BUDGET // example_count, MIN_EPOCHS), MAX_EPOCHS)
    network = MLPClassifier((units,), alpha=l2, learning_rate_init=rate, max_iter=epochs, random_state=seed)
    return make_pipeline(StandardScaler(), PCA(whiten=True) if whiten else None, network)


def _build_svm(input_count: int, seed: int, example_count: int, penalty: float, gamma: float) -> Any:
    return make_pipeline(StandardScaler(), OneVsRestClassifier(SVC(C=penalty, gamma=gamma / input_count)))


def _build_forest(seed: int, example_count: int) -> Any:
    return RandomForestClassifier(TREE_COUNT, random_state=seed)


def _fit_third_difference(dataset: CtDataset, seed: int) -> Classifier:
    tuned = third_difference.tune_parameters(dataset.events[:THIRD_DIFFERENCE_EVENTS])

    def predict_classes(test_set: CtDataset) -> tuple[Predictions, float]:
        events = test_set.events
        classes, speed = measure_throughput(
            lambda: tuned.classify_samples(events.samples, events.samples_per_cycle), test_set.raw.size
        )
        return test_set.attach_labels(classes[events.scored]), speed

    description = ", ".join(f"{name} {value:g}" for name, value in asdict(tuned).items())
    return Classifier(predict_classes, hyperparameters=description)
