"""The sizes, constants and template choices from which the detector's C is rendered."""

from dataclasses import dataclass

import numpy as np

from ctgen.ir.operators.feedback import GAIN_BITS
from ctgen.tasks.ct import front_end as constants
from ctgen.tasks.ct.front_end import AVERAGE_LENGTH, FIXED_PEAK, FLUXES, PEAK_BLOCKS, FrontEnd


def _get_ring_length(max_lag: int) -> int:
    """A power of two, so that an index wraps with a mask."""
    return 1 << max_lag.bit_length()


@dataclass(frozen=True)
class Layout:
    front_end: FrontEnd
    rated_peak: int
    samples_per_cycle: int

    constants = constants

    @property
    def variant_template(self) -> str:
        """The template whose macros hold the code that depends on peak scaling."""
        return "ct/_peak_scaled.j2" if self.front_end.peak_scaled else "ct/_fixed_scale.j2"

    @property
    def feature_groups(self) -> list[tuple[str, int]]:
        """The macro of `_peak_scaled.j2` and the first feature index of each group that has features."""
        counts = {
            "scale_taps": len(self.front_end.taps),
            "scale_averages": len(self.front_end.averages),
            "scale_fluxes": len(FLUXES) + 1,
            "update_history": 4 * self.front_end.history,
        }
        starts = np.cumsum([0, *counts.values()]).tolist()
        return [(macro, start) for macro, start in zip(counts, starts, strict=False) if counts[macro]]

    @property
    def channel_members(self) -> list[str]:
        """The member declarations of one channel's C state."""
        front_end = self.front_end
        members = {
            f"int32_t flux[{len(FLUXES)}]": front_end.peak_scaled,
            "int32_t flux_rise": front_end.history,
            "int32_t flux_fall": front_end.history,
            "int32_t zero_crossing_age": front_end.history,
            "int32_t roughness": front_end.history,
            "int32_t armed_timer": front_end.peak_scaled,
            "int32_t envelope": True,
            "int32_t energized_timer": True,
            "int32_t held_timer": True,
            f"uint16_t block_peaks[{PEAK_BLOCKS}]": front_end.peak_scaled,
            f"int16_t samples[{2 * self.sample_ring_length}]": True,
            f"int16_t averages[{self.average_ring_length}]": bool(front_end.averages),
        }
        return [member for member, is_used in members.items() if is_used]

    @property
    def min_average_lag(self) -> int:
        """Each average is computed once, at this lag, and is then delayed in its own ring buffer."""
        return min(self.front_end.averages, default=0)

    @property
    def sample_ring_length(self) -> int:
        return _get_ring_length(max(*self.front_end.taps, self.min_average_lag + AVERAGE_LENGTH - 1))

    @property
    def average_ring_length(self) -> int:
        return _get_ring_length(max(self.front_end.averages, default=0) - self.min_average_lag)

    @property
    def block_length(self) -> int:
        return self.front_end.get_block_length(self.samples_per_cycle)

    @property
    def rated_level(self) -> int:
        return int(constants.compute_log_level(np.array(self.rated_peak)))

    @property
    def fixed_peak(self) -> int:
        return FIXED_PEAK * self.rated_peak

    @property
    def fixed_gain(self) -> int:
        return (1 << GAIN_BITS) // self.fixed_peak
