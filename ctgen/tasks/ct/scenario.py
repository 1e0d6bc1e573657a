"""One installation: a CT, its burden and the system's fault level."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scenario:
    """Volts and amperes are RMS; all but `primary_amperes` and `fault_amperes` are on the secondary side."""

    primary_amperes: float
    secondary_amperes: float
    saturation_volts: float
    exciting_amperes: float
    """At `saturation_volts`."""
    slope: float | None
    """The excitation curve's exponent above the knee, where the data sheet gives the curve."""
    resistance_ohms: float
    """The winding's and the burden's."""
    reactance_ohms: float
    remanence: float
    """The maximum, as a fraction of the saturation flux."""
    fault_amperes: float
    x_over_r: float
    frequency_hz: float
    samples_per_cycle: int
