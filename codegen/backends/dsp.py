"""Plans the kernel for cores with SMLAD: each layer's partition into blocks, and the stack frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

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
from ctgen.codegen.backends.dsp_block import (
    BUFFER_OFFSET,
    CALLER_OUTPUT_SLOT,
    INPUT_POINTER,
    MAX_OFFSET,
    REGISTERS,
    STATUS_SLOT,
    WEIGHT_POINTER,
    BlockEmitter,
    BlockRange,
    LayerOffsets,
    count_input_pairs,
    count_words_per_pair,
    emit_address,
    get_scratch_registers,
)
from ctgen.codegen.backends.dsp_status import build_saturation_scan
from ctgen.codegen.backends.lanes import group_channels
from ctgen.codegen.backends.packing import append_activation_tables, pack_halfwords, wrap_to_int32
from ctgen.codegen.tables import Table
from ctgen.common.arrays import Ints, pad_to_multiple
from ctgen.ir.operators.dense import IntegerDense

UNALIGNED_CONDITION = "defined(__ARM_FEATURE_UNALIGNED)"
REQUIREMENT = CoreRequirement(
    "a little-endian Arm core with Thumb-2 and the DSP extension",
    f"{THUMB_CONDITION} && defined(__ARM_FEATURE_SIMD32) && (__ARM_ARCH_ISA_THUMB == 2)",
)
MAX_LOOP_BYTES = 992
"""A loop must fit the 1 KB instruction cache of common parts, with two lines for alignment and prefetch."""
BYTE_COST, SIZE_OPTIMIZED_BYTE_COST = 0.1, 2.5
"""Cycles per byte of code, which is fetched from flash once per call."""
MAX_LDRD_OFFSET = 1020
COPY_REGISTERS = REGISTERS[2:-1]
SAVED_REGISTERS = (*REGISTERS[4:-1], 14)
SAVED_BYTES = 4 * len(SAVED_REGISTERS)

type Partition = tuple[BlockRange, ...]


@dataclass(frozen=True, eq=False)
class _LayerPlanner:
    layer: IntegerDense
    offsets: dict[int, LayerOffsets]
    """By lane count. All lane counts read the same weights, so they use the same partition."""
    byte_cost: float

    def select_partition(self) -> Partition:
        @cache
        def estimate_block_cost(row_count: int, has_loop: bool) -> tuple[float, float]:
            """Cycles per block, and bytes of code."""
            block_count = max(2, self.layer.output_count // row_count) if has_loop else 1
            listings = [
                self.build_listing(BlockRange(0, row_count, block_count), key) for key in self.offsets
            ]
            return sum(code.cycle_count for code in listings) / block_count, sum(
                code.byte_count for code in listings
            )

        def estimate_range_cost(blocks: BlockRange) -> float:
            cycle_count, byte_count = estimate_block_cost(blocks.row_count, blocks.block_count > 1)
            return blocks.block_count * cycle_count + byte_count * self.byte_cost

        return min(
            self._generate_partitions(), key=lambda partition: sum(map(estimate_range_cost, partition))
        )

    def _generate_partitions(self) -> Iterator[Partition]:
        lane_count, output_count = max(self.offsets), self.layer.output_count
        sizes = [
            size
            for size in range(1, len(REGISTERS))
            if len(get_scratch_registers(size * lane_count, True)) > max(2, lane_count)
        ]
        for row_count in sizes:
            for block_count in range(max(1, output_count // row_count - 4), output_count // row_count + 1):
                head, remainder = (
                    BlockRange(0, row_count, block_count),
                    output_count - row_count * block_count,
                )
                tails = [
                    BlockRange(row_count * block_count, size, remainder // size)
                    for size in sizes
                    if remainder % size == 0
                ]
                for partition in [(head, tail) for tail in tails] if remainder else [(head,)]:
                    if all(self._is_aligned(blocks, lane_count) for blocks in partition):
                        yield partition

    def _is_aligned(self, blocks: BlockRange, lane_count: int) -> bool:
        """Packed rows and interleaved outputs are stored in pairs, which a block must not split."""
        keeps_pairs = blocks.first_row % 2 == 0 and (blocks.block_count == 1 or blocks.row_count % 2 == 0)
        return keeps_pairs or (lane_count == 1 and self.layer.arithmetic == "w16a16")

    def build_listing(self, blocks: BlockRange, lane_count: int, activation_offset: int = 0) -> Listing:
        layer, offsets = self.layer, replace(self.offsets[lane_count], activation_table=activation_offset)
        pair_count, words_per_pair = count_input_pairs(layer), count_words_per_pair(layer, blocks.row_count)
        pair_bytes = 4 * (blocks.row_count * (lane_count + 1) - words_per_pair + 2)
        factors = rank_unroll_factors(
            pair_count, pair_bytes, MAX_LOOP_BYTES, 4 * blocks.block_count, self.byte_cost
        )
        if offsets.inputs + 4 * lane_count * pair_count > MAX_LDRD_OFFSET:
            factors = [factor for factor in factors if factor] or [1]
        candidates: list[tuple[bool, float, Listing]] = []
        for factor in factors:
            code = Listing(4)
            loop_bytes = BlockEmitter(code, layer, offsets, blocks, lane_count, factor).emit_blocks()
            candidates.append(
                (loop_bytes > MAX_LOOP_BYTES, code.cycle_count + code.byte_count * self.byte_cost, code)
            )
            if len(candidates) >= 5 and not all(is_too_large for is_too_large, _, _ in candidates):
                break
        return min(candidates, key=lambda candidate: candidate[:2])[2]


def plan_chain(chain: DenseChain) -> AssemblyChain:
    layers, feature_bits, monitors_features = chain.layers, chain.input_bits, chain.monitors_input
    max_stride = 2 * max(layers[0].input_count, layers[-1].output_count)
    groups = group_channels(chain.channel_count, can_share_weights=3 * max_stride <= MAX_OFFSET)
    frames = {group.lane_count: _plan_frame(layers, group.lane_count) for group in groups}
    planners = [
        _LayerPlanner(
            layer,
            {lane_count: offsets[index] for lane_count, (offsets, _) in frames.items()},
            SIZE_OPTIMIZED_BYTE_COST if chain.optimize_size else BYTE_COST,
        )
        for index, layer in enumerate(layers)
    ]
    partitions = [planner.select_partition() for planner in planners]
    tables, activation_offsets = append_activation_tables(
        chain,
        [
            _build_layer_table(chain.first_number + index, layer, partitions[index])
            for index, layer in enumerate(layers)
        ],
    )
    has_status = monitors_features or chain.monitors_layers
    functions = {}
    for lane_count, (offsets, frame_bytes) in frames.items():
        unaligned_copy, aligned_copy = (
            _build_feature_copy(
                layers[0].input_count, feature_bits, lane_count, chain.optimize_size, allows_unaligned
            )
            for allows_unaligned in (True, False)
        )
        sections = [
            _build_prologue(frame_bytes, monitors_features),
            Section(
                "Copy the clamped features to the stack.",
                (),
                conditional_lines=[
                    (UNALIGNED_CONDITION, unaligned_copy),
                    (f"!{UNALIGNED_CONDITION}", aligned_copy),
                ],
            ),
        ]
        if has_status:
            # SSAT16 has set the Q flag, bit 27, if it changed a feature.
            lines = ["mrs r0, APSR", "ubfx r0, r0, #27, #1"] if monitors_features else ["movs r0, #0"]
            sections.append(Section("Initialize the status.", [*lines, f"str r0, [sp, #{STATUS_SLOT}]"]))
        for index, planner in enumerate(planners):
            listings = [
                planner.build_listing(blocks, lane_count, activation_offsets[index])
                for blocks in partitions[index]
            ]
            listings.append(build_saturation_scan(planner.layer, offsets[index].outputs, lane_count))
            lines = [line for listing in listings for line in listing.lines]
            sections.append(build_layer_section(chain.first_number + index, planner.layer, lines))
        sections.append(_build_epilogue(frame_bytes, has_status))
        functions[lane_count] = AssemblyFunction(
            sections, (f".save {format_registers(SAVED_REGISTERS)}", f".pad #{frame_bytes}")
        )
    return AssemblyChain(chain, groups, functions, tables)


def _plan_frame(layers: Sequence[IntegerDense], lane_count: int) -> tuple[list[LayerOffsets], int]:
    """Returns each layer's offsets and the frame's size in bytes. Layers alternate between two buffers."""
    sizes = [4 * lane_count * max(map(count_input_pairs, layers[parity::2]), default=0) for parity in (0, 1)]
    buffers = [BUFFER_OFFSET, BUFFER_OFFSET + sizes[0]]
    offsets = [LayerOffsets(buffers[index % 2], buffers[1 - index % 2]) for index in range(len(layers))]
    return [*offsets[:-1], replace(offsets[-1], outputs=None)], BUFFER_OFFSET + sum(sizes)


def _build_layer_table(number: int, layer: IntegerDense, partition: Partition) -> Table:
    weights = pad_to_multiple(layer.weights, 2)
    parts: list[Ints] = []
    for blocks in partition:
        for index in range(blocks.block_count):
            start = blocks.first_row + index * blocks.row_count
            rows, biases = weights[start:][: blocks.row_count], layer.bias[start:][: blocks.row_count].copy()
            if layer.arithmetic == "w8a16":
                rows = 256 * pad_to_multiple(rows, 2, axis=0)[1::2] + rows[0::2]
                biases[1::2] = 256 * biases[1::2] + biases[:-1:2]
            parts += [wrap_to_int32(biases), pack_halfwords(rows[:, 0::2], rows[:, 1::2]).T.ravel()]
    shape = " and ".join(f"{blocks.block_count} x {blocks.row_count}" for blocks in partition)
    return Table(
        f"layer{number}", np.concatenate(parts), f"{shape} neurons: biases, then weights by input pair"
    )


def _emit_stack_adjustment(code: Listing, offset: int) -> None:
    if abs(offset) <= MAX_OFFSET:
        code.emit(f"{'add' if offset > 0 else 'sub'} sp, sp, #{abs(offset)}")
    else:
        emit_address(code, INPUT_POINTER, "sp", offset)
        code.emit(f"mov sp, r{INPUT_POINTER}")
    code.emit_directives(f".cfi_def_cfa_offset {SAVED_BYTES + max(0, -offset)}")


def _build_prologue(frame_bytes: int, clears_q_flag: bool) -> Section:
    code = Listing(
        4, [f"push {format_registers(SAVED_REGISTERS)}", *format_push_cfi(SAVED_REGISTERS, SAVED_BYTES)]
    )
    _emit_stack_adjustment(code, -frame_bytes)
    code.emit(f"str r1, [sp, #{CALLER_OUTPUT_SLOT}]", f"mov r{WEIGHT_POINTER}, r2")
    if clears_q_flag:
        code.emit("movs r2, #0", "msr APSR_nzcvq, r2")
    return Section("Save registers.", code.lines)


def _build_epilogue(frame_bytes: int, has_status: bool) -> Section:
    code = Listing(4, [f"ldr r0, [sp, #{STATUS_SLOT}]" if has_status else "movs r0, #0"])
    _emit_stack_adjustment(code, frame_bytes)
    code.emit(f"pop {format_registers([*SAVED_REGISTERS[:-1], 15])}")
    return Section("Return the status.", code.lines)


def _build_feature_copy(
    feature_count: int, bits: int, lane_count: int, optimize_size: bool, allows_unaligned: bool
) -> list[str]:
    """The features may be aligned only as int16_t, which LDR may allow and LDM never does."""
    code = Listing(4)
    emit_address(code, 1, "sp", BUFFER_OFFSET)

    def emit_batch(pairs: range, remaining_features: int) -> None:
        positions = [(pair, lane) for pair in pairs for lane in range(lane_count)]
        registers = COPY_REGISTERS[: len(positions)]
        for register, (pair, lane) in zip(registers, positions, strict=True):
            is_unpaired = 2 * pair + 1 == remaining_features
            offset = 2 * lane * feature_count + 4 * pair
            code.emit(
                f"{'ldr' if allows_unaligned and not is_unpaired else 'ldrh'} r{register}, [r0, #{offset}]"
            )
            if not (allows_unaligned or is_unpaired):
                code.emit(f"ldrh r12, [r0, #{offset + 2}]", f"pkhbt r{register}, r{register}, r12, lsl #16")
        if bits < 16:
            code.emit(*(f"ssat16 r{register}, #{bits}, r{register}" for register in registers))
        code.emit(f"stm r1!, {format_registers(registers)}")

    batch_size = (4 if optimize_size else len(COPY_REGISTERS)) // lane_count
    iteration_count, remaining_features = feature_count // 2 // batch_size, feature_count
    if iteration_count > (1 if optimize_size else 4):
        end_offset = BUFFER_OFFSET + 4 * lane_count * batch_size * iteration_count
        # The aligned variant uses r12 as scratch, so it reloads the end address in each iteration.
        if allows_unaligned:
            emit_address(code, 12, "sp", end_offset)
        code.emit_directives(".balign 4", "1:")
        emit_batch(range(batch_size), feature_count)
        if not allows_unaligned:
            emit_address(code, 12, "sp", end_offset)
        code.emit(f"adds r0, #{4 * batch_size}", "cmp r1, r12", "bne 1b")
        remaining_features -= 2 * batch_size * iteration_count
    pairs = range((remaining_features + 1) // 2)
    for start in pairs[::batch_size]:
        emit_batch(pairs[start : start + batch_size], remaining_features)
    return code.lines


KERNEL_RULES = (define_chain_rule(plan_chain, cycles_per_mac=1.3),)
