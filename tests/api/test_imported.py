"""Imported models through export and run, against onnx.reference on the original rows."""

import json
import subprocess
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import ctgen
from ctgen.common.npy import parse_array
from tests.support import generate_model

FILES = Path(__file__).with_name("onnx_files")


def run_onnx(path, rows):
    evaluator = ReferenceEvaluator(str(path))
    return evaluator.run(None, {evaluator.input_names[0]: rows.astype(np.float32)})[-1]


@pytest.fixture(scope="module")
def export_file(tmp_path_factory):
    results = {}

    def export_once(name):
        if name not in results:
            directory = tmp_path_factory.mktemp(name)
            results[name] = ctgen.export(
                FILES / f"{name}.onnx", directory, name="net", calibration=FILES / f"{name}.npy"
            )
        return results[name]

    return export_once


@pytest.fixture(scope="module")
def cancer(tmp_path_factory):
    """scikit-learn's breast-cancer pipeline, whose inputs span five orders of magnitude."""
    from skl2onnx import to_onnx
    from sklearn.datasets import load_breast_cancer
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rows, classes = load_breast_cancer(return_X_y=True)
    labels, directory = np.array(["malignant", "benign"])[classes], tmp_path_factory.mktemp("cancer")
    with warnings.catch_warnings(action="ignore"):
        pipeline = make_pipeline(StandardScaler(), MLPClassifier((16,), random_state=0)).fit(rows, labels)
    (directory / "cancer.onnx").write_bytes(
        to_onnx(pipeline, rows[:1].astype(np.float32)).SerializeToString()
    )
    result = ctgen.export(directory / "cancer.onnx", directory / "export", calibration=rows[::2], tflite=True)
    return result, pipeline, rows, labels


@pytest.mark.parametrize("name", ["raw_inputs", "unequal_outputs", "hidden", "mean"])
def test_every_output_is_within_half_a_percent_and_reported_so(name, export_file):
    result, rows = export_file(name), np.load(FILES / f"{name}.npy")
    expected = run_onnx(FILES / f"{name}.onnx", rows)
    errors = np.abs(ctgen.run(result.directory, rows).outputs - expected).max(axis=0) / np.ptp(
        expected, axis=0
    )
    assert errors.max() < 0.005
    np.testing.assert_allclose(result.verification.against_float.output_errors, errors, rtol=0.02)


@pytest.mark.parametrize("name", ["hidden", "mean"])
def test_an_input_in_range_is_right_or_reported(name, export_file):
    rows = np.linspace(-0.99, 0.99, 199)[:, None] * np.ones(64)
    result = ctgen.run(export_file(name).directory, rows)
    is_valid = ~np.isnan(result.outputs).any(axis=1)
    assert is_valid.any() and result.invalid_counts == {"clipped": 0, "saturated": (~is_valid).sum()}
    assert np.abs(result.outputs - run_onnx(FILES / f"{name}.onnx", rows))[is_valid].max() < 0.002


@pytest.mark.parametrize(
    ("name", "table_side", "macro_side"),
    [("raw_inputs", "input", "output"), ("unequal_outputs", "output", "input")],
)
def test_only_the_side_that_needs_tables_has_them(name, table_side, macro_side, export_file):
    directory = export_file(name).directory
    manifest, header = (
        json.loads((directory / "manifest.json").read_text()),
        (directory / "net.h").read_text(),
    )
    assert isinstance(manifest[f"{table_side}_scale"], list) and isinstance(
        manifest[f"{table_side}_zero_point"], list
    )
    assert (
        f"NET_{table_side.upper()}_SCALE" not in header
        and f"NET_ZERO_POINT_PER_{table_side.upper()} {{" in header
    )
    assert f"NET_{macro_side.upper()}_SCALE" in header and manifest[f"{macro_side}_zero_point"] == 0


def test_a_c_caller_gets_real_values_from_the_header_alone(export_file, tmp_path, tool):
    directory, row = export_file("raw_inputs").directory, np.load(FILES / "raw_inputs.npy")[0]
    (tmp_path / "main.c").write_text(
        '#include <math.h>\n#include <stdio.h>\n#include "net.h"\nint main(void) {\n'
        f"const float real[] = {{{', '.join(map(str, row))}}};\n"
        "const float scales[] = NET_SCALE_PER_INPUT;\n"
        "const int32_t zero_points[] = NET_ZERO_POINT_PER_INPUT;\n"
        "int16_t input[NET_INPUTS], output[NET_OUTPUTS];\nfor (int i = 0; i < NET_INPUTS; i++)\n"
        "    input[i] = lroundf(real[i] / scales[i]) + zero_points[i];\n"
        "if (net_infer(input, output) != NET_STATUS_OK || net_clipped(input)) return 1;\n"
        'printf("%f", output[0] * NET_OUTPUT_SCALE);\n'
        "input[3] = INT16_MAX;\n"
        "return !(net_infer(input, output) & NET_STATUS_CLIPPED) || !net_clipped(input); }\n"
    )
    sources = [tmp_path / "main.c", *directory.glob("*.c")]
    subprocess.run([tool("gcc"), f"-I{directory}", *sources, "-lm", "-o", tmp_path / "main"], check=True)
    expected = run_onnx(FILES / "raw_inputs.onnx", np.load(FILES / "raw_inputs.npy"))
    assert abs(float(subprocess.check_output(tmp_path / "main")) - expected[0, 0]) < 0.005 * np.ptp(expected)


def test_a_scaled_pipeline_keeps_its_accuracy_on_unseen_rows(cancer, cli, tmp_path):
    result, pipeline, rows, labels = cancer
    np.save(tmp_path / "x.npy", rows[1::2]), np.save(tmp_path / "y.npy", labels[1::2])
    arguments = (
        "run",
        result.directory,
        tmp_path / "x.npy",
        "-o",
        tmp_path / "p.npy",
        "--labels",
        tmp_path / "y.npy",
    )
    summary, outputs = json.loads(cli(*arguments, "--json").out), np.load(tmp_path / "p.npy")
    is_valid = ~np.isnan(outputs[:, 0])
    assert np.abs(outputs - pipeline.predict_proba(rows[1::2]))[is_valid].max() < 0.005
    assert summary["float_accuracy"] == pipeline.score(rows[1::2], labels[1::2])
    assert summary["accuracy"] == np.mean(
        is_valid & (pipeline.classes_[outputs.argmax(axis=1)] == labels[1::2])
    )
    assert sum(summary["invalid_counts"].values()) == (~is_valid).sum() < 0.02 * len(outputs)
    assert result.verification.against_float.agreement == 1
    assert f"in float {summary['float_accuracy']:.2%}" in cli(*arguments).out


def test_only_accurate_tflite_files_are_written(cancer):
    result = cancer[0]
    failures = {Path(file.path).stem: file.failure for file in result.tflite}
    assert failures["cancer_float"] is None and "over --tolerance" in failures["cancer_int8"]
    assert {path.stem for path in result.directory.glob("tflite/*")} == {
        name for name in failures if not failures[name]
    }


def test_an_export_holds_none_of_the_calibration_rows(tmp_path):
    """Two sets of rows with the same extremes give the same vectors, so the vectors derive from neither."""
    rows = np.load(FILES / "unequal_outputs.npy")
    vectors = []
    for index, calibration in enumerate((rows[:500], rows[500:])):
        calibration = np.vstack([calibration, rows.min(axis=0), rows.max(axis=0)])
        directory = ctgen.export(
            FILES / "unequal_outputs.onnx", tmp_path / str(index), calibration=calibration
        ).directory
        with zipfile.ZipFile(directory / "check/model.ctgen") as archive:
            arrays = {
                name: parse_array(archive.read(name)) for name in archive.namelist() if name.endswith(".npy")
            }
        vectors.append(arrays.pop("test_vectors.npy"))
        assert max(len(array) for array in arrays.values()) <= 21
    np.testing.assert_array_equal(*vectors)
    with pytest.raises(ctgen.InputError, match="no calibration rows"):
        ctgen.export(directory / "check/model.ctgen", tmp_path / "again")


@pytest.mark.parametrize("name", ["ct", "dga"])
def test_a_trained_models_rows_stay_out_of_its_export(name, builtin_export):
    with zipfile.ZipFile(builtin_export(name).directory / "check/model.ctgen") as archive:
        stored = {
            name: parse_array(archive.read(f"{name}.npy"))
            for name in ("calibration", "vectors", "test_vectors")
        }
    model = ctgen.load(name)
    original = {row[:64].tobytes() for row in np.vstack([model.calibration, model.vectors])}
    assert not stored["calibration"].size and not stored["vectors"].size
    assert not original & {row[:64].tobytes() for row in stored["test_vectors"] if row.any()}


def test_run_gives_each_row_of_a_multichannel_export_its_own_status(tmp_path):
    model = generate_model()
    rows = model.vectors[:7].copy()
    rows[1, 2], rows[5, 0] = 1e30, np.nan
    result = ctgen.run(ctgen.export(model, tmp_path, channels=3).directory, rows)
    assert np.flatnonzero(np.isnan(result.outputs).all(axis=1)).tolist() == [1, 5]
    assert result.invalid_counts == {"clipped": 2, "saturated": 0}


def test_run_takes_gases_in_ppm_and_currents_in_counts(builtin_export):
    gases = ctgen.run(
        builtin_export("dga").directory, [[200, 700, 250, 740, 1], [np.nan] * 5], labels=["t3", "N"]
    )
    assert gases.outputs[0].argmax() in (5, 6) and np.isnan(gases.outputs[1]).all()
    model = ctgen.load("ct")
    currents = ctgen.run(
        builtin_export("ct").directory, model.vectors[:8], labels=np.maximum(model.labels[:8], 0)
    )
    assert currents.outputs.shape == (*model.vectors[:8].shape, 2) and currents.accuracy > 0.9


def test_run_scores_a_clipped_ct_sample_as_wrong(builtin_export):
    samples = np.zeros((1, 200))
    samples[0, -1] = 32767
    directory = builtin_export("ct").directory
    for last_label in range(3):
        labels = np.append(np.zeros(199, int), last_label)[None]
        assert ctgen.run(directory, samples, labels=labels).accuracy == 199 / 200


@pytest.mark.parametrize(
    ("inputs", "labels", "message"),
    [
        (np.zeros((3, 5)), None, r"x.npy has shape \(3, 5\); it needs rows of 4"),
        (np.zeros((0, 4)), None, "has shape"),
        (np.zeros((3, 4), complex), None, "complex"),
        (np.zeros((3, 4)), np.zeros(2), "one label per result"),
        (np.zeros((3, 4)), np.array([0, 1, 7]), "label 7 is none of"),
    ],
)
def test_run_names_a_bad_array(inputs, labels, message, export_file, tmp_path):
    np.save(tmp_path / "x.npy", inputs)
    with pytest.raises(ctgen.InputError, match=message):
        ctgen.run(export_file("raw_inputs").directory, tmp_path / "x.npy", tmp_path / "y.npy", labels=labels)
    assert not (tmp_path / "y.npy").exists()
