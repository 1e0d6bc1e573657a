"""Files that ctgen 0.1.0 wrote. Never rewrite format1/: it stands for the files that users have."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import ctgen
from ctgen.ir.fixed_point import PROBABILITY_ONE
from ctgen.model.store import encode_model, read_model, save_model

FIXTURES = Path(__file__).with_name("format1")


def extract_export(name, directory):
    with zipfile.ZipFile(FIXTURES / f"{name}_export.zip") as archive:
        archive.extractall(directory)
    return directory


@pytest.mark.parametrize(("kind", "field"), [("ct", "compensated"), ("dga", "probability")])
def test_model_files_give_their_stored_results(kind, field):
    model = read_model(FIXTURES / f"{kind}.ctgen")
    # Another BLAS may round a few outputs of the float layers the other way.
    assert np.mean(model.run_float(model.vectors)[field] == np.load(FIXTURES / f"{kind}.npy")) > 0.98


def test_an_imported_model_file_gives_its_stored_results():
    model = read_model(FIXTURES / "net.ctgen")
    expected = np.load(FIXTURES / "net.npy") / PROBABILITY_ONE
    np.testing.assert_allclose(model.run_float(model.vectors)["output"], expected, atol=0.0015)


@pytest.mark.parametrize("kind", ["ct", "dga", "net"])
def test_a_migrated_model_is_saved_and_exported_in_the_current_format(kind, tmp_path):
    model = read_model(FIXTURES / f"{kind}.ctgen")
    save_model(model, tmp_path / "copy.ctgen")
    assert encode_model(read_model(tmp_path / "copy.ctgen")) == encode_model(model)
    directory = extract_export(kind, tmp_path / "export")
    result = ctgen.export(FIXTURES / f"{kind}.ctgen", directory)
    remaining = {path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()}
    assert remaining == set(result.files)


def test_model_files_get_the_current_safeguards():
    assert read_model(FIXTURES / "ct.ctgen").task.noise_floor is not None
    assert read_model(FIXTURES / "dga.ctgen").task.result_version == 2


@pytest.mark.parametrize("name", ["ct", "dga", "net", "rescaled"])
def test_exports_verify_and_profile(name, tmp_path, cli):
    outcome = cli("verify", extract_export(name, tmp_path))
    assert outcome.status == 0 and "(assembly)" in outcome.out and "export again" in outcome.out
    profile = ctgen.profile(tmp_path)
    assert profile.fits and "layer 1" in profile.stages and profile.stages.keys() & {"decision", "front end"}


def test_a_changed_weight_in_an_export_is_detected(tmp_path):
    path = extract_export("net", tmp_path) / "net_weights.c"
    path.write_text(re.sub(r"(layer2_weights \*/\D*?)-?\d+", r"\g<1>7", path.read_text(), count=1))
    with pytest.raises(ctgen.CheckFailed, match="on the host"):
        ctgen.verify(tmp_path)


def test_an_export_without_a_status_runs_with_one(tmp_path):
    model = read_model(extract_export("rescaled", tmp_path) / "check/model.ctgen")
    result = ctgen.run(tmp_path, np.vstack([model.vectors, 100 * model.vectors[:1]]))
    expected = model.run_float(model.vectors)["output"]
    assert np.abs(result.outputs[:-1] - expected).max() < 0.03 * np.ptp(expected)
    assert np.isnan(result.outputs[-1]).all() and result.invalid_counts["clipped"] == 1
