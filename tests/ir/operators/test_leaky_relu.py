import pytest

from ctgen.common.errors import InputError
from ctgen.ir.operators.leaky_relu import LeakyRelu
from tests.support import check_elementwise_export


@pytest.mark.parametrize(("position", "slope"), [(0, 0.3), (1, 0.01), (2, 0.2)])
def test_the_c_matches_onnx(position, slope, tmp_path):
    check_elementwise_export(tmp_path, position, "LeakyRelu", alpha=slope)


def test_a_slope_that_could_widen_the_range_is_refused():
    with pytest.raises(InputError, match=r"slope of 1\.5"):
        LeakyRelu(1.5)
