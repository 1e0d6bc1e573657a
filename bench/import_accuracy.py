"""The error of exported ONNX networks' C against onnx.reference.

python -m bench.import_accuracy
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from onnx.reference import ReferenceEvaluator
from skl2onnx import to_onnx
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ctgen
from bench.paths import SHARED
from ctgen.common.arrays import Floats, Ints


def print_errors(path: Path, calibration: Floats, inputs: Floats, labels: Ints | None = None) -> None:
    """Prints, for each weight width, the largest error of any output as a fraction of that output's range."""
    evaluator = ReferenceEvaluator(str(path))
    feeds = ({evaluator.input_names[0]: row[None]} for row in inputs.astype(np.float32))
    expected = np.vstack([evaluator.run(None, feed)[-1] for feed in feeds])
    for weight_bits in (16, 8):
        title = f"{path.stem}, {weight_bits}-bit weights, {len(inputs)} rows:"
        with tempfile.TemporaryDirectory() as directory:
            try:
                ctgen.export(path, directory, weights=weight_bits, calibration=calibration)
            except ctgen.CheckFailed as error:
                print(title, "not exported:", error)
                continue
            result = ctgen.run(directory, inputs, labels=labels)
        max_error = np.nanmax(np.abs(result.outputs - expected) / np.ptp(expected, axis=0))
        print(title, f"error {max_error:.3%} of range, {sum(result.invalid_counts.values())} rows invalid")
        if labels is not None:
            reference_accuracy = np.mean(expected.argmax(axis=1) == labels)
            print(f"  accuracy {result.accuracy:.2%}, onnx.reference {reference_accuracy:.2%}")


def print_classifier_errors() -> None:
    """Trains and calibrates on three quarters of the samples, and runs both those and the test set."""
    features, labels = load_breast_cancer(return_X_y=True)
    training_rows, test_rows, training_labels, test_labels = train_test_split(
        features.astype(np.float32), labels, random_state=0, stratify=labels
    )
    pipeline = make_pipeline(StandardScaler(), MLPClassifier((16,), max_iter=1000, random_state=0))
    model = to_onnx(pipeline.fit(training_rows, training_labels), test_rows[:1], options={"zipmap": False})
    with tempfile.TemporaryDirectory() as directory:
        for name, rows, expected in (
            ("training", training_rows, training_labels),
            ("test", test_rows, test_labels),
        ):
            path = Path(directory, f"breast_cancer_{name}.onnx")
            path.write_bytes(model.SerializeToString())
            print_errors(path, training_rows, rows, expected)


def main() -> None:
    print_classifier_errors()
    if not SHARED.is_dir():
        sys.exit(f"The other networks are not in {SHARED}")
    for directory, suffix in ("nets", "_inputs.npy"), ("failing/export", ".npy"):
        for path in sorted((SHARED / directory).glob("*.onnx")):
            rows = np.load(path.with_name(path.stem + suffix))
            print_errors(path, rows, rows)


if __name__ == "__main__":
    main()
