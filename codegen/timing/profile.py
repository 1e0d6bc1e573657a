"""Cycles, memory and the budget's verdict for an export."""

from dataclasses import dataclass

from ctgen.codegen.execution.emulator import Image
from ctgen.codegen.execution.toolchain import Compiler
from ctgen.codegen.plan import Build
from ctgen.codegen.targets.records import COMMON_ASSUMPTIONS
from ctgen.codegen.timing.board_log import BoardLog, parse_board_cycles
from ctgen.codegen.timing.budget import MARGIN, Budget, add_margin
from ctgen.codegen.timing.measure import measure_image, measure_stack
from ctgen.common.errors import CheckFailed


@dataclass(frozen=True, kw_only=True)
class Profile:
    entry: str
    target: str
    compiler: str
    channels: int
    macs: int
    """Multiply-accumulate operations per inference, over all channels."""
    cycles: int
    """Modelled, on the longest path, with no wait states."""
    stages: dict[str, int]
    cycles_with_wait_states: int
    data_branches: int
    """The number of data-dependent branches. With 0, every inference takes the same path."""
    board_cycles: int | None
    """Counted by a board; replaces the modelled count and its margin."""
    margin: float
    budgeted_cycles: int
    budget: Budget
    load: float | None
    fits: bool | None
    """`load` and `fits` are None if the budget has no rate."""
    would_fit: tuple[str, ...]
    flash_bytes: int
    ram_bytes: int
    """`state_bytes`, `stack_bytes` and any weights in RAM."""
    state_bytes: int
    stack_bytes: int
    """Of one inference."""
    stack_bytes_by_function: dict[str, int]
    """Upper bounds for every function in NAME.h, including the self-test."""
    multiplier_cycles: int
    timing_source: str
    timing_assumes: str
    key_assumptions: str
    """Those that the verdict depends on most; empty if a board counted the cycles."""

    def format_verdict(self) -> str:
        budget = self.budget
        if budget.rate_hz is None:
            return f"Budget not checked: give --rate, in inferences per second{self._format_assumptions()}"
        verdict = "fits" if self.fits else "does NOT fit"
        return (
            f"Load {self.load:.1%} at {budget.clock_hz / 1e6:g} MHz and {budget.rate_hz:g} inferences per "
            f"second, limit {100 * budget.max_load:g}%: "
            f"{verdict if budget.is_enforced else 'not checked without --clock'}{self._format_assumptions()}"
        )

    def _format_assumptions(self) -> str:
        return f" (cycles assume {self.key_assumptions})" if self.key_assumptions else ""

    def check_budget(self) -> None:
        """Raises CheckFailed if the load limit is enforced and exceeded."""
        if self.budget.is_enforced and not self.fits:
            source = "counted" if self.board_cycles else "modelled, with wait states and margin"
            raise CheckFailed(
                f"{self.entry} takes {self.budgeted_cycles:,} cycles ({source}), a load of {self.load:.1%}, "
                f"over --max-load {100 * self.budget.max_load:g}%{self._format_assumptions()}.\n"
                f"This would fit: {', or '.join(self.would_fit)}"
            )


def profile_image(
    build: Build,
    header: str,
    image: Image,
    compiler: Compiler,
    budget: Budget,
    board_log: BoardLog | None = None,
) -> Profile:
    """`header` is the text of NAME.h, which declares the functions whose stack is bounded."""
    target, measurement = build.target, measure_image(build, image, budget.wait_states)
    path = measurement.path
    counted_cycles = parse_board_cycles(board_log, build, path, budget) if board_log else None
    budgeted_cycles = counted_cycles or add_margin(path.cycles_with_waits)
    load = None if budget.rate_hz is None else budgeted_cycles / budget.period_cycles
    remedies = []
    if load is not None and load > budget.max_load:
        remedies = [*budget.list_remedies(budgeted_cycles, build.channels), build.task.smaller_model_hint]
    return Profile(
        entry=build.entry,
        target=target.name,
        compiler=compiler.description,
        channels=build.channels,
        macs=build.channels * build.model.graph.mac_count,
        cycles=sum(path.stage_cycles.values()),
        stages=path.stage_cycles,
        cycles_with_wait_states=path.cycles_with_waits,
        data_branches=path.data_branches,
        board_cycles=counted_cycles,
        margin=0.0 if counted_cycles else MARGIN,
        budgeted_cycles=budgeted_cycles,
        budget=budget,
        load=load,
        fits=None if load is None else load <= budget.max_load,
        would_fit=tuple(remedies),
        flash_bytes=measurement.flash_bytes,
        ram_bytes=measurement.state_bytes + path.stack_bytes + measurement.static_ram_bytes,
        state_bytes=measurement.state_bytes,
        stack_bytes=path.stack_bytes,
        stack_bytes_by_function=measure_stack(build, image, header, path.stack_bytes),
        multiplier_cycles=target.multiplier_cycles,
        timing_source=target.timing_source,
        timing_assumes=f"{target.timing_assumes}; {COMMON_ASSUMPTIONS}",
        key_assumptions="" if counted_cycles else target.summarize_assumptions(budget.wait_states),
    )
