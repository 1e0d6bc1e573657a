"""The bench and the example, built by CMake and booted in QEMU: a second emulator, independent of ours."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import ctgen
from ctgen.codegen.targets import TARGETS
from tests.support import generate_model

DOCS = Path(__file__).resolve().parents[2] / "docs"


def build_bench(directory, tool, build_directory, *options):
    tool("arm-none-eabi-gcc")
    for step in (["-S", directory / "bench", "-B", build_directory, *options], ["--build", build_directory]):
        process = subprocess.run([tool("cmake"), *step], capture_output=True, text=True)
        assert process.returncode == 0 and "warning" not in process.stderr, process.stderr
    return build_directory / "bench.elf"


def boot_image(image, tool, emulator):
    program, *machine = emulator.split()
    command = [tool(program), *machine, "-nographic", "-semihosting", "-kernel", image]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)


@pytest.fixture(scope="module")
def bench_run(tmp_path_factory, tool):
    """An export, and the log of its STM32F407 image in QEMU."""
    build_directory = tmp_path_factory.mktemp("bench_run")
    result = ctgen.export(generate_model((30, 40, 3)), build_directory / "net", rate=3840)
    image = build_bench(result.directory, tool, build_directory / "build", "-DBOARD=stm32f407")
    return result, boot_image(image, tool, "qemu-system-arm -M netduinoplus2").stderr


def imitate_hardware_log(log, cycles, **changes):
    probe_cycles = {"probe_quick": 4900, "probe_slow": 37600, "probe_slow_again": 37601}
    for key, value in (probe_cycles | {"cycles_fewest": cycles - 3, "cycles_most": cycles} | changes).items():
        log = re.sub(rf"{key} \w+", f"{key} {value}", log)
    return log


@pytest.mark.parametrize(
    ("model", "target"),
    [
        ("ct-small", "cortex-m0plus"),
        ("dga", "cortex-m3"),
        ("ct", "cortex-m4"),
        ("dga", "cortex-m7"),
        ("ct-small", "cortex-m33"),
        ("dga", "rv32imc"),
    ],
)
def test_the_bench_equals_python_and_has_no_timing(model, target, builtin_export, tool, cli, tmp_path):
    if target == "rv32imc":
        tool("riscv64-unknown-elf-gcc")
    directory = builtin_export(model, target).directory
    emulator = f"{TARGETS[target].architecture.qemu} -M {TARGETS[target].boards[0].name}"
    process = boot_image(build_bench(directory, tool, tmp_path), tool, emulator)
    assert process.returncode == 0, process.stderr
    assert {"kernel assembly", "outputs equal", "self_test passed"} < set(process.stderr.splitlines())
    # Nor may it pass when the image was built for a real board, and so names a counter.
    (tmp_path / "log").write_text(process.stderr.replace("counter none", "counter systick"))
    outcome = cli("profile", directory, "--board-log", tmp_path / "log")
    assert outcome.status == 1 and "has no valid timing" in outcome.err


def test_an_emulator_that_counts_instructions_is_no_timing(builtin_export, tool, cli, tmp_path):
    directory = builtin_export("ct-small", "cortex-m0plus").directory
    log = boot_image(
        build_bench(directory, tool, tmp_path), tool, "qemu-system-arm -M microbit -icount 7"
    ).stderr
    assert int(re.search(r"cycles_most (\d+)", log)[1]) > 10_000
    (tmp_path / "log").write_text(log.replace("counter none", "counter systick"))
    assert "has no valid timing" in cli("profile", directory, "--board-log", tmp_path / "log").err


def test_the_bench_fails_on_a_changed_weight_and_supports_a_custom_board_write(bench_run, tool, tmp_path):
    directory = shutil.copytree(bench_run[0].directory, tmp_path / "net")
    weights = directory / "net_weights.c"
    weights.write_text(re.sub(r"(layer2 \*/\D*?)-?\d+", r"\g<1>7", weights.read_text(), count=1))
    process = boot_image(build_bench(directory, tool, tmp_path / "a"), tool, "qemu-system-arm -M mps2-an386")
    assert process.returncode == 1 and "outputs DIFFERENT" in process.stderr
    (tmp_path / "custom_write.c").write_text(
        "const char *last;\nvoid board_write(const char *text) { last = text; }\n"
    )
    image = build_bench(
        directory, tool, tmp_path / "b", f"-DBOARD_WRITE_SOURCE={tmp_path / 'custom_write.c'}"
    )
    assert "bkpt" not in subprocess.check_output([tool("arm-none-eabi-objdump"), "-S", image], text=True)


@pytest.mark.parametrize(("cycles", "status"), [(30_000, 0), (31_000, 1)])
def test_a_boards_cycles_replace_the_model_and_margin(bench_run, cli, tmp_path, cycles, status):
    result, log = bench_run
    lines = ["boot", *log.splitlines()[:4], *imitate_hardware_log(log, cycles).splitlines()]
    (tmp_path / "log").write_text(
        "".join(f"[12:00:01] {line}\r\n" for line in lines), encoding="utf-16", newline=""
    )
    process = cli("profile", result.directory, "--board-log", tmp_path / "log", "--json")
    profile = json.loads(process.out)
    assert (process.status, profile["board_cycles"], profile["budgeted_cycles"], profile["margin"]) == (
        status,
        cycles,
        cycles,
        0,
    )


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        (lambda log: log, 1, "has no valid timing"),
        (lambda log: imitate_hardware_log(log, 3000, counter="none"), 1, "has no valid timing"),
        (lambda log: imitate_hardware_log(log, 3000, model_hash="0123"), 1, "another export"),
        (lambda log: imitate_hardware_log(log, 3000, checksum=1), 1, "differ from Python"),
        (lambda log: imitate_hardware_log(log, 3000, wait_states=0), 1, "0 wait states"),
        (lambda log: imitate_hardware_log(log, 30), 1, "too few"),
        (lambda log: imitate_hardware_log(log, 3000, cycles_most="3x00"), 2, "cycles_most"),
        (lambda log: imitate_hardware_log(log, 3000)[:-12], 2, "no complete bench run"),
    ],
)
def test_an_invalid_log_is_refused(bench_run, cli, tmp_path, change, status, message):
    (tmp_path / "log").write_text(change(bench_run[1]))
    process = cli("profile", bench_run[0].directory, "--board-log", tmp_path / "log")
    assert process.status == status and message in process.err


def test_the_commands_in_the_docs(tool, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    for program in ("cmake", "arm-none-eabi-gcc", "qemu-system-arm"):
        tool(program)
    commands = re.search(r"```sh\n(.*?)```", (DOCS / "firmware.md").read_text(), re.DOTALL)[1]
    process = subprocess.run(
        [tool("sh"), "-ec", commands], cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    flagged = [
        int(sample_count) for sample_count in re.findall(r"flagged as saturated: (\d+)", process.stderr)
    ]
    assert "self-test passed" in process.stderr and flagged[0] > 0 and flagged[1:] == [0, 0]


def test_the_other_build_files_list_the_sources(builtin_export):
    directory = builtin_export("ct").directory
    sources = sorted(path.name for path in directory.glob("*.c"))
    assert json.loads((directory / "library.json").read_text())["build"]["srcFilter"][1:] == [
        f"+<{s}>" for s in sources
    ]
    assert re.findall(r"\.\./(\S+)", (directory / "zephyr/CMakeLists.txt").read_text()) == sources


@pytest.mark.parametrize(
    ("macro", "expected"),
    [
        ("DEFAULT", ["csrc mcountinhibit,1", "csrr a0,mcycle"]),
        ("COUNTER_NO_MCOUNTINHIBIT", ["csrr a0,mcycle"]),
        ("COUNTER_ESP32C3", ["csrw 0x7e0,1", "csrw 0x7e1,1", "csrr a0,0x7e2"]),
        ("ESP_PLATFORM", ["csrw 0x7e0,1", "csrw 0x7e1,1", "csrr a0,0x7e2"]),
    ],
)
def test_the_riscv_counter_uses_only_the_cores_csrs(builtin_export, tool, tmp_path, macro, expected):
    bench = builtin_export("dga", "rv32imc").directory / "bench"
    (tmp_path / "sdkconfig.h").write_text("#define CONFIG_IDF_TARGET_ESP32C3 1\n")
    source = '#include "counter.h"\nuint32_t run(void) { start_counter(); return read_counter(); }\n'
    flags = [
        "-march=rv32imc_zicsr",
        "-mabi=ilp32",
        "-ffreestanding",
        "-O2",
        f"-D{macro}",
        f"-I{bench}",
        "-I.",
    ]
    command = [tool("riscv64-unknown-elf-gcc"), *flags, "-xc", "-c", "-", "-o", "run.o"]
    subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    listing = subprocess.check_output(
        [tool("riscv64-unknown-elf-objdump"), "-d", tmp_path / "run.o"], text=True
    )
    assert [" ".join(match) for match in re.findall(r"\t(csr[rwc])i?\t(\S+)", listing)] == expected


@pytest.mark.parametrize("state", ["-mthumb", "-marm"])
def test_the_bench_compiles_for_a_target_without_a_board(builtin_export, tool, tmp_path, state):
    directory = builtin_export("dga", "cortex-r5").directory
    assert not (directory / "bench/CMakeLists.txt").exists()
    flags = [
        "-mcpu=cortex-r5",
        state,
        "-O2",
        "-Wall",
        "-Werror",
        f"-I{directory}",
        f"-I{directory / 'board'}",
    ]
    sources = directory / "bench/main.c", directory / "board/board.c"
    subprocess.run([tool("arm-none-eabi-gcc"), *flags, "-c", *sources], cwd=tmp_path, check=True)
    listing = subprocess.check_output([tool("arm-none-eabi-objdump"), "-d", tmp_path / "board.o"], text=True)
    assert re.search(r"svc\t(171|0x00123456)", listing)[1] == ("171" if state == "-mthumb" else "0x00123456")
