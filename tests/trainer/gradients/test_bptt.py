from dataclasses import replace

import numpy as np
import pytest

from ctgen.common.progress import ignore_progress
from ctgen.ir.operators.dense import Dense
from ctgen.tasks.ct.front_end import FrontEnd
from ctgen.trainer.ct.config import SMALL
from ctgen.trainer.ct.loss import TARGET_COLUMN_COUNT, DetectorLoss
from ctgen.trainer.ct.sequences import SequenceSet
from ctgen.trainer.ct.training import convert_to_task_units
from ctgen.trainer.gradients.bptt import UnrolledNetwork
from ctgen.trainer.gradients.network import TrainableNetwork
from ctgen.trainer.optimization.initializers import initialize_layers


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh", "linear"])
def test_the_gradient_through_time_matches_finite_differences(activation):
    rng, loss = np.random.default_rng(0), DetectorLoss()
    front_end = FrontEnd((0, 1), current_memory=(0, 2), plain_memory=(1,))
    network = TrainableNetwork(initialize_layers([9, 5, 4, 8], activation, rng), np.float64)
    network.parameters += rng.normal(0, 0.2, len(network.parameters))
    unrolled = UnrolledNetwork(network, front_end, length=6, batch_size=3)
    unrolled.features[:] = rng.normal(size=unrolled.features.shape)
    unrolled.gain_ratios[:] = rng.choice([1, -1, 0.5, 3], unrolled.gain_ratios.shape)
    start, targets = rng.normal(0, 2, (3, 3)), rng.random((TARGET_COLUMN_COUNT, 6, 3))
    targets[:3] /= targets[:3].sum(axis=0)

    def compute_outputs():
        unrolled.memory[:] = start
        return unrolled.run_forward().swapaxes(0, 1)

    def compute_perturbed_loss(index, change):
        network.parameters[index] += change
        total = loss.compute_losses(compute_outputs(), targets).sum()
        network.parameters[index] -= change
        return total

    loss.compute_gradient(compute_outputs(), targets, unrolled.output_gradient.swapaxes(0, 1))
    unrolled.run_backward()
    numeric = [
        (compute_perturbed_loss(index, 1e-6) - compute_perturbed_loss(index, -1e-6)) / 2e-6
        for index in range(len(network.parameters))
    ]
    assert network.gradient == pytest.approx(numeric, abs=1e-5)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_the_forward_pass_agrees_with_the_models_float_run(events, activation):
    task, rng = SMALL.create_task(64), np.random.default_rng(0)
    # The detector also clears its memory when the current is interrupted; training does not.
    events = events[:40][task.extract_features(events.samples[:40]).energized[32:].all(axis=0)]
    layers = initialize_layers(SMALL.list_widths(task), activation, rng)
    layers = [replace(layer, weights=0.8 * layer.weights) for layer in layers]
    identity = np.eye(task.front_end.extracted_count, dtype=np.float32)
    converted = convert_to_task_units(layers, Dense(identity, 0 * identity[0], "linear"), task)
    ((_, _, outputs),) = task.iterate_outputs(events.samples, task.build_graph(converted))
    expected = outputs[task.filling_samples : -1, :, :3].swapaxes(1, 2) * task.output_scale

    sequences = SequenceSet(events, task, ignore_progress)
    unrolled = UnrolledNetwork(TrainableNetwork(layers), task.front_end, 64, len(events))

    def measure_error(*, with_memory):
        logits = []
        for cycle in range(10):
            rows = sequences.starts + cycle
            unrolled.features[:] = sequences.features[rows].transpose(1, 2, 0) * task.feature_scale
            unrolled.gain_ratios[:] = sequences.targets[rows, -1].T
            unrolled.memory *= with_memory
            logits.append(unrolled.run_forward()[:, :3].copy())
        return np.abs(np.concatenate(logits) - expected).max()

    # The model rounds its outputs and its memory to integers.
    assert measure_error(with_memory=True) < 0.02 < 0.1 < measure_error(with_memory=False)
