import numpy as np
import pytest

from ctgen.common.errors import InputError
from ctgen.ir.graph import GraphBuilder, State
from ctgen.ir.interpreter import run_graph
from ctgen.ir.operators.concat import Concat
from ctgen.ir.operators.dense import Dense
from ctgen.ir.tensor import Tensor


def test_state_starts_at_zero_and_carries_to_the_next_call():
    builder = GraphBuilder()
    value, total = (builder.add_tensor(name, Tensor((1,), "float64")) for name in ("value", "total"))
    update = builder.add_node(
        Dense(np.ones((1, 2)), np.zeros(1), "linear"), builder.add_node(Concat(), value, total)
    )
    values = np.arange(12.0).reshape(4, 3, 1)
    (actual,) = run_graph(builder.build([update], [State(total, update)]), [values]).outputs
    np.testing.assert_array_equal(actual, values.cumsum(axis=0))


def test_a_shape_mismatch_and_a_name_that_is_not_c_are_refused():
    builder = GraphBuilder()
    with pytest.raises(InputError, match=r"2 inputs is given a tensor of shape \(3,\)"):
        builder.add_node(
            Dense(np.ones((1, 2)), np.zeros(1), "relu"), builder.add_tensor("x", Tensor((3,), "float64"))
        )
    with pytest.raises(InputError, match="C identifier"):
        builder.add_tensor("x); evil(", Tensor((1,), "int16"))
