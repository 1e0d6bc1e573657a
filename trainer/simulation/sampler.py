"""Random simulation parameters, one value per event."""

from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Bools, Floats


@dataclass(frozen=True)
class ParameterSampler:
    """Each parameter has shape (event_count, 1), so it broadcasts against a time axis."""

    rng: np.random.Generator
    event_count: int

    def sample_uniform(self, low: float, high: float) -> Floats:
        return self.rng.uniform(low, high, (self.event_count, 1)).astype(np.float32)

    def sample_log_uniform(self, low: float, high: float) -> Floats:
        return np.exp(self.sample_uniform(np.log(low), np.log(high)))

    def sample_angle(self) -> Floats:
        return self.sample_uniform(-np.pi, np.pi)

    def sample_bernoulli(self, probability: float) -> Bools:
        return self.sample_uniform(0, 1) < probability

    def sample_choice(self, *values: float) -> Floats:
        return self.rng.choice(np.array(values, np.float32), (self.event_count, 1))

    def sample_noise(self, length: int) -> Floats:
        return self.rng.standard_normal((self.event_count, length), np.float32)
