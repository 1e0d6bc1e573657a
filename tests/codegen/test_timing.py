"""The longest path, on small functions with cycles counted from the manuals."""

import pytest

from ctgen.codegen.execution.emulator import Core, read_image
from ctgen.codegen.execution.toolchain import build_image, find_cross_compiler
from ctgen.codegen.targets import TARGETS
from ctgen.codegen.timing.longest_path import PathFinder
from ctgen.codegen.timing.stack import StackAnalyzer
from ctgen.common.errors import CheckFailed


def assemble_function(tmp_path, target, body):
    """An emulated core with `body` as a function, the function's address, and a path finder."""
    header = ".syntax unified; .thumb; .thumb_func" if target.is_arm else ""
    lines = f".balign 16; .global harness_run; .type harness_run, %function; {header}; harness_run:; {body}"
    (tmp_path / "f.s").write_text(lines.replace(";", "\n") + "\n")
    build_image(find_cross_compiler(target), target, [tmp_path / "f.s"], tmp_path / "f.elf")
    core = Core(target, read_image(tmp_path / "f.elf"))
    return core, core.image.symbols["harness_run"], PathFinder(core, {}, range(0), max_steps=20_000)


def find_longest_path(tmp_path, target, body, wait_states=0, multiplier_cycles=1):
    _, entry, finder = assemble_function(tmp_path, TARGETS[target].with_multiplier(multiplier_cycles), body)
    return finder.find_path(entry, "all", wait_states)


def compute_stack_bound(tmp_path, body):
    core, entry, finder = assemble_function(tmp_path, TARGETS["cortex-m4"], body)
    return StackAnalyzer(core, finder.decode_instruction, {}).compute_bound(entry)


@pytest.mark.parametrize(
    ("target", "body", "cycles", "branches"),
    [
        # Neighbouring loads overlap, unless the second depends on the first.
        ("cortex-m4", "ldr r2, [r0]; ldr r3, [r0, #4]; bx lr", 2 + 1 + 3, 0),
        ("cortex-m4", "ldr r2, [r0]; ldr r3, [r2]; bx lr", 2 + 2 + 3, 0),
        ("cortex-m4", "ldm r0, {r1, r2, r3}; smlad r1, r2, r3, r1; bx lr", 4 + 1 + 3, 0),
        ("cortex-m4", "ldr r2, [r0, #2]; bx lr", 3 + 3, 0),
        ("cortex-m4", "ldr r2, [r0]; cmp r2, #0; it eq; udiveq r2, r2, r2; bx lr", 2 + 1 + 0 + 12 + 3, 0),
        ("cortex-m4", "ldr r2, [r0]; cmp r2, #0; it eq; bxeq lr; nop; nop; bx lr", 2 + 1 + 0 + 1 + 2 + 3, 1),
        ("cortex-m3", "ldr r2, [r0]; mla r2, r2, r2, r2; bx lr", 2 + 2 + 3, 0),
        ("cortex-m0plus", "movs r2, #10; 1:; subs r2, #1; bne 1b; bx lr", 1 + 10 + 9 * 2 + 1 + 2, 0),
        ("cortex-m0plus", "push {r4, lr}; pop {r4, pc}", 3 + 5, 0),
        # The longer path counts, whether or not the branch is taken.
        ("cortex-m0plus", "ldr r2, [r0]; cmp r2, #0; beq 1f; nop; nop; nop; 1:; bx lr", 3 + 1 + 3 + 2, 1),
        ("cortex-m0plus", "ldr r2, [r0]; cmp r2, #0; beq 1f; bx lr; 1:; nop; nop; bx lr", 3 + 2 + 2 + 2, 1),
        (
            "rv32imc",
            "lw a2, 0(a0); bltz a2, 1f; mul a2, a2, a2; div a2, a2, a2; 1:; ret",
            2 + 1 + 1 + 38 + 2,
            1,
        ),
        ("rv32imc", "li a2, -3; 1:; addi a2, a2, 1; bltz a2, 1b; ret", 1 + 3 + 2 * 3 + 1 + 2, 0),
    ],
)
def test_cycles(tmp_path, target, body, cycles, branches):
    path = find_longest_path(tmp_path, target, body)
    assert (path.stage_cycles["all"], path.data_branches) == (cycles, branches)


PREDICATED_COUNT = "ldr r2, [r0]; cmp r2, #5; it hi; movhi r3, #4"
COUNTDOWN = "1:; subs r3, #1; bne 1b; 2:; bx lr"


def test_a_loop_initialized_in_an_it_block_is_bounded(tmp_path):
    path = find_longest_path(tmp_path, "cortex-m4", f"{PREDICATED_COUNT}; bls 2f; {COUNTDOWN}")
    assert path.instructions == 5 + 4 * 2 + 1


def test_paths_with_separate_back_edges_are_joined(tmp_path):
    body = """movs r3, #100; 1:; ldr r2, [r0]; cmp r2, #0; beq 2f; subs r3, #1; bne 1b; bx lr
              2:; nop; subs r3, #1; bne 1b; bx lr"""
    assert find_longest_path(tmp_path, "cortex-m0plus", body).stage_cycles["all"] == 1 + 100 * 9 - 1 + 2


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("ldr r2, [r0]; 1:; subs r2, #1; bne 1b; bx lr", "loop with a data-dependent exit"),
        ("ldr r2, [r0]; bx r2", "jumps to a data-dependent address"),
        ("ldr r2, [r0]; add sp, r2; bx lr", "data-dependent stack pointer"),
        ("push {lr}; bl harness_run; pop {pc}", "is recursive"),
        # The branch tests other flags than the IT block did.
        (f"{PREDICATED_COUNT}; cmp r2, #9; bls 2f; {COUNTDOWN}", "data-dependent exit"),
        # The iteration count is overwritten after the IT block.
        (f"{PREDICATED_COUNT}; ldr r3, [r1]; bls 2f; {COUNTDOWN}", "data-dependent exit"),
        # The loop is on the path where the IT block was skipped.
        (f"{PREDICATED_COUNT}; bhi 2f; {COUNTDOWN}", "data-dependent exit"),
        # The iteration count is constant on each path, but differs between them.
        (
            "ldr r2, [r0]; movs r3, #2; cbz r2, 1f; movs r3, #9; 1:; subs r3, #1; bne 1b; bx lr",
            "data-dependent exit",
        ),
    ],
)
def test_an_unbounded_path_fails(tmp_path, body, cause):
    with pytest.raises(CheckFailed, match=cause):
        find_longest_path(tmp_path, "cortex-m4", body)


def test_stack_depth_and_wait_states(tmp_path):
    path = find_longest_path(
        tmp_path, "cortex-m4", "push {r4, lr}; sub sp, #40; add sp, #40; pop {r4, pc}", wait_states=5
    )
    assert path.stack_bytes == 48
    assert path.cycles_with_waits == path.stage_cycles["all"] + 5


@pytest.mark.parametrize("cycles", [1, 32])
def test_the_multiplier_option_sets_the_cycles_of_muls(tmp_path, cycles):
    path = find_longest_path(tmp_path, "cortex-m0plus", "muls r0, r1; bx lr", multiplier_cycles=cycles)
    assert path.stage_cycles["all"] == cycles + 2


CALLEE = ".type callee, %function; .thumb_func; callee:; sub sp, #24; add sp, #24; bx lr"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        # The deeper path counts, and a data-dependent loop is no obstacle.
        ("cbz r0, 1f; sub sp, #16; add sp, #16; 1:; subs r0, #1; bne 1b; bx lr", 16),
        (f"push {{r4, lr}}; 1:; bl callee; subs r4, #1; bne 1b; pop {{r4, pc}}; {CALLEE}", 8 + 24),
        (f"push {{r4, lr}}; pop {{r4, lr}}; b callee; {CALLEE}", 24),
        ("push {lr}; sub sp, #8; cmp r0, #0; itt eq; addeq sp, #8; popeq {pc}; add sp, #8; pop {pc}", 12),
        ("ldr r2, =-4000; add sp, r2; ldr r2, =4000; add sp, r2; bx lr", 4000),
    ],
)
def test_stack_bound(tmp_path, body, expected):
    assert compute_stack_bound(tmp_path, body) == expected


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("1:; push {r0}; subs r0, #1; bne 1b; bx lr", "data-dependent stack pointer"),
        ("push {lr}; bl harness_run; pop {pc}", "is recursive"),
        ("bx r0", "data-dependent address"),
    ],
)
def test_an_unbounded_stack_fails(tmp_path, body, cause):
    with pytest.raises(CheckFailed, match=cause):
        compute_stack_bound(tmp_path, body)
