"""Assembly for cores with only a 32-bit multiply: five accumulators at a time, in the high registers.

r7 points to the weights and r6 to the inputs, which each layer first converts to its multiply's operands:

w8a8:   X = x0 + 65536 x1 times W = w1 + 65536 w0 has x0 w0 + x1 w1 in its upper half.
w16a16: with W = w0 + 32768 + 65536 w1, x0 w0 + x1 w1 = W x0 + (W >> 16)(x1 - 65536 x0) - 32768 x0, which
        avoids unpacking w0. The last term is the same for every neuron, and is subtracted from the biases.

Only Cortex-M0 instructions are used, so the registers hold one channel at a time.
"""

from ctgen.codegen.backends.assembly import (
    THUMB_CONDITION,
    AssemblyChain,
    AssemblyFunction,
    CoreRequirement,
    Listing,
    Section,
    build_layer_section,
    format_push_cfi,
    format_registers,
    rank_unroll_factors,
)
from ctgen.codegen.backends.dense_chain import DenseChain, define_chain_rule
from ctgen.codegen.backends.lanes import group_channels
from ctgen.codegen.backends.packing import (
    append_activation_tables,
    build_step_table,
    count_steps,
    wrap_to_int32,
)
from ctgen.common.arrays import Ints
from ctgen.ir.operator import Status
from ctgen.ir.operators.dense import IntegerDense

REQUIREMENT = CoreRequirement(
    "a little-endian Arm Cortex core", f"{THUMB_CONDITION} && defined(__ARM_ARCH_PROFILE)"
)
ACCUMULATORS = (8, 10, 11, 12, 14)
"""r9 is the platform register, which interrupt handlers may rely on."""
SAVED_LOW, SAVED_HIGH = (4, 5, 6, 7, 14), (8, 10, 11)
SAVED_LOW_BYTES, SAVED_BYTES = 4 * len(SAVED_LOW), 4 * len(SAVED_LOW + SAVED_HIGH)
# The stack frame: these slots, the operands, then a hidden layer's outputs.
CALLER_OUTPUT, OUTPUT, OUTPUT_END, TABLE, OPERAND_END, COMMON_TERM, CLIP_MASK, SATURATION_MASK, OPERANDS = (
    range(0, 36, 4)
)
MAX_SP_OFFSET = 1020
MAX_LOOP_BYTES = 1500
"""With the activation, the loop stays in range of a 16-bit branch."""
BYTE_COST, SIZE_OPTIMIZED_BYTE_COST = 0.15, 3.0
MONITOR_INSTRUCTIONS = {
    ("upper", False): ("orrs r1, r3",),
    ("both", True): ("orrs r1, r3",),
    ("upper", True): ("bics r3, r2", "orrs r1, r3"),
    ("both", False): ("orrs r1, r3", "cmp r0, #1", "sbcs r3, r3", "orrs r1, r3"),
}
"""By monitor and signedness: after the clamp of r0, these set r1 to all ones if r0 is saturated."""


def plan_chain(chain: DenseChain) -> AssemblyChain:
    layers, feature_bits, monitors_features = chain.layers, chain.input_bits, chain.monitors_input
    tables, activation_offsets = append_activation_tables(
        chain,
        [
            build_step_table(number, layer, len(ACCUMULATORS), _pack_pair)
            for number, layer in chain.numbered_layers
        ],
    )
    hidden_offset = OPERANDS + 8 * max(map(count_steps, layers))
    frame_bytes = hidden_offset + 4 * max(((layer.output_count + 1) // 2 for layer in layers[:-1]), default=0)
    sections = [_build_prologue(frame_bytes, chain.monitors_layers)]
    for index, layer in enumerate(layers):
        code = Listing(2)
        if index:
            _emit_address(code, 6, "sp", hidden_offset)
        _emit_operands(code, layer, None if index else feature_bits, monitors_features and not index)
        if layer.activation_table:
            _emit_address(code, 0, "r7", activation_offsets[index])
            code.emit(f"str r0, [sp, #{TABLE}]")
        if index < len(layers) - 1:
            _emit_address(code, 5, "sp", hidden_offset)
        else:
            code.emit(f"ldr r5, [sp, #{CALLER_OUTPUT}]")
        code.emit(f"str r5, [sp, #{OUTPUT}]")
        full_blocks, remainder = divmod(layer.output_count, len(ACCUMULATORS))
        for row_count, block_count in ((len(ACCUMULATORS), full_blocks), (remainder, 1)):
            if row_count and block_count:
                _emit_blocks(
                    code,
                    layer,
                    row_count,
                    block_count,
                    SIZE_OPTIMIZED_BYTE_COST if chain.optimize_size else BYTE_COST,
                )
        sections.append(build_layer_section(chain.first_number + index, layer, code.lines))
    sections.append(_build_epilogue(frame_bytes, monitors_features, chain.monitors_layers))
    saves = (f".save {format_registers(registers)}" for registers in (SAVED_LOW, SAVED_HIGH))
    function = AssemblyFunction(sections, (*saves, f".pad #{frame_bytes}"))
    return AssemblyChain(
        chain, group_channels(chain.channel_count, can_share_weights=False), {1: function}, tables
    )


def _pack_pair(even: Ints, odd: Ints) -> Ints:
    return wrap_to_int32(even + 32768 + (odd << 16))


def _build_prologue(frame_bytes: int, monitors_layers: bool) -> Section:
    code = Listing(2, [f"push {format_registers(SAVED_LOW)}", *format_push_cfi(SAVED_LOW, SAVED_LOW_BYTES)])
    code.emit(*(f"mov r{low}, r{high}" for low, high in enumerate(SAVED_HIGH, 4)), "push {r4, r5, r6}")
    code.emit_directives(*format_push_cfi(SAVED_HIGH, SAVED_BYTES))
    _emit_constant(code, 3, frame_bytes)
    code.emit("negs r3, r3", "add sp, r3")
    code.emit_directives(f".cfi_def_cfa_offset {SAVED_BYTES + frame_bytes}")
    code.emit(f"str r1, [sp, #{CALLER_OUTPUT}]", "mov r7, r2", "mov r6, r0")
    if monitors_layers:
        code.emit("movs r0, #0", f"str r0, [sp, #{SATURATION_MASK}]")
    return Section("Save registers.", code.lines)


def _build_epilogue(frame_bytes: int, monitors_features: bool, monitors_layers: bool) -> Section:
    code = Listing(2, [f"movs r0, #{Status.SATURATED * monitors_layers:d}"])
    if monitors_layers:
        code.emit(f"ldr r1, [sp, #{SATURATION_MASK}]", "ands r0, r1")
    if monitors_features:
        code.emit(f"ldr r1, [sp, #{CLIP_MASK}]", "lsrs r1, r1, #31", "orrs r0, r1")
    _emit_constant(code, 3, frame_bytes)
    code.lines += ["add sp, r3", f".cfi_def_cfa_offset {SAVED_BYTES}"]
    code.lines += ["pop {r4, r5, r6}", f".cfi_def_cfa_offset {SAVED_LOW_BYTES}"]
    code.emit_directives(*(f".cfi_register r{high}, r{low}" for low, high in enumerate(SAVED_HIGH, 4)))
    code.emit(*(f"mov r{high}, r{low}" for low, high in enumerate(SAVED_HIGH, 4)), "pop {r4, r5, r6, r7, pc}")
    return Section("Return the status.", code.lines)


def _emit_constant(code: Listing, register: int, value: int) -> None:
    high_byte, *low_bytes = value.to_bytes(max(1, (value.bit_length() + 7) // 8), "big")
    code.emit(f"movs r{register}, #{high_byte}")
    for byte in low_bytes:
        code.emit(f"lsls r{register}, r{register}, #8")
        if byte:
            code.emit(f"adds r{register}, #{byte}")


def _emit_address(code: Listing, register: int, base: str, offset: int) -> None:
    if base == "sp" and offset <= MAX_SP_OFFSET:
        code.emit(f"add r{register}, sp, #{offset}")
    else:
        _emit_constant(code, register, offset)
        code.emit(f"add r{register}, {base}")


def _emit_loop_branch(code: Listing, label: int, label_offset: int) -> None:
    """Branches to `label` unless the Z flag is set; `label_offset` is the listing's byte count there."""
    if code.byte_count - label_offset < 240:
        code.emit(f"bne {label}b")
    else:
        code.emit("beq 3f", f"b {label}b")
        code.emit_directives("3:")


def _emit_clamp(code: Listing, value: int, signed: bool, threshold: int = 4) -> None:
    """Clamps to the limit 2^n - 1 in r4, and to zero or the limit's complement, without a branch.

    Leaves the value's sign mask in r2, and all ones in r3 if its magnitude exceeded register `threshold`.
    """
    code.emit(f"asrs r2, r{value}, #31", f"{'eors' if signed else 'bics'} r{value}, r2")
    code.emit(f"cmp r{threshold}, r{value}", "sbcs r3, r3", f"orrs r{value}, r3", f"ands r{value}, r4")
    if signed:
        code.emit(f"eors r{value}, r2")


def _emit_operands(code: Listing, layer: IntegerDense, feature_bits: int | None, monitored: bool) -> None:
    """Converts the 16-bit inputs at r6: features to clamp, or with None a word-aligned hidden buffer."""
    is_w8a8 = layer.arithmetic == "w8a8"
    clamps = feature_bits is not None and feature_bits < 16

    def emit_pair(offset: int, value_count: int = 2) -> None:
        if feature_bits is None and value_count == 2:
            code.emit(f"ldr r1, [r6, #{offset}]", "sxth r0, r1", "asrs r1, r1, #16")
        else:
            if value_count == 1:
                code.emit("movs r1, #0")
            for register in range(value_count):
                code.emit(
                    f"ldrh r{register}, [r6, #{offset + 2 * register}]", f"sxth r{register}, r{register}"
                )
                if clamps:
                    _emit_clamp(code, register, signed=True)
                if clamps and monitored:
                    code.emit("add r10, r3")
        if is_w8a8:
            code.emit("lsls r1, r1, #16", "adds r0, r0, r1", "stm r5!, {r0}")
        else:
            code.emit("add r11, r0", "lsls r2, r0, #16", "subs r1, r1, r2", "stm r5!, {r0, r1}")

    _emit_address(code, 5, "sp", OPERANDS)
    if feature_bits and clamps:
        _emit_constant(code, 4, (1 << (feature_bits - 1)) - 1)
    # r10 counts down for each clipped feature, and r11 accumulates the even inputs.
    if monitored or not is_w8a8:
        code.emit("movs r0, #0", "mov r10, r0", "mov r11, r0")
    iteration_count, remainder = divmod(layer.input_count, 4)
    if iteration_count:
        _emit_address(code, 0, "r6", 8 * iteration_count)
        code.emit("mov r8, r0")
        code.emit_directives("1:")
        emit_pair(0)
        emit_pair(4)
        code.emit("adds r6, #8", "cmp r6, r8", "bne 1b")
    for index in range(0, remainder, 2):
        emit_pair(2 * index, min(2, remainder - index))
    if monitored:
        code.emit("mov r0, r10", f"str r0, [sp, #{CLIP_MASK}]")
    if (end_offset := OPERANDS + 8 * count_steps(layer)) > MAX_SP_OFFSET:
        _emit_address(code, 0, "sp", end_offset)
        code.emit(f"str r0, [sp, #{OPERAND_END}]")
    if not is_w8a8:
        code.emit("mov r0, r11", "lsls r0, r0, #15", f"str r0, [sp, #{COMMON_TERM}]")


def _emit_blocks(
    code: Listing, layer: IntegerDense, row_count: int, block_count: int, byte_cost: float
) -> None:
    if block_count > 1:
        _emit_address(code, 0, "r5", 2 * row_count * block_count)
        code.emit(f"str r0, [sp, #{OUTPUT_END}]")
        code.emit_directives("1:")
    outer_offset = code.byte_count
    code.emit(f"ldm r7!, {format_registers(range(row_count))}")
    if layer.arithmetic != "w8a8":
        code.emit(f"ldr r6, [sp, #{COMMON_TERM}]", *(f"subs r{row}, r{row}, r6" for row in range(row_count)))
    code.emit(*(f"mov r{ACCUMULATORS[row]}, r{row}" for row in range(row_count)))
    _emit_address(code, 6, "sp", OPERANDS)
    step_count = count_steps(layer)
    factor = rank_unroll_factors(step_count, 11 * row_count + 4, MAX_LOOP_BYTES, 6 * block_count, byte_cost)[
        0
    ]
    _emit_steps(code, layer, row_count, step_count % factor if factor else step_count)
    if factor:
        code.emit_directives("2:")
        inner_offset, end_offset = code.byte_count, OPERANDS + 8 * step_count
        _emit_steps(code, layer, row_count, factor)
        code.emit(
            f"ldr r0, [sp, #{OPERAND_END}]" if end_offset > MAX_SP_OFFSET else f"add r0, sp, #{end_offset}"
        )
        code.emit("cmp r6, r0")
        _emit_loop_branch(code, 2, inner_offset)
    _emit_activation(code, layer, row_count)
    if block_count > 1:
        code.emit(f"ldr r0, [sp, #{OUTPUT_END}]", "cmp r5, r0")
        _emit_loop_branch(code, 1, outer_offset)


def _emit_steps(code: Listing, layer: IntegerDense, row_count: int, step_count: int) -> None:
    """A weight load spans steps, so that it fills r0 to r3 whatever `row_count` is."""
    is_w8a8 = layer.arithmetic == "w8a8"
    rows = list(range(row_count)) * step_count
    while rows:
        # A 16-bit product needs a scratch register, except in a step's last row, which may overwrite r4.
        batch_size = 2 if is_w8a8 else 4 if rows[0] == row_count - 1 else 3
        batch, rows = rows[:batch_size], rows[batch_size:]
        code.emit(f"ldm r7!, {format_registers(range(len(batch) * (2 if is_w8a8 else 1)))}")
        for index, row in enumerate(batch):
            if row == 0:
                code.emit("ldm r6!, {r4, r5}")
            if is_w8a8:
                first, second = f"r{2 * index}", f"r{2 * index + 1}"
                code.emit(f"muls {first}, r4, {first}", f"muls {second}, r5, {second}")
                code.emit(f"adds {first}, {first}, {second}", f"asrs {first}, {first}, #16")
            elif row == row_count - 1:
                first = f"r{index}"
                code.emit(f"muls r4, {first}, r4", f"asrs {first}, {first}, #16")
                code.emit(f"muls {first}, r5, {first}", f"adds {first}, {first}, r4")
            else:
                first, second = f"r{index}", "r0" if index else "r3"
                code.emit(f"asrs {second}, {first}, #16", f"muls {first}, r4, {first}")
                code.emit(f"muls {second}, r5, {second}", f"adds {first}, {first}, {second}")
            code.emit(f"add r{ACCUMULATORS[row]}, {first}")


def _emit_activation(code: Listing, layer: IntegerDense, row_count: int) -> None:
    monitor_instructions = MONITOR_INSTRUCTIONS.get((layer.monitor, layer.signed), ())
    code.emit(f"ldr r5, [sp, #{OUTPUT}]")
    _emit_constant(code, 4, layer.clamp[1])
    if layer.activation_table:
        code.emit(f"ldr r6, [sp, #{TABLE}]")
    if monitor_instructions:
        code.emit("subs r6, r4, #1", f"ldr r1, [sp, #{SATURATION_MASK}]")
    for row in range(row_count):
        code.emit(f"mov r0, r{ACCUMULATORS[row]}")
        if layer.shift:
            code.emit(f"{'asrs' if layer.shift > 0 else 'lsls'} r0, r0, #{abs(layer.shift)}")
        _emit_clamp(code, 0, layer.signed, threshold=6 if monitor_instructions else 4)
        if layer.activation_table and layer.activation_table.slopes is None:
            code.emit("lsls r0, r0, #1", "ldrh r0, [r6, r0]")
        elif layer.activation_table:
            code.emit(
                f"asrs r1, r0, #{layer.activation_table.fraction_bits}", "lsls r1, r1, #2", "ldr r1, [r6, r1]"
            )
            code.emit("asrs r2, r1, #16", "muls r0, r2, r0", "asrs r0, r0, #16", "adds r0, r0, r1")
        code.emit(*monitor_instructions, f"strh r0, [r5, #{2 * row}]")
    if monitor_instructions:
        code.emit(f"str r1, [sp, #{SATURATION_MASK}]")
    code.emit(f"adds r5, #{2 * row_count}", f"str r5, [sp, #{OUTPUT}]")


KERNEL_RULES = (define_chain_rule(plan_chain, cycles_per_mac=3.5),)
