"""Bits flipped in a build image."""

import numpy as np
import pytest

from ctgen.codegen.execution.emulator import BUFFERS, EmulatedRunner, build_for_core
from ctgen.codegen.execution.toolchain import find_cross_compiler
from tests.support import create_plan, generate_model, write_firmware

BUSY, OK, FAILED = range(3)


@pytest.fixture(scope="module", params=["portable", "cortex-m4", "cortex-m0plus"])
def build(request, tmp_path_factory):
    plan = create_plan(generate_model((9, 14, 3), "tanh"), request.param, 8)
    sources = write_firmware(plan, tmp_path_factory.mktemp("image"))
    return plan, build_for_core(plan, sources, find_cross_compiler(plan.target))


def flip_bit(runner, address, bit):
    runner.core.engine.mem_write(address, bytes([runner.core.read_memory(address, 1)[0] ^ 1 << bit]))


def collect_crc_statuses(runner, slice_bytes, call_count):
    runner.core.call_function("net_crc_init", BUFFERS)
    return [
        runner.core.call_function("net_crc_step", BUFFERS, slice_bytes) or runner.core.read_register(0)
        for _ in range(call_count)
    ]


def test_any_flipped_weight_bit_is_detected(build):
    runner, rng = EmulatedRunner(*build), np.random.default_rng(0)
    start, size = build[1].symbols["net_weights"], runner.read_metadata().weights_bytes
    call_count = -(-size // 500)
    for offset in (0, size - 1, *rng.integers(size, size=12).tolist()):
        bit = int(rng.integers(8))
        flip_bit(runner, start + offset, bit)
        assert not runner.run_self_test()
        assert collect_crc_statuses(runner, 500, call_count) == [BUSY] * (call_count - 1) + [FAILED]
        flip_bit(runner, start + offset, bit)
    assert runner.run_self_test()
    assert collect_crc_statuses(runner, 500, 2 * call_count) == ([BUSY] * (call_count - 1) + [OK]) * 2


def test_the_self_test_runs_the_real_kernel(build):
    runner, symbols = EmulatedRunner(*build), build[1].symbols
    return_instruction = b"\x70\x47"
    runner.core.engine.mem_write(symbols["net_run_layers_1_x1"], return_instruction)
    assert collect_crc_statuses(runner, 1 << 20, 1) == [OK]
    assert not runner.run_self_test()
