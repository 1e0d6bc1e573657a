"""CT cores, and the secondary circuit around them.

All values are per unit: current of the rated peak, flux of its peak at the saturation voltage, and time in
radians of the nominal frequency. All arrays have shape (event_count,) unless stated.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import beta

from ctgen.common.arrays import Floats

BISECTION_STEPS = 11
IDLE_CURRENT = 0.008
# Powers of smaller fluxes are negligible, and slow to compute because they underflow.
NEGLIGIBLE_FLUX = 0.2


@dataclass(frozen=True)
class ExcitationCurve:
    """The parameters of an excitation curve, to which each core model is fitted."""

    current: Floats
    """RMS exciting current at the saturation voltage, over rated current."""
    slope: Floats
    """The curve's exponent above the knee: about 8 is soft and 30 sharp."""
    loss: Floats
    """Exciting current well below the knee, as a fraction of `current`."""
    air_core: Floats
    """The residual inductance in full saturation."""

    @property
    def peak_current(self) -> Floats:
        mean_square = beta(self.slope + 0.5, 0.5) / np.pi
        return np.asarray(self.current / np.sqrt(2 * mean_square), np.float32)

    @property
    def max_remanence(self) -> Floats:
        """Above this flux, a model without hysteresis would draw more than IDLE_CURRENT at rest."""
        return np.asarray((IDLE_CURRENT / self.peak_current) ** (1 / self.slope), np.float32)


class Core(ABC):
    """Flux and exciting current as increasing functions of a `drive` between -1 and 1."""

    @abstractmethod
    def __init__(self, excitation: ExcitationCurve, remanence: Floats) -> None: ...

    @abstractmethod
    def evaluate_drive(self, drive: Floats) -> tuple[Floats, Floats]:
        """Returns the flux and exciting current if the time step ends at `drive`; changes no state."""

    def commit_step(self, drive: Floats, step: float) -> None:  # noqa: B027
        """Updates the state at the end of a time step. The default is for a stateless core."""


class Psrc(Core):
    """The IEEE Power System Relaying Committee's model: one power law, with no losses."""

    def __init__(self, excitation: ExcitationCurve, remanence: Floats) -> None:
        self.gain, self.slope = excitation.peak_current, excitation.slope
        self.max_flux = (1000 / self.gain) ** (1 / self.slope)

    def evaluate_drive(self, drive: Floats) -> tuple[Floats, Floats]:
        flux = drive * self.max_flux
        power = np.exp(self.slope * np.log(np.maximum(np.abs(flux), NEGLIGIBLE_FLUX)))
        return flux, np.copysign(self.gain * power, flux)


class Lucas(Core):
    """Lucas's model: three powers of the flux, with eddy and hysteresis currents beside them."""

    def __init__(self, excitation: ExcitationCurve, remanence: Floats) -> None:
        loss = excitation.loss * excitation.current
        self.linear, self.eddy, self.hysteresis = 0.3 * loss, 0.5 * loss, 0.5 * loss
        self.knee_gain, self.knee_slope = 0.04 * excitation.peak_current, 0.5 * excitation.slope
        self.gain, self.slope = 0.96 * excitation.peak_current, 1.05 * excitation.slope
        self.max_flux = (1000 / self.gain) ** (1 / self.slope)
        self.flux, self.inverse_step = remanence, 0.0

    def evaluate_drive(self, drive: Floats) -> tuple[Floats, Floats]:
        flux = drive * self.max_flux
        log = np.log(np.maximum(np.abs(flux), NEGLIGIBLE_FLUX))
        powers = self.knee_gain * np.exp(self.knee_slope * log) + self.gain * np.exp(self.slope * log)
        voltage = (flux - self.flux) * self.inverse_step
        losses = self.eddy * voltage + self.hysteresis * np.tanh(8 * voltage)
        return flux, np.copysign(powers, flux) + self.linear * flux + losses

    def commit_step(self, drive: Floats, step: float) -> None:
        self.flux, self.inverse_step = drive * self.max_flux, 1 / step


class JilesAtherton(Core):
    """Hysteresis: pinned magnetization lags a Langevin curve, above which only the air core remains."""

    REVERSIBLE = 0.1
    COUPLING = 0.3
    SPAN = 13.5

    def __init__(self, excitation: ExcitationCurve, remanence: Floats) -> None:
        # The Langevin curve nears saturation as 1 - 1/field, so a sharp knee is a large field at unit flux.
        field_at_unit_flux = 20 * excitation.slope
        self.amperes = excitation.peak_current / field_at_unit_flux
        self.air_core = excitation.air_core
        self.saturation = (1 - excitation.air_core * excitation.peak_current) / (1 - 1 / field_at_unit_flux)
        self.pinning = np.maximum(excitation.loss * excitation.current / self.amperes, 0.5)
        self.pinned: Floats = np.clip(remanence / self.saturation / (1 - self.REVERSIBLE), -0.98, 0.98)
        self.field: Floats = np.zeros_like(remanence)

    def _compute_magnetization(self, drive: Floats) -> tuple[Floats, Floats, Floats]:
        field = np.sinh(self.SPAN * drive)
        # A rational form of coth(x) - 1/x that keeps its slope at zero and its tail, and does not cancel.
        magnitude = np.abs(field)
        quadratic = magnitude * magnitude + magnitude
        anhysteretic = field * (magnitude + 2) / (quadratic + 2 * magnitude + 6)
        lag = anhysteretic - self.pinned
        field_change = np.maximum((field - self.field) * np.sign(lag), 0)
        return field, anhysteretic, self.pinned + lag * field_change / (field_change + self.pinning)

    def evaluate_drive(self, drive: Floats) -> tuple[Floats, Floats]:
        field, anhysteretic, pinned = self._compute_magnetization(drive)
        magnetization = pinned + self.REVERSIBLE * (anhysteretic - pinned)
        current = self.amperes * (field - self.COUPLING * magnetization)
        return self.saturation * magnetization + self.air_core * current, current

    def commit_step(self, drive: Floats, step: float) -> None:
        self.field, _, self.pinned = self._compute_magnetization(drive)


CORES: dict[str, type[Core]] = {"lucas": Lucas, "psrc": Psrc, "jiles-atherton": JilesAtherton}


def solve_secondary_current(
    primary: Floats, core: Core, resistance: Floats, reactance: Floats, remanence: Floats, step: float
) -> Floats:
    """Returns the CT's output for `primary`, of shape (events, times) and sampled every `step` radians.

    Saturation makes the circuit stiff, so each step is implicit (Gear's second-order rule). It is solved by
    bisection, which converges at any knee, followed by linear interpolation in the last interval.
    """
    primary_by_time = np.ascontiguousarray(primary.T)
    output = primary_by_time.copy()
    impedance = reactance + resistance * (2 * step / 3)
    # The flux less the burden inductance's part: the integral of the resistive voltage.
    linkage = remanence - reactance * primary_by_time[0]
    previous_linkage = linkage - resistance * step * primary_by_time[0]
    for index in range(1, len(primary_by_time)):
        history = linkage + (linkage - previous_linkage) / 3
        target = history + impedance * primary_by_time[index]
        drive, width = np.zeros_like(target), 1.0
        for _ in range(BISECTION_STEPS):
            flux, current = core.evaluate_drive(drive)
            width /= 2
            drive += np.copysign(width, target - flux - impedance * current)
        low_flux, low = core.evaluate_drive(drive - width)
        high_flux, high = core.evaluate_drive(drive + width)
        rise = high_flux - low_flux + impedance * (high - low)
        fraction = np.clip((target - low_flux - impedance * low) / np.maximum(rise, 1e-12), 0, 1)
        core.commit_step(drive + width * (2 * fraction - 1), step)
        output[index] -= low + fraction * (high - low)
        previous_linkage, linkage = linkage, history + (impedance - reactance) * output[index]
    return np.ascontiguousarray(output.T)
