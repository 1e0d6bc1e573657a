import numpy as np
import pytest

from ctgen.ir.activations import ACTIVATIONS
from ctgen.ir.operators.dense import Dense, run_layers
from ctgen.trainer.gradients.activations import DERIVATIVES
from ctgen.trainer.gradients.network import Dropout, TrainableNetwork
from ctgen.trainer.optimization.batches import Batch
from ctgen.trainer.optimization.config import OptimizerConfig
from ctgen.trainer.optimization.initializers import initialize_layers
from ctgen.trainer.optimization.losses import CrossEntropy, SquaredError
from ctgen.trainer.optimization.objective import LossAccumulator, Objective
from ctgen.trainer.optimization.sparsity import Sparsity


def build_network(sizes, activation, output="linear"):
    rng = np.random.default_rng(1)
    layers = initialize_layers(sizes, activation, rng, output=output)
    layers = [
        Dense(layer.weights, rng.normal(0, 0.3, layer.output_count), layer.activation) for layer in layers
    ]
    return TrainableNetwork(layers, np.float64)


def test_every_activation_has_a_derivative():
    assert DERIVATIVES.keys() == ACTIVATIONS.keys()


def compute_finite_differences(compute_loss, parameters, step=1e-6):
    derivatives = []
    for index, original in enumerate(parameters.copy()):
        parameters[index] = original + step
        above = compute_loss()
        parameters[index] = original - step
        derivatives.append((above - compute_loss()) / (2 * step))
        parameters[index] = original
    return derivatives


def check_gradients(objective, data):
    def compute_loss():
        losses = LossAccumulator()
        return objective.compute_full_gradient(data, losses)[0] + losses.loss

    expected = compute_finite_differences(compute_loss, objective.network.parameters)
    np.testing.assert_allclose(objective.compute_full_gradient(data)[1], expected, atol=1e-6)
    objective.compute_batch_gradient(data)
    np.testing.assert_allclose(objective.network.gradient, expected, atol=1e-6)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_classifier_with_hard_soft_and_coarse_targets_and_penalties(activation):
    rng = np.random.default_rng(2)
    targets = np.vstack([np.eye(3), rng.dirichlet([1, 1, 1], 4), [[1, 1, 0], [0, 1, 1]]])
    data = Batch(rng.normal(size=(9, 4)), targets)
    network = build_network([4, 5, 1, 3], activation)
    check_gradients(Objective(network, CrossEntropy(coarse=True), OptimizerConfig(l1=0.01, l2=0.1)), data)


@pytest.mark.parametrize("decoder", ["linear", "sigmoid"])
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_sparse_autoencoder_over_several_chunks(activation, decoder):
    inputs = np.random.default_rng(3).normal(size=(600, 3))
    network = build_network([3, 4, 3], activation, decoder)
    check_gradients(
        Objective(network, SquaredError(), OptimizerConfig(l2=0.001), Sparsity()), Batch(inputs, inputs)
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_dropout(activation):
    rng = np.random.default_rng(4)
    data = Batch(rng.normal(size=(6, 3)), np.eye(2)[rng.integers(2, size=6)])
    objective = Objective(build_network([3, 4, 3, 2], activation), CrossEntropy(), OptimizerConfig())

    def compute_loss():
        outputs = objective.compute_batch_gradient(data, Dropout(0.3, np.random.default_rng(5)))
        return CrossEntropy().compute_losses(outputs, data.targets.T).mean()

    expected = compute_finite_differences(compute_loss, objective.network.parameters)
    compute_loss()
    np.testing.assert_allclose(objective.network.gradient, expected, atol=1e-6)


def test_dropout_drops_its_fraction_and_preserves_the_mean():
    mask = Dropout(0.3, np.random.default_rng(0)).sample_mask(np.ones((200, 200)))
    assert (mask == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert mask.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_forward_pass_is_the_models(activation):
    network = build_network([3, 5, 2], activation)
    inputs = np.random.default_rng(6).normal(size=(7, 3))
    np.testing.assert_allclose(network.run_forward(inputs).T, run_layers(network.layers, inputs), atol=1e-12)


def test_a_coarse_label_costs_the_log_of_its_classes_total():
    outputs = np.log([[0.2], [0.3], [0.5]])
    loss = CrossEntropy(coarse=True).compute_losses(outputs, np.array([[1.0], [1.0], [0.0]]))
    assert loss == pytest.approx(-np.log(0.5))
