"""The assembly kernels under instrumentation flags, unwinders, both Arm states and unsuitable cores."""

import functools
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import unicorn
from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile

import ctgen
from ctgen.codegen.execution.emulator import BUFFERS, STACK_TOP, Core, read_image
from ctgen.codegen.execution.toolchain import LINKER_SCRIPT
from ctgen.ir.interpreter import run_graph
from tests.codegen.graphs import replace_operators
from tests.support import create_plan, generate_model, write_firmware

MODEL = generate_model((21, 13, 70, 3), ["relu", "tanh", "linear"])
CHANNELS = 5
KERNEL_SOURCES = ("net_network.c", "net_network_tuned.c", "net_weights.c")
OUTPUT_ADDRESS = BUFFERS + 0x1000
FLAG_SETS = (
    "-O0 -fstack-protector-all",
    "-O2 -flto -fstack-protector-all",
    "-O2 -finstrument-functions",
    "-O1 --coverage",
    "-O2 -pg",
    "-Os -g -funwind-tables -fno-omit-frame-pointer -flto",
)


def run_command(*command, cwd=None):
    process = subprocess.run(
        list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd=cwd, timeout=60
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout + process.stderr


def get_compiler(tool, compiler, target):
    flags = [*target.gcc_flags.split(), "-ffreestanding", *["-mthumb", "-ffixed-r9"] * target.is_arm]
    if compiler == "gcc":
        return [tool("arm-none-eabi-gcc" if target.is_arm else "riscv64-unknown-elf-gcc"), *flags]
    tool("ld.lld")
    triple = "arm-none-eabi" if target.is_arm else "riscv32-unknown-elf"
    # Older releases of lld cannot relax RISC-V code.
    return [
        tool("clang"),
        f"--target={triple}",
        "-fuse-ld=lld",
        *flags,
        *["-mno-relax"] * (not target.is_arm),
    ]


def get_kernel_symbol(plan):
    (kernel,) = plan.tuned[0].kernels
    return f"net_{kernel.name}_x{kernel.layout.groups[0].lane_count}"


def compute_reference(plan):
    """Returns features, outputs and statuses, with one row per call."""
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (8 * CHANNELS, 21)) * np.geomspace(10, 32767, 8 * CHANNELS)[:, None]
    features = features.astype(np.int16)
    (outputs,), statuses = run_graph(plan.model.graph, [features])
    return (
        features.reshape(8, -1),
        outputs.reshape(8, -1),
        np.bitwise_or.reduce(statuses.reshape(8, -1), axis=1),
    )


@pytest.fixture(scope="module")
def get_firmware(tmp_path_factory):
    """Returns a function from a target's name to a plan with monitored layers, and its directory."""

    @functools.cache
    def write_target(target):
        plan, directory = create_plan(MODEL, target, 16, CHANNELS), tmp_path_factory.mktemp(target)
        clamp, first, second, last = (node.operator for node in plan.model.graph.nodes)
        layers = replace(first, monitor="upper"), second, replace(last, monitor="both")
        plan = replace_operators(plan, [clamp, *layers])
        write_firmware(plan, directory)
        return plan, directory

    return write_target


@pytest.fixture(scope="module")
def get_driver(get_firmware, tool, tmp_path_factory):
    """Returns a function from a target's name to its QEMU board, and the arguments that link the driver."""

    @functools.cache
    def build_driver(target):
        (plan, firmware), directory = get_firmware(target), tmp_path_factory.mktemp("driver")
        ctgen.export(MODEL, directory / "export", target=target, name="net")
        support = directory / "export/board"
        features, outputs, statuses = compute_reference(plan)
        declarations = (
            f"int16_t features[][{features.shape[1]}] = {features.tolist()}",
            f"int16_t expected[][{outputs.shape[1]}] = {outputs.tolist()}",
            f"uint32_t statuses[] = {statuses.tolist()}",
        )
        text = "".join(f"static const {declaration};\n" for declaration in declarations)
        braces = str.maketrans("[]", "{}")
        (directory / "vectors.h").write_text(re.sub("= .*", lambda match: match[0].translate(braces), text))
        sources = Path(__file__).with_name("flags_driver.c"), support / "board.c", support / "startup.c"
        compiler = [*get_compiler(tool, "gcc", plan.target), *["-mno-relax"] * (not plan.target.is_arm)]
        run_command(
            *compiler,
            "-O2",
            "-ffunction-sections",
            "-I.",
            f"-I{support}",
            f"-I{firmware}",
            "-c",
            *sources,
            cwd=directory,
        )
        board = plan.target.boards[0]
        return board, [*directory.glob("*.o"), "-Wl,--gc-sections", f"-T{support / board.name}.ld"]

    return build_driver


@pytest.mark.parametrize("flags", FLAG_SETS)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "cortex-m33", "rv32imc"])
def test_flags_change_neither_results_nor_r9(
    target, compiler, flags, get_firmware, get_driver, tool, tmp_path
):
    (plan, firmware), (board, link_arguments) = get_firmware(target), get_driver(target)
    command = get_compiler(tool, compiler, plan.target)
    run_command(*command, *flags.split(), "-c", *(firmware / name for name in KERNEL_SOURCES), cwd=tmp_path)
    link_flags = [flag for flag in flags.split() if flag not in ("--coverage", "-pg")]
    objects = tmp_path.glob("*.o")
    run_command(*command, *link_flags, "-nostdlib", *objects, *link_arguments, "-o", tmp_path / "image.elf")
    program, *machine = *plan.target.architecture.qemu.split(), "-M", board.name
    options = ["-nographic", "-semihosting", "-icount", "0", "-kernel", tmp_path / "image.elf"]
    output = run_command(tool(program), *machine, *options)
    assert output.splitlines()[-3:] == ["assembly yes", "results correct", "r9 constant"]


def link_for_emulator(command, firmware, directory, *extra_sources):
    sources = [*(firmware / name for name in KERNEL_SOURCES), *extra_sources]
    run_command(*command, "-c", *sources, cwd=directory)
    objects = [directory / f"{source.stem}.o" for source in sources]
    run_command(*command, "-nostdlib", f"-T{LINKER_SCRIPT}", *objects, "-o", directory / "image.elf")
    return read_image(directory / "image.elf")


@pytest.mark.parametrize("flags", ["-marm -O0", "-marm -O2", "-marm -O2 -flto", "-mthumb -O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_cortex_r5_runs_the_kernel_in_both_states(compiler, flags, get_firmware, tool, tmp_path):
    plan, firmware = get_firmware("cortex-r5")
    (tmp_path / "entry.c").write_text(
        '#include "net_network.h"\n__attribute__((target("thumb"), used))\n'
        "uint32_t enter(const int16_t *input, int16_t *output) { return net_network(input, output); }\n"
    )
    command = [*get_compiler(tool, compiler, plan.target), *flags.split(), f"-I{firmware}"]
    image = link_for_emulator(command, firmware, tmp_path, tmp_path / "entry.c")
    assert "net_x3_layer_1" in image.symbols
    core = Core(plan.target, image)
    for features, outputs, status in zip(*compute_reference(plan), strict=True):
        core.engine.mem_write(BUFFERS, features.tobytes())
        core.call_function("enter", BUFFERS, OUTPUT_ADDRESS)
        assert (core.read_memory(OUTPUT_ADDRESS, outputs.nbytes), core.read_register(0)) == (
            outputs.tobytes(),
            status,
        )


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "rv32imc"])
def test_dwarf_recovers_the_callers_registers_at_every_instruction(
    target, compiler, get_firmware, tool, tmp_path
):
    plan, firmware = get_firmware(target)
    image = link_for_emulator([*get_compiler(tool, compiler, plan.target), "-O2", "-g"], firmware, tmp_path)
    symbol = get_kernel_symbol(plan)
    with (tmp_path / "image.elf").open("rb") as stream:
        entries = ELFFile(stream).get_dwarf_info().CFI_entries()
        fde = next(
            entry
            for entry in entries
            if isinstance(entry, FDE) and entry["initial_location"] == image.symbols[symbol]
        )
        rows = fde.get_decoded().table
    core, initial_values, addresses = Core(plan.target, image), {}, set()
    preserved = [*range(4, 12), 14] if plan.target.is_arm else [1, 3, 4, 8, 9, *range(18, 28)]
    for register in preserved:
        core.write_register(register, 0x5A00 + register)

    def check_frame(_engine, address, _size, _user):
        if address in addresses:
            return
        addresses.add(address)
        row = max((row for row in rows if row["pc"] <= address), key=lambda row: row["pc"])
        assert core.read_register(row["cfa"].reg) + row["cfa"].offset == STACK_TOP
        for register in preserved:
            rule = row.get(register)
            if rule and rule.type == "OFFSET":
                assert STACK_TOP + rule.arg >= core.read_register(plan.target.architecture.stack_pointer)
                value = int.from_bytes(core.read_memory(STACK_TOP + rule.arg, 4), "little")
            else:
                value = core.read_register(rule.arg if rule else register)
            assert value == initial_values.setdefault(register, value), (hex(address), register)

    core.engine.hook_add(unicorn.UC_HOOK_CODE, check_frame)
    core.call_function(symbol, BUFFERS, OUTPUT_ADDRESS, image.symbols["net_weights"])
    assert len(addresses) > 200


@pytest.mark.parametrize(
    ("compiler", "flags", "has_entry"),
    [
        ("gcc", "-O2", False),
        ("gcc", "-O0 -funwind-tables", True),
        ("gcc", "-O2 -fexceptions -funwind-tables", True),
        ("clang", "-O2", True),
    ],
)
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4"])
def test_ehabi_describes_the_frame_if_the_compiler_emits_tables(
    target, compiler, flags, has_entry, get_firmware, tool, tmp_path
):
    plan, firmware = get_firmware(target)
    command = [*get_compiler(tool, compiler, plan.target), *flags.split()]
    run_command(*command, "-c", firmware / "net_network_tuned.c", "-o", tmp_path / "kernel.o")
    tables = run_command(tool("arm-none-eabi-readelf"), "--unwind", tmp_path / "kernel.o")
    symbol = get_kernel_symbol(plan)
    assert ("exidx" in tables) == (symbol in tables) == has_entry
    assert " U __aeabi" not in run_command(tool("arm-none-eabi-nm"), tmp_path / "kernel.o")
    if has_entry:
        opcodes = (
            tables.partition(f"exidx.text.{symbol}'")[2].partition("Compact model")[2].partition("\n\n")[0]
        )
        frame_bytes = sum(map(int, re.findall(r"vsp \+ (\d+)", opcodes))) + 4 * len(
            re.findall(r"\br\d+", opcodes)
        )
        core, stack_pointers = Core(plan.target, link_for_emulator(command, firmware, tmp_path)), set()
        core.engine.hook_add(unicorn.UC_HOOK_CODE, lambda *_: stack_pointers.add(core.read_register(13)))
        core.call_function(symbol, BUFFERS, OUTPUT_ADDRESS, core.image.symbols["net_weights"])
        assert frame_bytes == STACK_TOP - min(stack_pointers)


def preprocess_header(tool, firmware, flags):
    """Returns the value of NET_ASSEMBLY, or "error"."""
    command = [
        tool("clang"),
        *flags.split(),
        "-ffreestanding",
        "-Wundef",
        "-Werror",
        "-E",
        "-dM",
        firmware / "net_network.h",
    ]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        assert "cannot use the" in process.stderr and "define NET_PORTABLE" in process.stderr
        return "error"
    return int(re.search(r"#define NET_ASSEMBLY (\d)", process.stdout)[1])


@pytest.mark.parametrize(
    ("target", "flags", "expected"),
    [
        ("cortex-m33", "--target=arm-none-eabi -mcpu=cortex-m33+nodsp", "error"),
        ("cortex-m4", "--target=arm-none-eabi -mcpu=cortex-m3", "error"),
        ("cortex-m4", "--target=arm-none-eabi -mcpu=arm1176jzf-s", "error"),
        ("cortex-m4", "--target=arm-none-eabi -mcpu=cortex-m4 -fgnuc-version=0", "error"),
        ("cortex-m4", "--target=riscv32-unknown-elf", "error"),
        ("cortex-r5", "--target=armeb-none-eabi -mcpu=cortex-r5", "error"),
        ("cortex-m0plus", "--target=aarch64-none-elf", "error"),
        ("rv32imc", "--target=riscv32-unknown-elf -march=rv32ic", "error"),
        ("rv32imc", "--target=riscv64-unknown-elf", "error"),
        ("cortex-m4", "--target=arm-none-eabi -mcpu=cortex-m7", 1),
        ("cortex-m0plus", "--target=arm-none-eabi -mcpu=cortex-m4", 1),
        ("cortex-m4", "--target=thumbv7-linux-gnueabihf -mthumb", 1),
        ("cortex-m4", "--target=armv7-linux-gnueabihf -marm", 0),
        ("cortex-m4", "--target=powerpc64-linux-gnu", 0),
        ("cortex-m0plus", "--target=aarch64-linux-gnu", 0),
        ("cortex-m4", "--target=arm64-apple-macos", 0),
        ("rv32imc", "--target=x86_64-pc-windows-msvc", 0),
        ("portable", "--target=armeb-none-eabi -mcpu=cortex-r5", 0),
    ],
)
def test_only_a_cross_build_without_its_kernel_is_an_error(target, flags, expected, get_firmware, tool):
    _, firmware = get_firmware(target)
    assert preprocess_header(tool, firmware, flags) == expected
    assert preprocess_header(tool, firmware, f"{flags} -DNET_PORTABLE") == 0
