"""What the budget's verdict claims, and the stack sizes in the header."""

import json
import re
import shutil

import numpy as np
import pytest

import ctgen
from ctgen.codegen.bundle.manifest import open_export
from ctgen.codegen.execution.emulator import BUFFERS, STACK_TOP, EmulatedRunner, build_for_core
from ctgen.codegen.execution.toolchain import find_cross_compiler
from tests.support import generate_model

PAINTED_BYTES = 1 << 14


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """An imported model on a Cortex-M0+ with the slow multiplier, exported with no rate."""
    directory = tmp_path_factory.mktemp("imported")
    return ctgen.export(generate_model(), directory, target="cortex-m0plus", multiplier_cycles=32)


def measure_painted_stack(core, function, *arguments):
    """The depth of the lowest byte that the call changes, with two fill patterns."""
    depths = []
    for pattern in (b"\xa5", b"\x5a"):
        core.engine.mem_write(STACK_TOP - PAINTED_BYTES, pattern * PAINTED_BYTES)
        core.call_function(function, *arguments)
        depths.append(len(core.read_memory(STACK_TOP - PAINTED_BYTES, PAINTED_BYTES).lstrip(pattern)))
    return max(depths)


def check_stack_bounds(directory, bounds, cc=None):
    export = open_export(directory)
    image = build_for_core(export.build, export.sources, find_cross_compiler(export.build.target, cc))
    core, buffers = EmulatedRunner(export.build, image).core, [BUFFERS + 4096 * index for index in range(3)]
    core.engine.mem_write(buffers[1], np.random.default_rng(0).bytes(4096))
    assert {export.build.entry, f"{export.build.name}_self_test"} < set(bounds)
    for function, bound in bounds.items():
        # Padding at the end of a frame is reserved but never written.
        assert bound - 64 <= measure_painted_stack(core, function, *buffers) <= bound, function


@pytest.mark.parametrize(
    ("model", "target"), [("ct", "cortex-m4"), ("ct-small", "cortex-m0plus"), ("dga", "rv32imc")]
)
def test_stack_macros_bound_the_painted_stack(builtin_export, model, target):
    result = builtin_export(model, target)
    header = (result.directory / f"{result.name}.h").read_text()
    macros = {
        name.lower(): int(size) for name, size in re.findall(r"#define (\w+)_STACK_BYTES (\d+)u", header)
    }
    assert macros.pop(f"{result.name}_max") == max(macros.values())
    assert macros == result.profile.stack_bytes_by_function
    assert macros[result.profile.entry] == result.profile.stack_bytes
    assert result.profile.compiler.split()[0] in header and "-O2" in header
    check_stack_bounds(result.directory, macros)


@pytest.mark.parametrize("cc", ["arm-none-eabi-gcc -O0", "arm-none-eabi-gcc -Os", "zig -Oz"])
def test_stack_bounds_follow_the_compiler_flags(imported, tool, cc):
    tool("arm-none-eabi-gcc")
    check_stack_bounds(
        imported.directory, ctgen.profile(imported.directory, cc=cc).stack_bytes_by_function, cc
    )


def test_the_slow_multiplier_is_stored_modelled_and_stated(imported, cli):
    slow, fast = ctgen.profile(imported.directory), ctgen.profile(imported.directory, multiplier_cycles=1)
    assert (slow.multiplier_cycles, slow.cycles) == (32, imported.profile.cycles)
    assert slow.cycles - fast.cycles >= 31 * slow.macs
    assert "32-cycle multiplier" in cli("profile", imported.directory, "--rate", 100).out.splitlines()[-1]
    assert "32-cycle multiplier" in (imported.directory / "report.html").read_text()
    assert "1-cycle multiplier" in fast.format_verdict()


@pytest.mark.parametrize("target", ["cortex-m7", "cortex-r5"])
def test_cached_cores_state_that_caches_are_warm(tmp_path, target):
    result = ctgen.export(generate_model(), tmp_path, target=target, rate=100)
    assert "warm caches" in result.profile.format_verdict()
    assert "warm caches" in (tmp_path / "report.html").read_text()
    assert "empty caches" in ctgen.profile(tmp_path, wait_states=3).format_verdict()


def test_an_imported_model_has_no_budget_without_a_rate(imported, cli):
    assert (imported.profile.load, imported.profile.fits, imported.profile.budget.is_enforced) == (
        None,
        None,
        False,
    )
    result = cli("profile", imported.directory, "--clock", "10kHz")
    assert result.status == 0 and "give --rate" in result.out and "Load" not in result.out
    assert f"{imported.profile.cycles:,}" in result.out
    assert cli("profile", imported.directory, "--rate", "1MHz").status == 1


def test_the_portable_target_needs_a_clock_and_a_rate(tmp_path):
    assert not ctgen.export(
        generate_model(), tmp_path / "a", target="portable", rate=1e7
    ).profile.budget.is_enforced
    ctgen.export(generate_model(), tmp_path / "b", target="portable", clock="168MHz")
    assert ctgen.profile(tmp_path / "b", rate=100).budget.is_enforced


def test_a_manifest_without_the_newer_keys_loads(builtin_export, tmp_path):
    path = (
        shutil.copytree(builtin_export("ct-small", "cortex-m0plus").directory, tmp_path / "old")
        / "manifest.json"
    )
    manifest = json.loads(path.read_text())
    del manifest["multiplier_cycles"], manifest["budget"]["clock_known"]
    path.write_text(json.dumps(manifest))
    result = ctgen.profile(path.parent)
    assert (result.multiplier_cycles, result.budget.is_enforced, result.fits) == (1, True, True)
