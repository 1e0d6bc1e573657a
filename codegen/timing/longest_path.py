"""The worst-case execution time of one call, for every input and state, by abstract interpretation.

The machine code runs with unknown data, and known pointers and loop counters. At a data-dependent branch
both successors run, and their states are joined where the paths converge. A loop with a data-dependent exit
does not terminate here, so the analysis fails.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from ctgen.codegen.execution.emulator import BUFFERS, RETURN, STACK_TOP, Core
from ctgen.codegen.timing.arm import ArmDecoder
from ctgen.codegen.timing.flow import FlowOrder, compute_flow_order, is_call
from ctgen.codegen.timing.instruction import INVERSES, Instruction
from ctgen.codegen.timing.pipelines import PIPELINES, Step
from ctgen.codegen.timing.riscv import RiscvDecoder
from ctgen.codegen.timing.state import State
from ctgen.codegen.timing.stepper import Stepper
from ctgen.common.errors import CheckFailed

MAX_CALL_DEPTH = 32
MAX_FORKS_PER_BRANCH = 20_000
ARGUMENT_SPACING = 1 << 20


@dataclass(frozen=True)
class LongestPath:
    stage_cycles: dict[str, int]
    cycles_with_waits: int
    instructions: int
    stack_bytes: int
    data_branches: int
    """The number of data-dependent branches. With 0, every call takes the same path."""


class PathFinder:
    def __init__(self, core: Core, stages: Mapping[int, str], weights: range, max_steps: int) -> None:
        """A stage runs from its address until another's, or until the function that started it returns."""
        self._core, self._stages, self._remaining_steps = core, stages, max_steps
        self._decoder = (ArmDecoder if core.target.is_arm else RiscvDecoder)(core.read_memory)
        self._stepper = Stepper(core, weights)
        self._count_cycles = partial(PIPELINES[core.target.timing.pipeline], core.target)
        self._instructions: dict[int, Instruction] = {}
        self._orders: dict[int, FlowOrder] = {}
        self._forks: Counter[int] = Counter()
        self._min_stack_pointer = STACK_TOP

    def decode_instruction(self, address: int) -> Instruction:
        if address not in self._instructions:
            self._instructions |= {instruction.address: instruction for instruction in self._decoder(address)}
        if address not in self._instructions:
            raise self._build_error(address, "is not an instruction that ctgen can decode")
        return self._instructions[address]

    def find_path(self, entry: int, first_stage: str, wait_states: int) -> LongestPath:
        state = State.create_initial(self._core.target, wait_states, first_stage)
        for index in range(3):
            state.registers[self._core.first_argument + index] = BUFFERS + index * ARGUMENT_SPACING
        end = self._analyze_call(entry, state, RETURN, 0)
        stack_bytes = STACK_TOP - self._min_stack_pointer
        return LongestPath(
            dict(end.stage_cycles), end.clock.now, end.instructions, stack_bytes, len(self._forks)
        )

    def _build_error(self, address: int, cause: str) -> CheckFailed:
        return CheckFailed(f"cannot bound the worst case: {self._core.format_address(address)} {cause}")

    def _analyze_call(self, entry: int, state: State, return_address: int, depth: int) -> State:
        if depth > MAX_CALL_DEPTH:
            raise self._build_error(entry, "is recursive")
        if entry not in self._orders:
            self._orders[entry] = compute_flow_order(
                entry, self.decode_instruction, self._core.image.functions
            )
        order, stage = self._orders[entry], state.stage
        link_register = self._core.architecture.link_register
        state.assign_register(link_register, self._core.encode_code_address(return_address))
        # Advancing the path that is earliest in flow order lets it be joined with the queued ones.
        exit_position = len(order.position) + len(order.loop_end)
        queue = {0: (entry, state)}
        while (position := min(queue)) != exit_position:
            address, state = queue.pop(position)
            instruction = self.decode_instruction(address)
            for target, successor in self._execute_instruction(instruction, state, return_address, depth):
                position = exit_position if target is None else order.get_queue_position(address, target)
                if position in queue:
                    successor.merge(queue[position][1])
                queue[position] = target or 0, successor
        state = queue[exit_position][1]
        state.stage = stage
        return state

    def _execute_instruction(
        self, instruction: Instruction, state: State, return_address: int, depth: int
    ) -> list[tuple[int | None, State]]:
        """The next address and state of each path; the address is None after a return."""
        self._remaining_steps -= 1
        if self._remaining_steps < 0:
            loop_address = max(self._forks, key=self._forks.__getitem__, default=instruction.address)
            raise self._build_error(loop_address, "is in a loop with a data-dependent exit")
        state.stage = self._stages.get(instruction.address, state.stage)
        is_executed = self._stepper.evaluate_condition(instruction, state)
        transfers_control = instruction.transfers_control
        paths: list[tuple[int | None, State]] = []
        if is_executed is False or (is_executed is None and transfers_control):
            skipped_state = state if is_executed is False else state.copy()
            self._add_cycles(skipped_state, Step(instruction, skipped=True))
            paths.append((instruction.next_address, skipped_state))
            if is_executed is False:
                return paths
            if not (instruction.kind == "branch" and instruction.reads):
                # Compilers may initialize a loop in an IT block, and then branch on the same flags.
                state.assume_condition(instruction.condition)
                skipped_state.assume_condition(INVERSES[instruction.condition])
            self._forks[instruction.address] += 1
            self._remaining_steps *= self._forks[instruction.address] < MAX_FORKS_PER_BRANCH
        certain = transfers_control or bool(is_executed)
        self._add_cycles(state, self._stepper.apply_instruction(instruction, state, certain))
        if not isinstance(stack_pointer := state.registers[self._core.architecture.stack_pointer], int):
            raise self._build_error(instruction.address, "has a data-dependent stack pointer")
        self._min_stack_pointer = min(self._min_stack_pointer, stack_pointer)
        if not transfers_control:
            return [(instruction.next_address, state)]
        if (target := self._stepper.get_branch_target(instruction, state)) is None:
            raise self._build_error(instruction.address, "jumps to a data-dependent address")
        if is_call(instruction, self._core.image.functions):
            state = self._analyze_call(target, state, instruction.next_address, depth + 1)
            return [*paths, (instruction.next_address, state)]
        if instruction.kind == "branch":
            return [*paths, (target, state)]
        if target != return_address:
            state = self._analyze_call(target, state, return_address, depth + 1)
        return [*paths, (None, state)]

    def _add_cycles(self, state: State, step: Step) -> None:
        cycles = max(self._count_cycles(step, previous) for previous in state.previous_steps)
        state.stage_cycles[state.stage] += cycles
        state.clock.advance_time(step, cycles)
        state.previous_steps = (step,)
        state.instructions += 1
