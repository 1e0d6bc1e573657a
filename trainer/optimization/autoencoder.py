"""Pre-training of a stack of sparse autoencoders, one layer at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Floats
from ctgen.common.progress import Progress, ignore_progress
from ctgen.ir.activations import Activation
from ctgen.ir.operators.dense import Dense, run_layers
from ctgen.model.results.training import History
from ctgen.trainer.optimization.batches import Batch
from ctgen.trainer.optimization.config import OptimizerConfig
from ctgen.trainer.optimization.fit import fit_layers
from ctgen.trainer.optimization.initializers import initialize_layers
from ctgen.trainer.optimization.losses import SquaredError
from ctgen.trainer.optimization.sparsity import Sparsity


@dataclass(frozen=True)
class Autoencoder:
    encoder: Dense
    decoder: Dense
    history: History


def pretrain_autoencoders(
    inputs: Floats,
    hidden: Sequence[int],
    activation: Activation,
    config: OptimizerConfig,
    sparsity: Sparsity,
    rng: np.random.Generator,
    progress: Progress = ignore_progress,
) -> tuple[Autoencoder, ...]:
    """Trains one autoencoder per width in `hidden`, each on the codes of the previous one.

    A decoder is sigmoid if it reconstructs a sigmoid layer's codes, and otherwise linear.
    """
    stack: list[Autoencoder] = []
    for number, width in enumerate(hidden, 1):
        if stack:
            inputs = stack[-1].encoder.run(inputs)
        inputs = np.ascontiguousarray(inputs, np.float32)
        output: Activation = "sigmoid" if stack and activation == "sigmoid" else "linear"
        layers = initialize_layers([inputs.shape[1], width, inputs.shape[1]], activation, rng, output=output)
        data, stage = Batch(inputs, inputs), f"pre-training layer {number}"
        result = fit_layers(layers, data, SquaredError(), config, rng, None, progress, stage, sparsity)
        encoder, decoder = result.layers
        stack.append(Autoencoder(encoder, decoder, result.history))
    return tuple(stack)


def reconstruct_inputs(stack: Sequence[Autoencoder], inputs: Floats) -> Floats:
    codes = run_layers((autoencoder.encoder for autoencoder in stack), inputs)
    return run_layers((autoencoder.decoder for autoencoder in reversed(stack)), codes)
