"""An upper bound on a function's stack usage, by data-flow analysis of its machine code.

Both successors of every branch are followed, and states are merged at each address until a fixed point.
The cost is therefore proportional to the code size, not to the loops' iteration counts.
"""

from collections.abc import Callable, Iterator, Mapping

from ctgen.codegen.execution.emulator import RETURN, STACK_TOP, Core
from ctgen.codegen.timing.flow import is_call
from ctgen.codegen.timing.instruction import INVERSES, Instruction
from ctgen.codegen.timing.state import State
from ctgen.codegen.timing.stepper import Stepper
from ctgen.common.errors import CheckFailed

type Node = tuple[int, str]
"""An address, and the condition that the preceding instruction of the same IT block evaluated as true."""


class StackAnalyzer:
    def __init__(self, core: Core, decode: Callable[[int], Instruction], bounds: Mapping[int, int]) -> None:
        """`bounds` has the stack bytes, by address, of the functions that are already analyzed."""
        self._core, self._decode = core, decode
        self._bounds: dict[int, int | None] = dict(bounds)
        self._stepper = Stepper(core, range(0))

    def compute_bound(self, function: int) -> int:
        """Bytes below the caller's stack pointer, callees included."""
        if function not in self._bounds:
            self._bounds[function] = None
            self._bounds[function] = self._analyze_function(function)
        if (bound := self._bounds[function]) is None:
            raise self._build_error(function, "is recursive")
        return bound

    def _analyze_function(self, function: int) -> int:
        core = self._core
        states = {(function, ""): State.create_initial(core.target)}
        worklist, bound = set(states), 0
        while worklist:
            worklist.remove(node := min(worklist))
            for successor, state, callee_bytes in self._list_successors(node, states[node]):
                if not isinstance(stack_pointer := state.registers[core.architecture.stack_pointer], int):
                    raise self._build_error(node[0], "has a data-dependent stack pointer")
                bound = max(bound, STACK_TOP - stack_pointer + callee_bytes)
                if successor is None:
                    continue
                if previous := states.get(successor):
                    merged = previous.copy()
                    merged.merge(state)
                    merged.previous_steps, state = (None,), merged
                if state != previous:
                    states[successor] = state
                    worklist.add(successor)
        return bound

    def _list_successors(self, node: Node, before: State) -> Iterator[tuple[Node | None, State, int]]:
        """Yields the next node (None after a return), the state there, and the stack bytes of any callee."""
        core, (address, true_condition) = self._core, node
        instruction, state = self._decode(address), before.copy()
        condition = instruction.condition
        # Instructions of one IT block execute together, as in `addeq sp, #8; popeq {pc}`.
        is_predicated = bool(condition) and instruction.kind != "branch"
        if condition and not (is_predicated and true_condition == condition):
            yield (instruction.next_address, INVERSES[condition] if is_predicated else ""), before, 0
        if is_predicated and true_condition == INVERSES[condition]:
            return
        self._stepper.apply_instruction(instruction, state, certain=True)
        if not instruction.transfers_control:
            yield (instruction.next_address, "" if instruction.sets_flags else condition), state, 0
            return
        if (target := self._stepper.get_branch_target(instruction, state)) is None:
            raise self._build_error(address, "jumps to a data-dependent address")
        if is_call(instruction, core.image.functions):
            for register in core.architecture.caller_saved_registers:
                state.registers[register] = None
            state.invalidate_stack_arrays()
            yield (instruction.next_address, ""), state, self.compute_bound(target)
        elif target == RETURN:
            yield None, state, 0
        elif self._bounds.get(target) is not None:
            yield None, state, self.compute_bound(target)
        else:
            yield (target, ""), state, 0

    def _build_error(self, address: int, cause: str) -> CheckFailed:
        return CheckFailed(f"cannot bound the stack usage: {self._core.format_address(address)} {cause}")
