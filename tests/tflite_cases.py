"""Writes the directory that tflite_runtime_check.py reads: python -m tests.tflite_cases DIRECTORY"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

from ctgen.formats.tflite.builder import VARIANTS, build_tflite_file
from ctgen.formats.tflite.interpreter import load_tflite_function
from ctgen.ir.operators.dense import Dense

NETWORKS = {
    "relu_softmax": ((16, 24, 12, 3), ("relu", "relu", "linear"), True),
    "relu": ((38, 50, 34, 20), ("relu", "relu", "linear"), False),
    "linear_relu": ((4, 6, 1), ("linear", "relu"), False),
    "sigmoid": ((9, 7, 5), ("sigmoid", "linear"), False),
    "tanh_sigmoid": ((5, 11, 2), ("tanh", "sigmoid"), False),
    "scalar_tanh": ((1, 3, 1), ("relu", "tanh"), False),
    "softmax": ((6, 4), ("linear",), True),
}


def create_network(name):
    """Return seeded layers, whether a softmax follows them, and input rows."""
    sizes, activations, softmax = NETWORKS[name]
    rng = np.random.default_rng(len(sizes) + sizes[0])
    layers = [
        Dense(rng.normal(size=(outputs, inputs)) / np.sqrt(inputs), rng.normal(size=outputs) / 3, activation)
        for (inputs, outputs), activation in zip(pairwise(sizes), activations, strict=True)
    ]
    return layers, softmax, rng.uniform(-1.5, 2.5, (200, sizes[0]))


def get_reference_tolerance(name, variant):
    """Return the largest difference allowed between the numpy interpreter and the reference kernels."""
    _, activations, softmax = NETWORKS[name]
    if variant == "float":
        return 1e-5
    if variant == "int8":
        return 1 / 256 if softmax else 0
    if {"sigmoid", "tanh"} & {*activations}:
        # The runtime interpolates these functions in a table.
        return 5e-4
    return 1e-6 if softmax else 0


def write_cases(directory, single_rounding=False):
    directory.mkdir(parents=True, exist_ok=True)
    for name in NETWORKS:
        layers, softmax, calibration = create_network(name)
        # The doubled rows are outside the calibrated range, so saturation is compared too.
        inputs = np.vstack([calibration, 2 * calibration[:50]])
        for variant in VARIANTS:
            content = build_tflite_file(layers, softmax, calibration, variant)
            expected = load_tflite_function(content, single_rounding=single_rounding)(inputs)
            tolerance = get_reference_tolerance(name, variant)
            # The default kernels round differently, by a count in each layer.
            rounding_fraction = {"float": 0, "int8": 0.02, "int16x8": 0.001}[variant]
            (directory / f"{name}_{variant}.tflite").write_bytes(content)
            np.savez(
                directory / f"{name}_{variant}.npz",
                inputs=inputs,
                expected=expected,
                reference_tolerance=tolerance,
                default_tolerance=tolerance + rounding_fraction * np.ptp(expected),
            )


if __name__ == "__main__":
    write_cases(Path(sys.argv[1]))
