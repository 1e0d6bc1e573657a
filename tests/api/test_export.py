"""export, verify and profile, as a user runs them."""

import importlib
import json
import random
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import ctgen
from ctgen.model.model import Credit
from ctgen.model.store import save_model
from tests.support import generate_model


def read_files(export_directory):
    return {
        path.relative_to(export_directory).as_posix(): path.read_bytes()
        for path in export_directory.rglob("*")
        if path.is_file()
    }


def edit_file(path, pattern, replacement):
    text, match_count = re.subn(pattern, replacement, path.read_text(), count=1, flags=re.DOTALL)
    assert match_count
    path.write_text(text)


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "net.ctgen"
    save_model(generate_model((9, 14, 3), "tanh"), path)
    return path


@pytest.fixture(scope="module")
def exported(model_file, tmp_path_factory):
    return ctgen.export(model_file, tmp_path_factory.mktemp("export") / "net")


@pytest.fixture
def export_directory(exported, tmp_path):
    return shutil.copytree(exported.directory, tmp_path / "net")


def test_the_default_ct_export_meets_its_targets(builtin_export):
    result = builtin_export("ct")
    profile, accuracy = result.profile, result.verification.against_float
    dense = sum(cycles for stage, cycles in profile.stages.items() if stage.startswith("layer"))
    assert {"front end", "decision"} < set(profile.stages)
    assert (profile.channels, profile.budget.wait_states, profile.fits) == (3, 5, True)
    assert profile.cycles <= 18_000 and dense <= 1.5 * profile.macs
    assert profile.flash_bytes < 32 * 1024 and profile.ram_bytes < 2048
    assert accuracy.agreement >= 0.998


def test_the_other_built_ins_meet_theirs(builtin_export):
    dga, small = builtin_export("dga"), builtin_export("ct-small", "cortex-m0plus")
    assert dga.profile.cycles < 8000 and dga.profile.flash_bytes < 8192
    assert dga.verification.against_float.agreement >= 0.995
    for name in ("dga.h", "dga_notice.txt", "manifest.json", "report.html"):
        assert "non-commercial" in (dga.directory / name).read_text()
    assert small.profile.cycles <= 18_600 and small.profile.fits


def test_profile_agrees_with_the_independent_meter(builtin_export, shared, tool, tmp_path, monkeypatch):
    tool("arm-none-eabi-gcc")
    monkeypatch.syspath_prepend(shared / "meter")
    meter, result = importlib.import_module("meter"), builtin_export("ct")
    (tmp_path / "run.c").write_text(
        '#include "ct.h"\nstatic ct_state_t state;\nvoid start(void) { ct_init(&state); }\n'
        "void run(const int16_t *in, ct_result_t *out) { ct_step(&state, in, out); }\n"
    )
    sources = [*result.directory.glob("*.c"), tmp_path / "run.c"]
    machine = meter.build(sources, "m4", ["run", "start"], [f"-I{result.directory}"])
    machine.call("start")
    figures = meter.measure(machine, "run", [random.Random(seed).randbytes(8) for seed in range(2)])
    assert result.profile.cycles == pytest.approx(figures["cycles"], rel=0.03)
    assert result.profile.cycles_with_wait_states == pytest.approx(figures["cycles_5_wait_states"], rel=0.03)


def test_dga_exports_with_8_bit_activations(tmp_path):
    result = ctgen.export("dga", tmp_path, target="cortex-m0plus", weights=8)
    assert result.verification.against_float.agreement > 0.99


def test_rated_counts_rescale_the_detector(tmp_path):
    result = ctgen.export("ct-small", tmp_path, rated_counts=500, channels=1)
    assert "reads 500" in (tmp_path / "ct_small.h").read_text()
    assert result.verification.against_float.integer_accuracy > 0.9


def test_an_onnx_network_with_tflite_files(cli, shared, tmp_path):
    network, inputs = shared / "nets/a.onnx", shared / "nets/a_inputs.npy"
    assert "--calibration" in cli("export", network, "-o", tmp_path).err
    outcome = cli(
        "export", network, "-o", tmp_path, "--calibration", inputs, "--weights", 8, "--tflite", "--json"
    )
    result, manifest = json.loads(outcome.out), json.loads((tmp_path / "manifest.json").read_text())
    assert result["verification"]["against_float"]["largest_error"] < 1.25 * 0.0074
    assert np.abs(np.load(inputs)).max() / manifest["input_scale"] < 2048
    assert (tmp_path / "tflite/a_int8.tflite").read_bytes()[4:8] == b"TFL3"


def test_the_same_model_and_options_give_the_same_bytes(model_file, exported, tmp_path):
    subprocess.run([sys.executable, "-m", "ctgen", "export", model_file, "-o", tmp_path], check=True)
    assert read_files(tmp_path) == read_files(exported.directory)


def test_a_changed_comment_passes(cli, export_directory):
    edit_file(export_directory / "net_weights.c", "The weights", "Our weights")
    (export_directory / "net_app.c").write_text("this is the user's, and no C")
    outcome = cli("verify", export_directory)
    assert outcome.status == 0 and "cortex-m4 (assembly)" in outcome.out


@pytest.mark.parametrize(
    ("file", "pattern", "replacement", "message"),
    [
        (
            "net_weights.c",
            r"(layer2_weights \*/\D*?)-?\d+",
            r"\g<1>7",
            r"host.*layer2_weights\[0\]\[0\] is 7",
        ),
        ("net_weights.c", r"(layer1 \*/\D*?)-?\d+", r"\g<1>7", r"emulated.*layer1\[0\] is 7"),
        ("net_network.c", r"\+= \(int32_t\)in", "-= (int32_t)in", r"host.*, vector 0: the C gives output\["),
        ("net_network_tuned.c", "smlad", "smlsd", r"emulated.* vector \d+: the C gives"),
        ("net_network.c", r"int32_t row = 0;", "int32_t row = -99999999;", "crashes"),
        ("net_self_test.c", r"crc == 0x\w+", "crc == 1u", r"net_self_test\(\) fails"),
        ("net.c", "net_status_t net_infer", "viod net_infer", "does not build.*net.c"),
        ("manifest.json", '"channels": 1', '"channels": 2', "does not describe"),
    ],
)
def test_a_change_fails_and_says_where(cli, export_directory, file, pattern, replacement, message):
    edit_file(export_directory / file, pattern, replacement)
    outcome = cli("verify", export_directory)
    assert outcome.status == 1 and re.search(message, outcome.err), outcome.err


def test_over_budget_says_what_would_fit_and_it_does(cli, export_directory):
    outcome = cli("profile", export_directory, "--clock", "1 MHz", "--rate", 3840, "--json")
    assert outcome.status == 1 and not json.loads(outcome.out)["fits"]
    for remedy in re.findall(r"(--(?:clock|rate)) (\w+)", outcome.err.partition("would fit")[2]):
        assert cli("profile", export_directory, "--clock", "1MHz", "--rate", 3840, *remedy).status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--clock", "1MHz", "--rate", "3840"], "would fit: --clock"),
        (["--tolerance", "0.0001%"], "of its range, over --tolerance"),
    ],
)
def test_a_failed_export_leaves_the_directory_unchanged(cli, model_file, export_directory, options, message):
    before = read_files(export_directory)
    outcome = cli("export", model_file, "-o", export_directory, "--name", "other", *options)
    assert (outcome.status, read_files(export_directory)) == (1, before) and message in outcome.err


def test_a_full_disk_leaves_the_directory_unchanged(model_file, export_directory, monkeypatch):
    before, write = read_files(export_directory), type(export_directory).write_bytes

    def failing(path, content):
        if b"other_weights_t other_weights" in content and path.is_relative_to(export_directory):
            write(path, content[:9])
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(type(export_directory), "write_bytes", failing)
    with pytest.raises(ctgen.InputError, match="No space left"):
        ctgen.export(model_file, export_directory, name="other")
    assert read_files(export_directory) == before


def test_an_accuracy_loss_fails_the_export(tmp_path, monkeypatch):
    model = ctgen.load("dga")
    labelled = replace(model, labels=model.task.get_classes(model.run_float(model.vectors)))
    monkeypatch.setattr(
        "ctgen.quantization.dense.round_weights", lambda w, _, limit: (0.8 * w).astype(np.int64)
    )
    with pytest.raises(ctgen.CheckFailed, match=r"over 0\.2 points"):
        ctgen.export(labelled, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_new_export_replaces_only_what_ctgen_wrote(model_file, export_directory):
    (export_directory / "main.c").write_text("mine")
    edit_file(export_directory / "net.h", "Promises", "My notes")
    result = ctgen.export(model_file, export_directory, name="other", target="cortex-m0plus")
    assert set(read_files(export_directory)) == {*result.files, "main.c", "net.h.edited"}
    assert "My notes" in result.edited_files_kept[0].read_text()


@pytest.mark.parametrize("name", ["CMakeLists.txt", "manifest.json", "bench"])
def test_a_users_file_in_the_way_is_kept(cli, model_file, tmp_path, name):
    (tmp_path / name).write_text("mine")
    outcome = cli("export", model_file, "-o", tmp_path)
    assert (outcome.status, read_files(tmp_path)) == (2, {name: b"mine"}) and name in outcome.err


def test_a_manifest_cannot_reach_outside_its_export_directory(cli, model_file, export_directory):
    edit_file(export_directory / "manifest.json", '"library.json"', '"../precious"')
    assert "outside its directory" in cli("export", model_file, "-o", export_directory).err


def test_a_models_text_stays_text(tmp_path):
    text = "*/ int broken = ; /* <script>x</script> ??/ \\\n#error"
    model = replace(
        generate_model(), name=text, notice=text, credits=(Credit(text, text, text),), training={text: text}
    )
    result = ctgen.export(model, tmp_path)
    assert re.fullmatch(r"[a-z]\w+", result.name)
    assert "<script" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "option",
    [
        *(
            f"--name={name}"
            for name in ("9x", "a-b", "_a", "a__b", "int", "stdint", "é", "x" * 25, "", "a\n")
        ),
        *(f"--clock={value}" for value in ("168", "fast", "-1MHz", "1e99")),
        *(f"--max-load={value}" for value in ("0.7", "101%", "0%", "nan")),
        "--rate=0",
        "--channels=0",
        "--channels=65",
        "--weights=4",
        "--wait-states=-1",
        "--multiplier-cycles=32",
        "--multiplier-cycles=0",
        "--tolerance=200%",
        "--cc=no-such-compiler",
        "--rated-counts=200",
        "--calibration=x.npy",
    ],
)
def test_a_bad_option_is_named(cli, model_file, tmp_path, option):
    outcome = cli("export", model_file, "-o", tmp_path / "out", option)
    assert outcome.status == 2 and option.partition("=")[0] in outcome.err
    assert not (tmp_path / "out").exists()


def test_info_and_targets(cli):
    assert "Scores:" in cli("info", "ct").out
    assert json.loads(cli("info", "dga", "--json").out)["classes"] == [
        "N",
        "PD",
        "D1",
        "D2",
        "T1",
        "T2",
        "T3",
    ]
    listed = {
        target["name"]: (target["clock_hz"], target["wait_states"])
        for target in json.loads(cli("targets", "--json").out)
    }
    assert (len(listed), listed["cortex-m4"], listed["cortex-m0plus"]) == (8, (168e6, 5), (133e6, 0))
    assert "built-in" in cli("info", "nothing").err
