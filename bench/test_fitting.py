"""Epochs of our trainer and of scikit-learn's MLPClassifier, on one network, batch size and data."""

import time

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from ctgen.trainer.optimization.batches import Batch
from ctgen.trainer.optimization.config import OptimizerConfig
from ctgen.trainer.optimization.fit import fit_layers
from ctgen.trainer.optimization.initializers import initialize_layers
from ctgen.trainer.optimization.losses import CrossEntropy

# Widths, activation, batch size, samples, epochs.
WORKLOADS = {
    "ct-256": ([50, 48, 32, 24, 4], "relu", 256, 50_000, 3),
    "ct-512": ([50, 48, 32, 24, 4], "relu", 512, 50_000, 3),
    "dga": ([20, 40, 24, 7], "relu", 256, 50_000, 3),
    "dga-paper": ([4, 100, 50, 5], "tanh", 64, 1_375, 40),
}


def measure_cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("workload", WORKLOADS)
def test_epoch_against_scikit_learn(benchmark, workload):
    sizes, activation, batch_size, sample_count, epochs = WORKLOADS[workload]
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(sample_count, sizes[0])).astype(np.float32)
    labels = (inputs @ rng.normal(size=(sizes[0], sizes[-1]))).argmax(axis=1)

    def fit_ctgen():
        data = Batch(inputs, np.eye(sizes[-1], dtype=np.float32)[labels])
        config = OptimizerConfig(epochs=epochs, batch_size=batch_size, l2=1e-4)
        fit_layers(initialize_layers(sizes, activation, rng), data, CrossEntropy(), config, rng)

    def fit_sklearn():
        options = {"batch_size": batch_size, "max_iter": epochs, "n_iter_no_change": epochs}
        MLPClassifier(sizes[1:-1], activation, **options).fit(inputs, labels)

    with threadpool_limits(1):
        ctgen_time, sklearn_time = np.min(
            [(measure_cpu_seconds(fit_ctgen), measure_cpu_seconds(fit_sklearn)) for _ in range(5)], axis=0
        )
        benchmark.pedantic(fit_ctgen, rounds=3)
    benchmark.extra_info["ratio_to_scikit_learn"] = ctgen_time / sklearn_time
    print(
        f"\n{workload}: {1e3 * ctgen_time / epochs:.1f} ms, "
        f"scikit-learn {1e3 * sklearn_time / epochs:.1f} ms, "
        f"ratio {ctgen_time / sklearn_time:.2f}"
    )
