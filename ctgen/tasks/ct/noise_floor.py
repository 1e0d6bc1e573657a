"""Detects that a current has been interrupted; `firmware_templates/ct/` holds the equivalent C.

Until a cycle has passed, an interrupted current looks like the collapsed output of a saturated CT. But a
fault current returns to zero in every cycle, even under a full DC offset, and the CT then gives an output.
"""

from typing import NamedTuple

import numpy as np

from ctgen.common.arrays import Array, Bools

TIMEOUT_CYCLES = 1.2
"""Over a cycle at any power frequency, and short enough for the filters' ringing to fit in 1.25 cycles."""
ENVELOPE_SHIFT = 6
"""The floor rises by the envelope / 2^ENVELOPE_SHIFT, since noise and subsidence grow with the fault."""
ENVELOPE_CYCLES = 4


class NoiseFloor(NamedTuple):
    """The floor is `minimum` plus a fraction of the current's envelope, and at most `maximum`, in counts.

    The envelope decays only at samples above the floor, so the floor cannot sink into the noise.
    """

    minimum: int
    maximum: int
    samples_per_cycle: int

    @property
    def timeout_samples(self) -> int:
        return int(TIMEOUT_CYCLES * self.samples_per_cycle)

    @property
    def envelope_shift(self) -> int:
        return ENVELOPE_SHIFT

    @property
    def envelope_limit(self) -> int:
        return (self.maximum - self.minimum) << ENVELOPE_SHIFT

    @property
    def envelope_leak(self) -> int:
        """The envelope's time constant is 2^envelope_leak samples."""
        return (ENVELOPE_CYCLES * self.samples_per_cycle - 1).bit_length()

    def detect_current(self, inputs: Array) -> Bools:
        """Whether each sample of `inputs` (event_count, sample_count) exceeds the floor; time is axis 0."""
        magnitudes = np.abs(inputs.T.astype(np.int32, order="C"))
        margins, limited = magnitudes - self.minimum, np.minimum(magnitudes, self.envelope_limit)
        exceeded, envelope = np.empty(magnitudes.shape, np.bool_), np.zeros(len(inputs), np.int32)
        leak = self.envelope_leak
        for row, margin, magnitude in zip(exceeded, margins, limited, strict=True):
            np.greater(margin, envelope >> ENVELOPE_SHIFT, out=row)
            # Rounded away from zero, so that the envelope decays fully.
            envelope = np.maximum(envelope + (-envelope >> leak) * row, magnitude)
        return exceeded
