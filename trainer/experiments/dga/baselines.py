"""The DGA paper's baselines, at the presets of MATLAB's Classification Learner that its Table 5 names."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ctgen.common.arrays import Floats, Ints
from ctgen.tasks.dga.classical import METHODS
from ctgen.trainer.dga.config import RECIPES, DgaTrainingConfig
from ctgen.trainer.experiments.comparison import (
    Classifier,
    ClassifierSpec,
    create_config_spec,
    measure_throughput,
)
from ctgen.trainer.experiments.dga.dataset import DgaDataset
from ctgen.trainer.experiments.sklearn_baseline import SklearnBaseline
from ctgen.trainer.optimization.config import OptimizerConfig

MAX_EXAMPLES = 5000
OPTIMIZERS = {
    "Adam": RECIPES["paper"].settings,
    "SGDM": OptimizerConfig("sgdm", 100, 64, 0.01, l2=1e-4, schedule="step", step_epochs=5, step_factor=0.2),
    "RMSprop": OptimizerConfig("rmsprop", 20, 64, 3e-4, square_decay=0.99, l2=1e-4),
}
"""The paper's Table 9."""


class KernelNaiveBayes:
    """Each input's density in each class is a Gaussian kernel estimate."""

    def fit(self, features: Floats, labels: Ints) -> Self:
        self.classes_, self._class_counts = np.unique(labels, return_counts=True)
        self._densities = [
            [_fit_density(column) for column in features[labels == label].T] for label in self.classes_
        ]
        return self

    def predict_proba(self, features: Floats) -> Floats:
        log_likelihoods = [
            sum(density.score_samples(features[:, [index]]) for index, density in enumerate(densities))
            for densities in self._densities
        ]
        probabilities: Floats = softmax(np.transpose(log_likelihoods) + np.log(self._class_counts), axis=1)
        return probabilities


def _fit_density(values: Floats) -> Any:
    silverman = 1.06 * max(float(values.std()), 0.01) * len(values) ** -0.2
    return KernelDensity(bandwidth=silverman).fit(values[:, None])


def create_dga_specs(name: str, config: DgaTrainingConfig) -> list[ClassifierSpec]:
    """Every classifier uses the front end of `config`."""
    baselines = {
        title: SklearnBaseline(partial(_build_estimator, prototype), config.task, MAX_EXAMPLES)
        for title, prototype in _list_estimators(config.task.feature_count).items()
    }
    paper_config = replace(RECIPES["paper"], inputs=config.inputs, class_set=config.class_set)
    return [
        create_config_spec(f"{name} recipe", config, has_margin=True),
        *(
            create_config_spec(f"100-50 tanh, {optimizer}", replace(paper_config, settings=settings))
            for optimizer, settings in OPTIMIZERS.items()
        ),
        *(ClassifierSpec(title, "baseline", baseline) for title, baseline in baselines.items()),
        *(
            ClassifierSpec(method.title, "baseline", partial(_wrap_classical, key), is_trainable=False)
            for key, method in METHODS.items()
        ),
    ]


def _list_estimators(input_count: int) -> dict[str, Any]:
    """A Gaussian kernel's scale is 1/4, 1 or 4 times the square root of `input_count`."""
    create_network = partial(MLPClassifier, solver="lbfgs", max_iter=1000, alpha=0)
    return {
        "fine tree": DecisionTreeClassifier(max_leaf_nodes=101),
        "medium tree": DecisionTreeClassifier(max_leaf_nodes=21),
        "coarse tree": DecisionTreeClassifier(max_leaf_nodes=5),
        "quadratic SVM": SVC(kernel="poly", degree=2, coef0=1),
        "cubic SVM": SVC(kernel="poly", degree=3, coef0=1),
        "fine Gaussian SVM": SVC(gamma=16 / input_count),
        "medium Gaussian SVM": SVC(gamma=1 / input_count),
        "coarse Gaussian SVM": SVC(gamma=1 / (16 * input_count)),
        "fine k-NN": KNeighborsClassifier(1),
        "medium k-NN": KNeighborsClassifier(10),
        "cubic k-NN": KNeighborsClassifier(10, p=3),
        "weighted k-NN": KNeighborsClassifier(10, weights=_weight_inverse_square),
        "narrow network": create_network((10,)),
        "medium network": create_network((25,)),
        "wide network": create_network((100,)),
        "bilayered network": create_network((10, 10)),
        "trilayered network": create_network((10, 10, 10)),
        "Gaussian naive Bayes": GaussianNB(),
        "kernel naive Bayes": KernelNaiveBayes(),
        "random forest": RandomForestClassifier(),
    }


def _weight_inverse_square(distances: Floats) -> Floats:
    return 1 / (distances**2 + 1e-12)


def _build_estimator(prototype: Any, seed: int, example_count: int) -> Any:
    if isinstance(prototype, KernelNaiveBayes):
        return KernelNaiveBayes()
    estimator = clone(prototype)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    return make_pipeline(StandardScaler(), estimator)


def _wrap_classical(method: str, dataset: DgaDataset, seed: int) -> Classifier:
    return Classifier(
        lambda test_set: measure_throughput(lambda: test_set.predict_classical(method), len(test_set))
    )
