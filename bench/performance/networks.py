"""The networks that speed is measured on, and the peers' recorded cycles for them."""

from dataclasses import dataclass

import numpy as np

from bench.paths import SHARED
from ctgen.api.load import load
from ctgen.common.arrays import Floats
from ctgen.ir.activations import Activation
from ctgen.ir.operators.dense import run_layers
from ctgen.model.imported import build_imported_model
from ctgen.model.model import Model
from tests.support import generate_layers

STANDARD = ("A", "B", "C")
OTHER_SHAPES: tuple[tuple[tuple[int, ...], Activation], ...] = (
    ((37, 29, 11, 3), "sigmoid"),
    ((5, 61, 43, 7), "tanh"),
    ((101, 55, 4), "relu"),
    ((13, 77), "sigmoid"),
    ((19, 83, 67, 21, 2), "relu"),
    ((3, 127, 85, 9), "tanh"),
    ((161, 23, 9), "tanh"),
    ((9, 33, 33, 33, 1), "relu"),
)

# Cycles for A, B and C by the same meter, at the fastest flags tried. No package registry has these peers.
RECORDED_CYCLES = {
    "CMSIS-NN s8, tuned": (6666, 17831, 29288),
    "CMSIS-NN s8, usual flags": (10015, 23635, 37547),
    "CMSIS-NN s16": (11963, 28167, 45966),
    "CMSIS 5.9 q15_opt": (7250, 16726, 28871),
    "TFLite Micro with CMSIS-NN": (34269, 93854, 105441),
    "CMSIS-NN s8, Cortex-M0+": (29925, 69826, 116460),
}
RECORDED_S8_ERRORS = (0.0074, 0.032, 0.0097)
RECORDED_S8_C_AT_FIVE_WAIT_STATES = 34194
# For other shapes: cycles per MAC and per neuron, within 10% of five measured shapes.
FITTED_CYCLES = {
    "CMSIS-NN s8, tuned": (2.0, 38),
    "CMSIS-NN s16": (2.5, 106),
    "CMSIS-NN s8, Cortex-M0+": (7.5, 193),
}


@dataclass(frozen=True, eq=False)
class Network:
    name: str
    model: Model
    inputs: Floats

    def get_peer_cycles(self, peer: str) -> float:
        """Recorded for a standard network, and estimated for any other."""
        if self.name in STANDARD:
            return RECORDED_CYCLES[peer][STANDARD.index(self.name)]
        cycles_per_mac, cycles_per_neuron = FITTED_CYCLES[peer]
        neuron_count = sum(layer.output_count for layer in self.model.layers)
        return cycles_per_mac * self.model.graph.mac_count + cycles_per_neuron * neuron_count

    def compute_max_error(self, outputs: Floats) -> float:
        """The largest absolute error against float of `outputs`, which are for the first rows of `inputs`."""
        return float(np.abs(outputs - run_layers(self.model.layers, self.inputs[: len(outputs)])).max())


def load_standard_network(name: str) -> Network:
    inputs = np.load(SHARED / "nets" / f"{name.lower()}_inputs.npy")
    return Network(name, load(SHARED / "nets" / f"{name.lower()}.onnx", calibration=inputs), inputs)


def generate_network(sizes: tuple[int, ...], activation: Activation) -> Network:
    rng = np.random.default_rng(sizes)
    layers = generate_layers(sizes, activation, rng, gain=3.0 if activation == "sigmoid" else 1.3)
    rows = rng.uniform(-1, 1, (64, sizes[0]))
    name = f"{'-'.join(map(str, sizes))} {activation}"
    return Network(name, build_imported_model("net", layers, rows), rows)
