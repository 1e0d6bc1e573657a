import numpy as np
import pytest

from ctgen import CheckFailed, InputError
from ctgen.ir.operators.dense import run_layers
from ctgen.trainer.optimization.autoencoder import pretrain_autoencoders, reconstruct_inputs
from ctgen.trainer.optimization.batches import Batch, shuffle_batches
from ctgen.trainer.optimization.config import OptimizerConfig
from ctgen.trainer.optimization.fit import fit_layers
from ctgen.trainer.optimization.initializers import initialize_layers
from ctgen.trainer.optimization.losses import CrossEntropy, SquaredError
from ctgen.trainer.optimization.optimizers import Optimizer
from ctgen.trainer.optimization.scaling import fit_standardizer, fit_whitener, fold_scaling
from ctgen.trainer.optimization.sparsity import Sparsity


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sample_quadrants(rng, sample_count):
    inputs = rng.uniform(-1, 1, (sample_count, 2))
    return Batch(inputs, np.eye(2)[(inputs.prod(axis=1) > 0).astype(int)])


@pytest.mark.parametrize(
    ("optimizer", "rate"), [("adam", 0.02), ("sgdm", 0.1), ("rmsprop", 0.005), ("scg", 1)]
)
def test_each_optimizer_learns_exclusive_or(rng, optimizer, rate):
    config = OptimizerConfig(optimizer, epochs=60, batch_size=50, learning_rate=rate)
    layers = initialize_layers([2, 12, 2], "tanh", rng)
    result = fit_layers(
        layers, sample_quadrants(rng, 600), CrossEntropy(), config, rng, validation=sample_quadrants(rng, 300)
    )
    assert result.history.validation_accuracy[-1] > 0.93
    assert len(result.history.loss) == len(result.history.accuracy) == 60


@pytest.mark.parametrize("name", ["adam", "sgdm", "rmsprop"])
def test_updates_follow_the_textbook_formulas(rng, name):
    parameters, expected = np.ones(5), np.ones(5)
    optimizer = Optimizer(
        parameters, OptimizerConfig(name, momentum=0.8, square_decay=0.9, epsilon=0.01, clip=2)
    )
    mean = square = velocity = 0
    for step in range(1, 80):
        gradient = rng.normal(size=5)
        optimizer.update_parameters(gradient.copy(), 0.1)
        gradient *= min(1, 2 / np.linalg.norm(gradient))
        mean, square = 0.8 * mean + 0.2 * gradient, 0.9 * square + 0.1 * gradient**2
        velocity = 0.8 * velocity + 0.1 * gradient
        expected -= {
            "adam": 0.1 * mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.9**step)) + 0.01),
            "sgdm": velocity,
            "rmsprop": 0.1 * gradient / (np.sqrt(square) + 0.01),
        }[name]
    np.testing.assert_allclose(parameters, expected)


def test_schedules():
    step = OptimizerConfig(learning_rate=1, schedule="step", step_epochs=5, step_factor=0.5)
    assert [step.get_learning_rate(epoch) for epoch in (0, 4, 5, 10)] == [1, 1, 0.5, 0.25]
    cosine = OptimizerConfig(learning_rate=1, schedule="cosine", epochs=100)
    assert [cosine.get_learning_rate(epoch) for epoch in (0, 50, 99)] == pytest.approx([1, 0.5, 0], abs=1e-3)


def test_early_stopping_returns_the_best_epoch(rng):
    noise, validation_set = (
        Batch(rng.normal(size=(40, 8)), np.eye(2)[rng.integers(2, size=40)]) for _ in range(2)
    )
    config = OptimizerConfig(epochs=500, learning_rate=0.01, patience=5)
    result = fit_layers(
        initialize_layers([8, 30, 2], "relu", rng),
        noise,
        CrossEntropy(),
        config,
        rng,
        validation=validation_set,
    )
    losses = result.history.validation_loss
    assert len(losses) == np.argmin(losses) + 6
    restored_loss = (
        CrossEntropy()
        .compute_losses(run_layers(result.layers, validation_set.inputs).T, validation_set.targets.T)
        .mean()
    )
    assert restored_loss == pytest.approx(min(losses), rel=1e-4)


def test_an_epoch_yields_each_sample_once_with_its_target(rng):
    numbers = np.arange(100.0)
    batches = list(shuffle_batches(Batch(numbers[:, None], numbers[:, None]), 3, rng))
    inputs, targets = (np.concatenate(part).ravel() for part in zip(*batches, strict=True))
    assert sorted(inputs) == list(numbers) != list(inputs)
    assert list(inputs) == list(targets)


def test_divergence_is_named(rng):
    layers, config = initialize_layers([2, 8, 2], "linear", rng), OptimizerConfig("sgdm", learning_rate=1e6)
    with pytest.raises(CheckFailed, match="diverged"):
        fit_layers(layers, sample_quadrants(rng, 50), SquaredError(), config, rng)


@pytest.mark.parametrize(
    "bad",
    [{"epochs": 0}, {"dropout": 1}, {"learning_rate": float("nan")}, {"optimiser": "newton"}, {"l2": -1}],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad)).replace("_", " ")):
        OptimizerConfig(**bad)


@pytest.mark.parametrize(("initializer", "variance"), [("he", 2 / 300), ("xavier", 2 / 400)])
def test_initial_variance(rng, initializer, variance):
    (layer,) = initialize_layers([300, 100], "tanh", rng, initializer=initializer)
    assert layer.weights.var() == pytest.approx(variance, rel=0.05)


@pytest.mark.parametrize("fit_scaling", [fit_standardizer, fit_whitener])
def test_scaling_folds_into_the_first_layer(rng, fit_scaling):
    inputs = np.column_stack([rng.normal(size=(500, 2)) @ [[3, 1], [0, 2]] + 5, np.ones(500)])
    scaling, layers = fit_scaling(inputs), initialize_layers([3, 4, 2], "tanh", rng)
    scaled = scaling.run(inputs)
    np.testing.assert_allclose([scaled.mean(axis=0), scaled.std(axis=0)], [[0, 0, 0], [1, 1, 0]], atol=0.01)
    assert (abs(np.corrcoef(scaled.T[:2])[0, 1]) < 0.01) == (fit_scaling is fit_whitener)
    np.testing.assert_allclose(
        run_layers(fold_scaling(scaling, layers), inputs), run_layers(layers, scaled), atol=1e-4
    )


@pytest.mark.parametrize(
    ("activation", "config", "decoders"),
    [
        ("sigmoid", OptimizerConfig("scg", epochs=200, l2=1e-5), ["linear", "sigmoid"]),
        ("relu", OptimizerConfig(epochs=60, batch_size=64, learning_rate=0.01), ["linear", "linear"]),
    ],
)
def test_pretraining_gives_sparse_codes_that_rebuild_the_input(rng, activation, config, decoders):
    inputs = np.sin(np.linspace(0, 6, 16) + rng.uniform(0, 7, (400, 1)))
    stack = pretrain_autoencoders(inputs, [12, 8], activation, config, Sparsity(), rng)
    assert [item.decoder.activation for item in stack] == decoders
    assert stack[0].encoder.run(inputs).mean() == pytest.approx(0.1, abs=0.03)
    assert np.square(reconstruct_inputs(stack, inputs) - inputs).mean() < 0.1 * inputs.var()
