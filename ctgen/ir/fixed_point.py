"""Arithmetic shared by operators and tasks; `firmware_templates/common/NAME_fixed.h.j2` is its C."""

import numpy as np

from ctgen.common.arrays import Array, Ints

LOGIT_FRACTION_BITS = 8
LOGIT_SCALE = 2.0**-LOGIT_FRACTION_BITS
PROBABILITY_ONE = 32767

LOG2_E_Q14 = 23637
# 2^-f on [0, 1) as a cubic in Q15, within 0.0002.
EXP2_CUBIC = (32768, 22663, 7583, 1305)


def get_signed_range(bits: int) -> tuple[int, int]:
    return -(1 << (bits - 1)), (1 << (bits - 1)) - 1


def saturate(values: Array, bits: int) -> Array:
    return clamp_values(values, *get_signed_range(bits))


def clamp_values(values: Array, lower: Array | int, upper: Array | int) -> Array:
    """Several times faster than np.clip on the small arrays of a recurrent step."""
    clamped: Array = np.minimum(np.maximum(values, lower), upper)
    return clamped


def compute_negative_exp(difference: Ints, fraction_bits: int = LOGIT_FRACTION_BITS) -> Ints:
    """e^-difference in Q15, for a `difference` of 0 to 65,535 with `fraction_bits` fraction bits."""
    exponent = (difference.astype(np.int64) * LOG2_E_Q14) >> (fraction_bits - 1)
    fraction = exponent & 0x7FFF
    constant, linear, quadratic, cubic = EXP2_CUBIC
    value = quadratic - ((cubic * fraction) >> 15)
    value = linear - ((value * fraction) >> 15)
    value = constant - ((value * fraction) >> 15)
    result: Ints = value >> np.minimum(exponent >> 15, 16)
    return result


def compute_softmax(logits: Ints, fraction_bits: int = LOGIT_FRACTION_BITS) -> Ints:
    """Probabilities of 0 to PROBABILITY_ONE along the last axis of 16-bit `logits`."""
    widened = logits.astype(np.int64)
    exponentials = compute_negative_exp(widened.max(axis=-1, keepdims=True) - widened, fraction_bits)
    reciprocal = ((1 << 31) - 1) // exponentials.sum(axis=-1, keepdims=True)
    probabilities: Ints = ((exponentials * reciprocal) >> 16).astype(np.int16)
    return probabilities
