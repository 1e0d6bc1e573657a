import pytest

from tests.support import check_elementwise_export


@pytest.mark.parametrize(("position", "limits"), [(0, (-0.5, 0.7)), (1, (0, 0.6)), (1, (0.1,)), (2, (-1, 1))])
def test_the_c_matches_onnx(position, limits, tmp_path):
    check_elementwise_export(tmp_path, position, "Clip", *limits)
