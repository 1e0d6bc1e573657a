"""Thumb-2 DSP assembly for a block of neurons, whose accumulators stay in registers from bias to activation.

r14 points to the weights, which are stored in the order of use. The inputs are on the stack, two per word,
with the lanes interleaved. Packed 8-bit weights hold 256 B + A for rows A and B in each halfword: SMLAD on
the raw word accumulates 256 B + A, SXTB16 and a second SMLAD accumulate A, and one subtraction leaves 256 B.
An unpaired last row is stored as 16-bit weights.
"""

from dataclasses import dataclass

from ctgen.codegen.backends.assembly import Listing, format_registers
from ctgen.codegen.backends.load_order import count_usable_weights, schedule_loads
from ctgen.ir.operators.dense import IntegerDense

WEIGHT_POINTER, INPUT_POINTER = 14, 12
REGISTERS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, INPUT_POINTER)
"""The accumulators come first. r9 is the platform register, which interrupt handlers may rely on."""
MAX_OFFSET = 4095
# The frame starts with the block loop's output pointer, its last value and the activation table's address.
CALLER_OUTPUT_SLOT, STATUS_SLOT, BUFFER_OFFSET = 12, 16, 20


@dataclass(frozen=True)
class LayerOffsets:
    """In bytes; `inputs` and `outputs` are relative to the stack pointer."""

    inputs: int
    outputs: int | None
    """None for the caller's buffer."""
    activation_table: int = 0
    """From the layer's table to the activation table's center."""


@dataclass(frozen=True)
class BlockRange:
    """Consecutive blocks of `row_count` neurons each."""

    first_row: int
    row_count: int
    block_count: int


def count_words_per_pair(layer: IntegerDense, row_count: int) -> int:
    return (row_count + 1) // 2 if layer.arithmetic == "w8a16" else row_count


def count_input_pairs(layer: IntegerDense) -> int:
    return (layer.input_count + 1) // 2


def get_scratch_registers(accumulator_count: int, has_inner_loop: bool) -> list[int]:
    return list(REGISTERS[accumulator_count : -1 if has_inner_loop else None])


def emit_address(code: Listing, destination: int, base: str, offset: int) -> None:
    """`destination` must differ from `base` if `offset` exceeds MAX_OFFSET."""
    if abs(offset) <= MAX_OFFSET:
        code.emit(f"{'addw' if offset >= 0 else 'subw'} r{destination}, {base}, #{abs(offset)}")
    else:
        code.emit(
            f"movw r{destination}, #{offset & 0xFFFF}", f"movt r{destination}, #{offset >> 16 & 0xFFFF}"
        )
        code.emit(f"add.w r{destination}, {base}, r{destination}")


def _emit_load(code: Listing, pointer: int, registers: list[int]) -> None:
    if len(registers) == 1:
        code.emit(f"ldr r{registers[0]}, [r{pointer}], #4", cycles=2)
    else:
        code.emit(f"ldm r{pointer}!, {format_registers(registers)}", cycles=len(registers) + 1)


@dataclass
class BlockEmitter:
    code: Listing
    layer: IntegerDense
    offsets: LayerOffsets
    blocks: BlockRange
    lane_count: int
    unroll_factor: int
    """Input pairs per iteration of the inner loop; 0 means fully unrolled."""

    def emit_blocks(self) -> int:
        """Returns the size in bytes of the code that the instruction cache must hold."""
        code, blocks = self.code, self.blocks
        output, end, table, *others = get_scratch_registers(blocks.row_count * self.lane_count, False)
        if blocks.block_count == 1:
            self._emit_input_pointer()
            self._emit_accumulation()
            self._emit_output_pointers(output, table, completed_blocks=1)
            self._emit_activation(output, table, [end, *others])
            return code.byte_count
        loop_state = format_registers([output, end, table] if self.layer.activation_table else [output, end])
        stride = self._get_output_offset(blocks.row_count, 0)
        self._emit_output_pointers(output, table, completed_blocks=0)
        emit_address(code, end, f"r{output}", stride * (blocks.block_count - 1))
        code.emit(f"stm sp, {loop_state}", cycles=4)
        self._emit_input_pointer()
        code.emit_directives(".balign 4")
        loop_start = code.byte_count
        with code.emit_loop(1, blocks.block_count):
            self._emit_accumulation()
            code.emit(f"ldm sp, {loop_state}", cycles=4)
            # Comparing first frees the `end` register; no later instruction sets the condition flags.
            code.emit(f"cmp.w r{output}, r{end}")
            self._emit_activation(output, table, [end, *others], stride)
            # Here, not at the loop's start, the first load does not stall on the pointer.
            self._emit_input_pointer()
            code.emit(f"str.w r{output}, [sp]")
            code.emit("bne.w 1b", cycles=2)
        return code.byte_count - loop_start

    def _get_accumulator(self, row: int, lane: int) -> int:
        return REGISTERS[lane * self.blocks.row_count + row]

    def _get_output_offset(self, row: int, lane: int) -> int:
        if self.offsets.outputs is None:
            return 2 * (lane * self.layer.output_count + row)
        return 4 * (row // 2 * self.lane_count + lane) + 2 * (row % 2)

    def _emit_input_pointer(self) -> None:
        if self.unroll_factor:
            emit_address(self.code, INPUT_POINTER, "sp", self.offsets.inputs)

    def _emit_output_pointers(self, output: int, table: int, completed_blocks: int) -> None:
        """Sets `output` and `table`, when the weight pointer is past `completed_blocks` blocks."""
        code, layer, offset = self.code, self.layer, self._get_output_offset(self.blocks.first_row, 0)
        if self.offsets.outputs is not None:
            emit_address(code, output, "sp", self.offsets.outputs + offset)
        else:
            code.emit(f"ldr.w r{table if offset else output}, [sp, #{CALLER_OUTPUT_SLOT}]", cycles=2)
            if offset:
                emit_address(code, output, f"r{table}", offset)
        if layer.activation_table:
            row_count = self.blocks.first_row + completed_blocks * self.blocks.row_count
            bytes_read = 4 * (row_count + count_input_pairs(layer) * count_words_per_pair(layer, row_count))
            emit_address(code, table, f"r{WEIGHT_POINTER}", self.offsets.activation_table - bytes_read)

    def _emit_accumulation(self) -> None:
        code, row_count, pair_count = self.code, self.blocks.row_count, count_input_pairs(self.layer)
        if not self.unroll_factor:
            self._emit_pairs(pair_count, loads_bias=True)
            return
        accumulator_count = row_count * self.lane_count
        iteration_count, remainder = divmod(pair_count, self.unroll_factor)
        self._emit_pairs(remainder, loads_bias=True)
        if not remainder:
            code.emit(
                *(f"mov.w r{index}, r{index % row_count}" for index in range(row_count, accumulator_count))
            )
        if self.blocks.block_count == 1:
            code.emit_directives(".balign 4")
        with code.emit_loop(2, iteration_count):
            self._emit_pairs(self.unroll_factor, loads_bias=False)
            end = REGISTERS[accumulator_count]
            emit_address(code, end, "sp", self.offsets.inputs + 4 * self.lane_count * pair_count)
            code.emit(f"cmp.w r{INPUT_POINTER}, r{end}")
            code.emit("bne.w 2b", cycles=2)

    def _emit_pairs(self, pair_count: int, *, loads_bias: bool) -> None:
        """With `loads_bias`, lane 0's accumulators get the biases, and the other lanes start from those."""
        lane_count, row_count = self.lane_count, self.blocks.row_count
        words_per_pair = count_words_per_pair(self.layer, row_count)
        free = get_scratch_registers(row_count * lane_count, bool(self.unroll_factor))
        inputs: list[int] = []
        weights: list[int] = []
        used_words = 0
        # The biases immediately precede the weights, so one instruction loads both.
        biases = list(range(row_count if loads_bias else 0))
        for source, word_count in schedule_loads(pair_count, lane_count, words_per_pair, len(free)) or [
            ("weights", 0)
        ]:
            allocated, free = sorted(free)[:word_count], sorted(free)[word_count:]
            if source == "weights":
                _emit_load(self.code, WEIGHT_POINTER, biases + allocated)
                biases = []
            elif self.unroll_factor:
                _emit_load(self.code, INPUT_POINTER, allocated)
            else:
                self._emit_stack_load(allocated, self.offsets.inputs + 4 * len(inputs))
            (weights if source == "weights" else inputs).extend(allocated)
            while used_words < count_usable_weights(len(inputs), len(weights), lane_count, words_per_pair):
                pair, word = divmod(used_words, words_per_pair)
                operands = inputs[pair * lane_count : (pair + 1) * lane_count]
                self._emit_products(weights[used_words], word, operands, loads_bias and pair == 0)
                free += [weights[used_words], *(operands if word == words_per_pair - 1 else [])]
                used_words += 1

    def _emit_stack_load(self, registers: list[int], offset: int) -> None:
        if len(registers) == 2:
            self.code.emit(f"ldrd r{registers[0]}, r{registers[1]}, [sp, #{offset}]", cycles=3)
            return
        for index, register in enumerate(registers):
            self.code.emit(f"ldr.w r{register}, [sp, #{offset + 4 * index}]", cycles=1 if index else 2)

    def _emit_products(self, weight: int, word: int, inputs: list[int], adds_bias: bool) -> None:
        rows = [word]
        if self.layer.arithmetic == "w8a16":
            rows = [row for row in (2 * word + 1, 2 * word) if row < self.blocks.row_count]
        for index, row in enumerate(rows):
            if index:
                self.code.emit(f"sxtb16 r{weight}, r{weight}")
            for lane in reversed(range(self.lane_count)):
                addend = self._get_accumulator(row, 0 if adds_bias else lane)
                self.code.emit(
                    f"smlad r{self._get_accumulator(row, lane)}, r{inputs[lane]}, r{weight}, r{addend}"
                )

    def _emit_activation(self, output: int, table: int, scratch: list[int], stride: int = 0) -> None:
        """Requantizes, activates and stores the accumulators, and adds `stride` to `output`."""
        code, layer = self.code, self.layer
        positions = {
            self._get_accumulator(row, lane): (row, lane)
            for row in reversed(range(self.blocks.row_count))
            for lane in reversed(range(self.lane_count))
        }
        for register, (row, _) in positions.items():
            shift = layer.shift
            if layer.arithmetic == "w8a16" and row % 2:
                code.emit(f"sub.w r{register}, r{register}, r{register - 1}")
                shift += 8
            scaling = f", {'asr' if shift > 0 else 'lsl'} #{abs(shift)}" if shift else ""
            code.emit(
                f"{'ssat' if layer.signed else 'usat'} r{register}, #{layer.bits}, r{register}{scaling}"
            )
        if layer.activation_table and layer.activation_table.slopes is None:
            code.emit(*(f"ldrsh.w r{register}, [r{table}, r{register}, lsl #1]" for register in positions))
        pending = list(positions)
        while pending:
            # Each stored accumulator becomes a scratch register for the next batch.
            batch, pending = pending[: len(scratch)], pending[len(scratch) :]
            if layer.activation_table and layer.activation_table.slopes is not None:
                self._emit_interpolation(
                    dict(zip(batch, scratch, strict=False)), table, layer.activation_table.fraction_bits
                )
            for register in batch:
                if (offset := self._get_output_offset(*positions[register])) or not stride:
                    code.emit(f"strh.w r{register}, [r{output}, #{offset}]")
                else:
                    code.emit(f"strh r{register}, [r{output}], #{stride}")
            scratch = scratch + batch

    def _emit_interpolation(self, entries: dict[int, int], table: int, fraction_bits: int) -> None:
        """`entries` maps each value's register to a scratch register for its table entry.

        SMLAWT adds the whole entry, and STRH discards the slope in its upper half.
        """
        self.code.emit(*(f"asr.w r{entry}, r{value}, #{fraction_bits}" for value, entry in entries.items()))
        for index, entry in enumerate(entries.values()):
            self.code.emit(f"ldr.w r{entry}, [r{table}, r{entry}, lsl #2]", cycles=1 if index else 2)
        self.code.emit(
            *(f"smlawt r{value}, r{value}, r{entry}, r{entry}" for value, entry in entries.items())
        )
