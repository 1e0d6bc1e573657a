"""Files that skl2onnx writes, against scikit-learn's own predictions."""

import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from ctgen.formats.onnx import read_onnx, run_reference
from tests.formats.test_onnx import run_network

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = np.random.default_rng(0).integers(-50, 50, (60, 4))


def check_pipeline(path, pipeline, expected, dtype, **options):
    path.write_bytes(to_onnx(pipeline, ROWS[:1].astype(dtype), **options).SerializeToString())
    network = read_onnx(path)
    assert run_network(network, ROWS) == pytest.approx(expected, abs=1e-5)
    assert run_reference(path, ROWS.astype(float)) == pytest.approx(expected, abs=1e-5)
    return network


@pytest.mark.parametrize("labels", [("fault", "healthy"), (3, 5, 9)])
@pytest.mark.parametrize(
    ("dtype", "zipmap", "opset"),
    [("float32", True, None), ("float64", False, None), ("int64", True, 15), ("float32", False, 11)],
)
def test_classifier_has_its_probabilities_and_labels(tmp_path, labels, dtype, zipmap, opset):
    pipeline = make_pipeline(StandardScaler(), MLPClassifier((5,), max_iter=5, random_state=0))
    expected = pipeline.fit(ROWS, np.resize(labels, len(ROWS))).predict_proba(ROWS)
    options = {"options": {"zipmap": zipmap}, "target_opset": opset}
    assert check_pipeline(tmp_path / "net.onnx", pipeline, expected, dtype, **options).class_labels == labels


@pytest.mark.parametrize(("scaler", "output_count"), [(MinMaxScaler, 2), (RobustScaler, 3)])
def test_regressor_has_its_predictions_and_no_labels(tmp_path, scaler, output_count):
    regressor = MLPRegressor(hidden_layer_sizes=(5,), activation="tanh", max_iter=5, random_state=0)
    pipeline = make_pipeline(scaler(), regressor).fit(ROWS, ROWS[:, :output_count])
    assert (
        check_pipeline(tmp_path / "net.onnx", pipeline, pipeline.predict(ROWS), "float32").class_labels == ()
    )
