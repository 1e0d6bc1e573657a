"""RV32IM assembly: as many accumulators as the registers hold, with the lanes sharing each weight load.

a0 points to the inputs, a1 to the outputs, a2 to the weights and a5 to the activation table; a3 and a4 hold
the loops' end addresses. w8a8 layers hold two inputs per word, as `pack_w8a8_weights` explains.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ctgen.codegen.backends.assembly import (
    AssemblyChain,
    AssemblyFunction,
    CoreRequirement,
    Listing,
    Section,
    build_layer_section,
    rank_unroll_factors,
)
from ctgen.codegen.backends.dense_chain import DenseChain, define_chain_rule
from ctgen.codegen.backends.lanes import group_channels
from ctgen.codegen.backends.packing import (
    append_activation_tables,
    build_step_table,
    count_steps,
    pack_halfwords,
)
from ctgen.ir.operator import Status
from ctgen.ir.operators.dense import IntegerDense

REQUIREMENT = CoreRequirement(
    "a little-endian RV32I core with the M extension",
    "defined(__riscv_mul) && (__riscv_xlen == 32) && !defined(__riscv_32e)",
)
SAVED_REGISTERS = ("ra", *(f"s{number}" for number in range(12)))
REGISTERS = ("a6", "a7", "t4", "t5", "t6", *SAVED_REGISTERS)
"""For the inputs and the accumulators; t0 to t3 are scratch."""
# The stack frame: the saved registers, these slots, then two buffers.
CALLER_OUTPUT, CLIP_MASK, SATURATION_MASK, BUFFER_OFFSET = range(4 * len(SAVED_REGISTERS), 68, 4)
MAX_OFFSET = 2047
MAX_LOOP_BYTES = 2000
BYTE_COST, SIZE_OPTIMIZED_BYTE_COST = 0.15, 3.0
MONITOR_INSTRUCTIONS = {
    ("upper", False): ("or a0, a0, t1",),
    ("both", True): ("or a0, a0, t1",),
    ("upper", True): ("sltu t1, t0, t1", "neg t1, t1", "or a0, a0, t1"),
    ("both", False): ("or a0, a0, t1", "seqz t1, t2", "neg t1, t1", "or a0, a0, t1"),
}
"""By monitor and signedness: after the clamp of t2, these set a0 to all ones if t2 is saturated."""


def plan_chain(chain: DenseChain) -> AssemblyChain:
    layers, feature_bits, monitors_features = chain.layers, chain.input_bits, chain.monitors_input
    max_stride = max(*map(_get_stride, layers), 2 * layers[-1].output_count)
    groups = group_channels(chain.channel_count, can_share_weights=3 * max_stride <= MAX_OFFSET)
    max_rows = min(len(REGISTERS) // groups[0].lane_count - 2, 4 if chain.optimize_size else len(REGISTERS))
    tables, activation_offsets = append_activation_tables(
        chain,
        [
            build_step_table(number, layer, max_rows, pack_halfwords)
            for number, layer in chain.numbered_layers
        ],
    )
    functions = {}
    for lane_count in (group.lane_count for group in groups):
        buffer_bytes = lane_count * max(map(_get_stride, layers))
        buffers = BUFFER_OFFSET, BUFFER_OFFSET + buffer_bytes
        frame_bytes = -(-(BUFFER_OFFSET + 2 * buffer_bytes) // 16) * 16
        sections = [
            _build_prologue(frame_bytes, chain.monitors_layers),
            _build_feature_copy(layers[0], feature_bits, lane_count, monitors_features),
        ]
        for index, layer in enumerate(layers):
            code, is_last = Listing(4), index == len(layers) - 1
            if layer.arithmetic == "w8a8":
                _emit_input_packing(code, buffers[index % 2], lane_count * _get_stride(layer))
            if layer.activation_table:
                _emit_address(code, "a5", "a2", activation_offsets[index])
            if is_last:
                code.emit(f"lw a1, {CALLER_OUTPUT}(sp)")
            else:
                _emit_address(code, "a1", "sp", buffers[1 - index % 2])
            output_stride = 2 * layer.output_count if is_last else _get_stride(layers[index + 1])
            emitter = _BlockEmitter(code, layer, lane_count, buffers[index % 2], output_stride)
            for row_count, block_count in (
                (max_rows, layer.output_count // max_rows),
                (layer.output_count % max_rows, 1),
            ):
                if row_count and block_count:
                    emitter.emit_blocks(
                        row_count, block_count, SIZE_OPTIMIZED_BYTE_COST if chain.optimize_size else BYTE_COST
                    )
            sections.append(build_layer_section(chain.first_number + index, layer, code.lines))
        sections.append(_build_epilogue(frame_bytes, monitors_features, chain.monitors_layers))
        functions[lane_count] = AssemblyFunction(sections)
    return AssemblyChain(chain, groups, functions, tables)


def _get_step_bytes(layer: IntegerDense) -> int:
    """The bytes per step of one lane's inputs, and of one neuron's weights."""
    return 8 if layer.arithmetic == "w8a8" else 4


def _get_stride(layer: IntegerDense) -> int:
    return _get_step_bytes(layer) * count_steps(layer)


def _emit_address(code: Listing, register: str, base: str, offset: int) -> None:
    if offset <= MAX_OFFSET:
        code.emit(f"addi {register}, {base}, {offset}")
    else:
        code.emit(f"li {register}, {offset}", f"add {register}, {register}, {base}")


def _emit_clamp(code: Listing, signed: bool, threshold: str = "t3") -> None:
    """Clamps t2 to the limit 2^n - 1 in t3, and to zero or the limit's complement, without a branch.

    If `signed`, leaves the sign mask in t0. Leaves all ones in t1 if the magnitude exceeded `threshold`.
    """
    code.emit("srai t0, t2, 31", *(["xor t2, t2, t0"] if signed else ["not t0, t0", "and t2, t2, t0"]))
    code.emit(f"sltu t1, {threshold}, t2", "neg t1, t1", "or t2, t2, t1", "and t2, t2, t3")
    if signed:
        code.emit("xor t2, t2, t0")


def _build_prologue(frame_bytes: int, monitors_layers: bool) -> Section:
    lines = [f"li t0, {frame_bytes}", "sub sp, sp, t0", f".cfi_def_cfa_offset {frame_bytes}"]
    lines += [f"sw {register}, {4 * slot}(sp)" for slot, register in enumerate(SAVED_REGISTERS)]
    lines += [
        f".cfi_offset {register}, {4 * slot - frame_bytes}" for slot, register in enumerate(SAVED_REGISTERS)
    ]
    lines.append(f"sw a1, {CALLER_OUTPUT}(sp)")
    if monitors_layers:
        lines.append(f"sw zero, {SATURATION_MASK}(sp)")
    return Section("Save registers.", lines)


def _build_epilogue(frame_bytes: int, monitors_features: bool, monitors_layers: bool) -> Section:
    lines = (
        [f"lw a0, {SATURATION_MASK}(sp)", f"andi a0, a0, {Status.SATURATED:d}"]
        if monitors_layers
        else ["li a0, 0"]
    )
    if monitors_features:
        lines += [f"lw t0, {CLIP_MASK}(sp)", "sub a0, a0, t0"]
    lines += [f"lw {register}, {4 * slot}(sp)" for slot, register in enumerate(SAVED_REGISTERS)]
    lines += [f".cfi_restore {register}" for register in SAVED_REGISTERS]
    lines += [f"li t0, {frame_bytes}", "add sp, sp, t0", ".cfi_def_cfa_offset 0", "ret"]
    return Section("Return the status.", lines)


def _build_feature_copy(layer: IntegerDense, bits: int, lane_count: int, monitored: bool) -> Section:
    code = Listing(4, [f"addi a1, sp, {BUFFER_OFFSET}", f"li t3, {(1 << (bits - 1)) - 1}"])
    if monitored:
        code.emit("li a4, 0")
    _emit_address(code, "a3", "a0", 2 * layer.input_count)
    code.emit_directives("1:")
    for lane in range(lane_count):
        code.emit(f"lh t2, {2 * lane * layer.input_count}(a0)")
        if bits < 16:
            _emit_clamp(code, signed=True)
            if monitored:
                code.emit("or a4, a4, t1")
        code.emit(f"sh t2, {lane * _get_stride(layer)}(a1)")
    code.emit("addi a0, a0, 2", "addi a1, a1, 2", "bne a0, a3, 1b")
    if monitored:
        code.emit(f"sw a4, {CLIP_MASK}(sp)")
    return Section("Copy the clamped features to the stack.", code.lines)


def _emit_input_packing(code: Listing, buffer_offset: int, buffer_bytes: int) -> None:
    """Converts adjacent halfwords to x0 + 65536 x1, which changes the word if x0 is negative."""
    _emit_address(code, "a0", "sp", buffer_offset)
    _emit_address(code, "a3", "a0", buffer_bytes)
    code.emit("li t3, 0x8000")
    code.emit_directives("1:")
    for offset in (0, 4):
        code.emit(f"lw t0, {offset}(a0)", "and t1, t0, t3", "slli t1, t1, 1", "sub t0, t0, t1")
        code.emit(f"sw t0, {offset}(a0)")
    code.emit("addi a0, a0, 8", "bne a0, a3, 1b")


@dataclass
class _BlockEmitter:
    code: Listing
    layer: IntegerDense
    lane_count: int
    input_offset: int
    output_stride: int

    def emit_blocks(self, row_count: int, block_count: int, byte_cost: float) -> None:
        code, layer = self.code, self.layer
        _emit_address(code, "a3", "sp", self.input_offset + _get_stride(layer))
        if block_count > 1:
            _emit_address(code, "a4", "a1", 2 * row_count * block_count)
            code.emit_directives("1:")
        _emit_address(code, "a0", "sp", self.input_offset)
        for row in range(row_count):
            first, *others = (self._get_accumulator(row, lane) for lane in range(self.lane_count))
            code.emit(f"lw {first}, {4 * row}(a2)", *(f"mv {other}, {first}" for other in others))
        code.emit(f"addi a2, a2, {4 * row_count}")
        step_count, step_bytes = count_steps(layer), row_count * (8 + 18 * self.lane_count)
        factor = rank_unroll_factors(step_count, step_bytes, MAX_LOOP_BYTES, 5 * block_count, byte_cost)[0]
        self._emit_steps(row_count, step_count % factor if factor else step_count)
        if factor:
            code.emit_directives("2:")
            self._emit_steps(row_count, factor)
            code.emit("bne a0, a3, 2b")
        self._emit_activation(row_count)
        if block_count > 1:
            code.emit("bne a1, a4, 1b")

    def _get_accumulator(self, row: int, lane: int) -> str:
        return REGISTERS[(2 + row) * self.lane_count + lane]

    def _emit_steps(self, row_count: int, step_count: int) -> None:
        code, step_bytes, is_w8a8 = self.code, _get_step_bytes(self.layer), self.layer.arithmetic == "w8a8"
        inputs = [REGISTERS[2 * lane : 2 * lane + 2] for lane in range(self.lane_count)]

        def emit_loads(registers: Sequence[str], offset: int, pointer: str) -> None:
            for index, register in enumerate(registers):
                code.emit(
                    f"{'lw' if is_w8a8 else 'lh'} {register}, {offset + index * step_bytes // 2}({pointer})"
                )

        for step in range(step_count):
            for lane, registers in enumerate(inputs):
                emit_loads(registers, lane * _get_stride(self.layer) + step * step_bytes, "a0")
            for row in range(row_count):
                emit_loads(("t2", "t3"), (step * row_count + row) * step_bytes, "a2")
                for lane, (first, second) in enumerate(inputs):
                    accumulator = self._get_accumulator(row, lane)
                    code.emit(f"mul t0, t2, {first}", f"mul t1, t3, {second}", "add t0, t0, t1")
                    if is_w8a8:
                        code.emit("srai t0, t0, 16")
                    code.emit(f"add {accumulator}, {accumulator}, t0")
        if step_count:
            code.emit(
                f"addi a0, a0, {step_count * step_bytes}",
                f"addi a2, a2, {step_count * row_count * step_bytes}",
            )

    def _emit_activation(self, row_count: int) -> None:
        code, layer = self.code, self.layer
        monitor_instructions = MONITOR_INSTRUCTIONS.get((layer.monitor, layer.signed), ())
        code.emit(f"li t3, {layer.clamp[1]}")
        if monitor_instructions:
            code.emit("addi a5, t3, -1", f"lw a0, {SATURATION_MASK}(sp)")
        for row in range(row_count):
            for lane in range(self.lane_count):
                accumulator = self._get_accumulator(row, lane)
                code.emit(f"{'srai' if layer.shift >= 0 else 'slli'} t2, {accumulator}, {abs(layer.shift)}")
                _emit_clamp(code, layer.signed, "a5" if monitor_instructions else "t3")
                if layer.activation_table and layer.activation_table.slopes is None:
                    code.emit("slli t2, t2, 1", "add t2, t2, a5", "lh t2, 0(t2)")
                elif layer.activation_table:
                    code.emit(
                        f"srai t0, t2, {layer.activation_table.fraction_bits}",
                        "slli t0, t0, 2",
                        "add t0, t0, a5",
                    )
                    code.emit("lw t0, 0(t0)", "srai t1, t0, 16", "mul t2, t2, t1", "srai t2, t2, 16")
                    code.emit("add t2, t2, t0")
                code.emit(*monitor_instructions, f"sh t2, {lane * self.output_stride + 2 * row}(a1)")
        if monitor_instructions:
            code.emit(f"sw a0, {SATURATION_MASK}(sp)")
        code.emit(f"addi a1, a1, {2 * row_count}")


KERNEL_RULES = (define_chain_rule(plan_chain, cycles_per_mac=3.5),)
