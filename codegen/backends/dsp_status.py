"""Thumb-2 DSP assembly that scans a layer's stored outputs for saturation."""

from ctgen.codegen.backends.assembly import Listing, format_registers
from ctgen.codegen.backends.dsp_block import CALLER_OUTPUT_SLOT, REGISTERS, STATUS_SLOT, emit_address
from ctgen.ir.operator import Status
from ctgen.ir.operators.dense import IntegerDense

VALUE_REGISTERS = REGISTERS[4:-1]


def build_saturation_scan(layer: IntegerDense, output_offset: int | None, lane_count: int) -> Listing:
    """ORs into r1 the excess of each (output - low) mod 65536 over high - low, which r2 and r3 hold twice."""
    code = Listing(4)
    if not (unsaturated_range := layer.unsaturated_range):
        return code
    low, high = unsaturated_range
    if low:
        code.emit(f"movw r2, #{low & 0xFFFF}", f"movt r2, #{low & 0xFFFF}")
    code.emit(f"movw r3, #{high - low}", f"movt r3, #{high - low}", "movs r1, #0")
    if output_offset is None:
        # The caller's buffer may not be word-aligned.
        code.emit(f"ldr r0, [sp, #{CALLER_OUTPUT_SLOT}]")
        _emit_scan(code, lane_count * layer.output_count, 2, bool(low))
        code.emit("uxth r1, r1")
    else:
        word_count = lane_count * (layer.output_count // 2)
        if layer.output_count % 2:
            # The upper half of each lane's last word is padding.
            emit_address(code, 0, "sp", output_offset + 4 * word_count)
            _emit_scan(code, lane_count, 4, bool(low))
            code.emit("uxth r1, r1")
        emit_address(code, 0, "sp", output_offset)
        _emit_scan(code, word_count, 4, bool(low))
    code.emit(f"ldr r0, [sp, #{STATUS_SLOT}]", "cmp r1, #0", "it ne", f"orrne r0, r0, #{Status.SATURATED:d}")
    code.emit(f"str r0, [sp, #{STATUS_SLOT}]")
    return code


def _emit_scan(code: Listing, element_count: int, element_bytes: int, subtracts_low: bool) -> None:
    def emit_batch(size: int) -> None:
        registers = VALUE_REGISTERS[:size]
        if element_bytes == 4 and size > 1:
            code.emit(f"ldm r0!, {format_registers(registers)}")
        else:
            for index, register in enumerate(registers):
                code.emit(
                    f"{'ldr' if element_bytes == 4 else 'ldrh'} r{register}, [r0, #{element_bytes * index}]"
                )
            code.emit(f"adds r0, #{element_bytes * size}")
        for register in registers:
            if subtracts_low:
                code.emit(f"usub16 r{register}, r{register}, r2")
            code.emit(f"uqsub16 r{register}, r{register}, r3", f"orrs r1, r{register}")

    batch_size = len(VALUE_REGISTERS)
    remainder = element_count
    if element_count >= 3 * batch_size:
        remainder %= batch_size
        emit_address(code, 12, "r0", element_bytes * (element_count - remainder))
        code.emit_directives(".balign 4", "1:")
        emit_batch(batch_size)
        code.emit("cmp r0, r12", "bne 1b")
    for start in range(0, remainder, batch_size):
        emit_batch(min(batch_size, remainder - start))
