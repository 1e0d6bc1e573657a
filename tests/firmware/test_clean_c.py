"""The C as compilers, linkers and checkers see it."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ctgen
from ctgen.codegen.execution.toolchain import ZIG
from ctgen.codegen.render import render_firmware, render_template
from ctgen.ir.operators.dense import Dense
from ctgen.model.imported import build_imported_model
from tests.support import create_plan, generate_layers, generate_model, write_firmware

STRICT_FLAGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror", "-O2"]


def generate_per_element_model():
    """Inputs and outputs whose magnitudes differ too much for one scale."""
    rng = np.random.default_rng(0)
    first, last = generate_layers((5, 8, 3), ["relu", "linear"], rng)
    input_spans, output_spans = np.geomspace(1e-3, 1e3, 5), np.geomspace(1e-3, 1e3, 3)
    layers = [
        Dense(first.weights / input_spans, first.bias, "relu"),
        Dense(last.weights * output_spans[:, None], last.bias * output_spans, "linear"),
    ]
    return build_imported_model("scaled", layers, rng.uniform(-1, 1, (200, 5)) * input_spans)


PLAN_FACTORIES = {
    "ct": lambda: create_plan(ctgen.load("ct"), channels=3, name="ct"),
    "small": lambda: create_plan(ctgen.load("ct-small"), "cortex-m0plus", 8, name="small"),
    "dga": lambda: create_plan(ctgen.load("dga"), name="dga"),
    "net": lambda: create_plan(
        generate_model((70, 33, 3), ["tanh", "linear"], softmax=True, uneven=True), "rv32imc", 8, 5
    ),
    "scaled": lambda: create_plan(generate_per_element_model(), channels=2, name="scaled"),
    "tiny": lambda: create_plan(generate_model((1, 1), "sigmoid"), "portable", name="tiny"),
}


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    directory = tmp_path_factory.mktemp("all")
    plans = {name: create() for name, create in PLAN_FACTORIES.items()}
    return {name: (plan, write_firmware(plan, directory / name)) for name, plan in plans.items()}


def run_command(*command, cwd=None):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout + process.stderr


@pytest.mark.parametrize("name", PLAN_FACTORIES)
def test_no_compiler_warns(builds, name, tool, tmp_path):
    plan, sources = builds[name]
    core_flags = plan.target.gcc_flags.split()
    triple = "--target=thumb-none-eabi" if plan.target.is_arm else "--target=riscv32"
    arm_flags = [*core_flags, "-mthumb"] if plan.target.is_arm else ["-mcpu=cortex-m0", "-DNET_PORTABLE"]
    for compiler in (
        [tool("gcc"), "-Wcast-align=strict"],
        [tool("clang"), "-Wcast-align", "-fsyntax-only"],
        [tool("clang"), "-Wcast-align", "-ffreestanding", triple, *core_flags],
        [tool("arm-none-eabi-gcc"), "-Wcast-align=strict", *arm_flags],
    ):
        assert run_command(*compiler, *STRICT_FLAGS, "-c", *sources, cwd=tmp_path) == ""


def test_the_plans_cover_per_element_scales_and_softmax(builds):
    graph = builds["scaled"][0].model.graph
    assert graph.get_quantization("input").is_per_element and graph.get_quantization("output").is_per_element
    assert builds["net"][0].model.graph.nodes[-1].operator.name == "integer_softmax"


@pytest.mark.parametrize("language", [("-xc", "-std=c99"), ("-xc++", "-std=c++11")], ids=["c", "c++"])
@pytest.mark.parametrize("compiler", ["arm-none-eabi-gcc", "clang"])
def test_the_public_headers_cause_no_warning(builds, compiler, language, tool, tmp_path):
    includes = (f'#include "{sources[0].parent / name}.h"\n' for name, (_, sources) in builds.items())
    (tmp_path / "main.c").write_text("".join(includes))
    flags = [*language, *STRICT_FLAGS[1:], "-Wunused-const-variable"]
    assert run_command(tool(compiler), *flags, "-c", "main.c", cwd=tmp_path) == ""


@pytest.mark.parametrize("name", PLAN_FACTORIES)
def test_misra_findings_are_the_listed_deviations(builds, name, tool):
    plan, sources = builds[name]
    deviations = set(
        re.findall(r"^Rule ([\d.]+)", render_template("extras/NAME_misra.txt.j2", plan), re.MULTILINE)
    )
    options = [
        "--addon=misra",
        "--std=c99",
        "--platform=arm32-wchar_t4",
        "--quiet",
        "--template={id} {file}:{line}",
    ]
    findings = re.findall(r"misra-c2012-([\d.]+) (.*)", run_command(tool("cppcheck"), *options, *sources))
    assert findings and len(deviations) <= 5
    assert [finding for finding in findings if finding[0] not in deviations] == []
    files = {(rule, Path(location.rpartition(":")[0]).name) for rule, location in findings}
    assert {file for rule, file in files if rule == "10.1"} <= {f"{name}_fixed.h"}


@pytest.mark.parametrize("level", ["-O0", "-Os", "-O3", "-O2 -flto"])
def test_all_models_link_into_one_cpp_image_with_no_library(builds, level, tool, tmp_path):
    gcc, core_flags = tool("arm-none-eabi-gcc"), ["-mcpu=cortex-m4", "-mthumb", *level.split()]
    includes = "".join(f'#include "{sources[0].parent / name}.h"\n' for name, (_, sources) in builds.items())
    calls = " && ".join(f"{name}_self_test()" for name in builds)
    (tmp_path / "main.cpp").write_text(f'{includes}extern "C" bool start() {{ return {calls}; }}\n')
    sources = [source for _, sources in builds.values() for source in sources]
    flags = ["-Wall", "-Werror", "-fno-exceptions", "-DNET_PORTABLE", "-nostdlib", "-Wl,-e,start"]
    run_command(gcc, *core_flags, *flags, "main.cpp", *sources, "-o", "all.elf", cwd=tmp_path)
    symbols = re.findall(
        r" (\w) (\S+)$", run_command(tool("arm-none-eabi-nm"), tmp_path / "all.elf"), re.MULTILINE
    )
    generated = [(kind, name) for kind, name in symbols if not name.startswith("_") and name != "start"]
    assert [name for kind, name in generated if kind in "bBdDC"] == []
    assert [name for kind, name in generated if kind.isupper() and name.partition("_")[0] not in builds] == []


def test_every_macro_has_the_name_prefix(builds):
    for name, (_, sources) in builds.items():
        text = "".join(path.read_text() for path in sources[0].parent.iterdir())
        assert {macro.partition("_")[0] for macro in re.findall(r"#define (\w+)", text)} == {name.upper()}


def test_clipping_is_flagged(builds, tmp_path):
    _, sources = builds["tiny"]
    (tmp_path / "main.c").write_text(
        '#include "tiny.h"\nint main(void) { const int16_t outside = -32768, inside = 9;\n'
        "return tiny_clipped(&outside) && !tiny_clipped(&inside) && tiny_self_test() ? 0 : 1; }\n"
    )
    run_command(
        *ZIG, "-O2", f"-I{sources[0].parent}", tmp_path / "main.c", *sources, "-o", tmp_path / "main.exe"
    )
    assert run_command(tmp_path / "main.exe") == ""


def test_the_expected_output(request):
    """Refresh it with --refresh-expected."""
    files = render_firmware(create_plan(generate_model((4, 3, 2), ["relu", "linear"]), name="tiny"))
    for name in ("tiny.h", "tiny_network.c", "tiny_network_tuned.c"):
        expected = Path(__file__).with_name("expected") / name
        # The hash follows every weight's last bit, which another BLAS may round otherwise.
        text = re.sub(r"\b[0-9a-f]{16}\b", "HASH", files[name])
        if request.config.getoption("--refresh-expected"):
            expected.write_text(text)
        assert text == expected.read_text()
