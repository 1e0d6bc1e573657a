import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ctgen.ir.fixed_point import PROBABILITY_ONE
from ctgen.ir.operators.softmax import IntegerSoftmax


@given(
    st.lists(st.integers(-32768, 32767) | st.integers(-600, 600), min_size=1, max_size=12), st.integers(4, 14)
)
def test_probabilities_are_close_to_float(logits, fraction_bits):
    exponentials = np.exp((np.array(logits) - max(logits)) / 2**fraction_bits)
    actual = IntegerSoftmax(fraction_bits).run(np.array(logits, np.int16))
    assert actual.min() >= 0
    np.testing.assert_allclose(actual / PROBABILITY_ONE, exponentials / exponentials.sum(), atol=5e-4)


def test_a_saturated_logit_is_reported_only_if_it_can_change_a_probability():
    softmax, logits = (
        IntegerSoftmax(8),
        np.array([[32767, -32768, 0], [32767, 32700, 0], [-32768, -32700, -32700]]),
    )
    assert softmax.compute_status(softmax.run(logits), logits).tolist() == [0, 2, 2]
