"""The cycle budget: whether an inference fits in the sampling period."""

import math
import re
from dataclasses import dataclass
from typing import Self

from ctgen.codegen.targets import Target
from ctgen.common.errors import InputError

MARGIN = 0.30
"""Added to modelled cycles, since such models have been up to 22% below a board's count."""
DEFAULT_MAX_LOAD = 0.70
MAX_WAIT_STATES = 30
PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}
NUMBER = r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*"


@dataclass(frozen=True)
class Budget:
    clock_hz: float
    rate_hz: float | None
    """Inferences per second; None if the model has no natural rate and none was given."""
    max_load: float
    wait_states: int
    is_enforced: bool = True
    """Whether the load limit is enforced, which requires a known clock and a rate."""
    clock_known: bool = False

    def __post_init__(self) -> None:
        if not 1e4 <= self.clock_hz <= 1e10:
            raise InputError(f"--clock is {self.clock_hz:g} Hz; give 10 kHz to 10 GHz, such as 168MHz")
        if self.rate_hz is not None and not 0 < self.rate_hz <= 1e8:
            raise InputError(f"--rate is {self.rate_hz:g}; give the inferences per second, such as 3840")
        if not 0 < self.max_load <= 1:
            raise InputError(f"--max-load is {100 * self.max_load:g}%; give more than 0% and at most 100%")
        if not 0 <= self.wait_states <= MAX_WAIT_STATES:
            raise InputError(f"--wait-states is {self.wait_states}; it may be 0 to {MAX_WAIT_STATES}")

    @classmethod
    def from_target(cls, target: Target, rate_hz: float | None) -> Self:
        clock_known = target.core == target.name
        is_enforced = clock_known and rate_hz is not None
        return cls(target.clock_hz, rate_hz, DEFAULT_MAX_LOAD, target.wait_states, is_enforced, clock_known)

    def with_options(
        self,
        clock: str | float | None,
        rate: str | float | None,
        max_load: str | float | None,
        wait_states: int | None,
    ) -> Self:
        """A copy in which each argument that is not None overrides its value."""
        rate_hz = self.rate_hz if rate is None else parse_frequency(rate, "--rate")
        clock_known = self.clock_known or self.is_enforced or clock is not None
        return type(self)(
            self.clock_hz if clock is None else parse_frequency(clock, "--clock"),
            rate_hz,
            self.max_load if max_load is None else parse_fraction(max_load, "--max-load"),
            self.wait_states if wait_states is None else wait_states,
            clock_known and rate_hz is not None,
            clock_known,
        )

    @property
    def period_cycles(self) -> float:
        return self.clock_hz / self.rate_hz if self.rate_hz else math.inf

    def list_remedies(self, cycles: int, channels: int) -> list[str]:
        """Options that would each bring `cycles` within the budget."""
        load = cycles / self.period_cycles
        remedies = [f"--clock {math.ceil(load * self.clock_hz / self.max_load / 1e6)}MHz"]
        if rate := math.floor(self.clock_hz * self.max_load / cycles):
            remedies.append(f"--rate {rate}")
        if load <= 1:
            remedies.append(f"--max-load {math.ceil(100 * load)}%")
        # With fewer channels, fewer weight loads are reused, so each channel costs up to 50% more.
        if channel_count := math.floor(channels * self.max_load / (1.5 * load)):
            remedies.append(f"--channels {channel_count}")
        elif channels > 1 and 1.5 * load <= channels:
            remedies.append("--channels 1 --max-load 100%")
        return remedies


def add_margin(cycles: int) -> int:
    return math.ceil(cycles * (1 + MARGIN))


def parse_frequency(value: str | float, option: str) -> float:
    if not isinstance(value, str):
        return float(value)
    if not (match := re.fullmatch(NUMBER + r"([kmg]?)(?:hz)?\s*", value.lower())):
        raise InputError(f"{option} {value!r} is not a frequency; write it like 168MHz, 3.84kHz or 3840")
    return float(match[1]) * PREFIXES[match[2]]


def parse_fraction(value: str | float, option: str) -> float:
    """A number is a fraction of 1; a string is a percentage."""
    if not isinstance(value, str):
        return float(value)
    match = re.fullmatch(NUMBER + r"(%?)\s*", value.lower())
    if not match or (not match[2] and 0 < float(match[1]) <= 1):
        raise InputError(f"{option} {value!r} is ambiguous; write it in percent with its sign, like 70%")
    return float(match[1]) / 100
