from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctgen.cli.build_options import (
    Clock,
    CrossCompiler,
    ExportDirectory,
    MaxLoad,
    MultiplierCycles,
    Rate,
    WaitStates,
)
from ctgen.cli.shell import JsonFlag, format_table, print_result

if TYPE_CHECKING:
    from ctgen.codegen.timing.profile import Profile


def run_command(
    directory: ExportDirectory,
    clock: Clock = None,
    rate: Rate = None,
    max_load: MaxLoad = None,
    wait_states: WaitStates = None,
    multiplier_cycles: MultiplierCycles = None,
    cc: CrossCompiler = None,
    board_log: Annotated[
        Path | None,
        typer.Option(help="The bench firmware's output; its cycles replace the model's. [default: none]"),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show an export's cycles and memory, and check its budget.

    Budget options default to the export's values.
    """
    from ctgen.api.profile import profile

    result = profile(
        directory,
        clock=clock,
        rate=rate,
        max_load=max_load,
        wait_states=wait_states,
        multiplier_cycles=multiplier_cycles,
        cc=cc,
        board_log=board_log,
    )
    print_result(result, as_json, describe_profile)
    result.check_budget()


def describe_profile(result: Profile) -> Iterator[str]:
    budget = result.budget
    path = "the longest path" if result.data_branches else "the same path for all data"
    yield f"Modelled cycles of {result.entry} on {result.target}, {path}:"
    rows = [*result.stages.items(), ("total", result.cycles)]
    if budget.wait_states:
        rows.append((f"with {budget.wait_states} wait states", result.cycles_with_wait_states))
    basis = "counted by the board" if result.board_cycles else f"with a {result.margin:.0%} margin"
    yield from format_table(
        [(name, f"{cycles:,}") for name, cycles in (*rows, (basis, result.budgeted_cycles))], "<>"
    )
    yield f"  built by {result.compiler}"
    function, stack_bytes = max(result.stack_bytes_by_function.items(), key=lambda item: item[1])
    yield (
        f"Flash {result.flash_bytes:,} bytes; RAM {result.ram_bytes:,} (state {result.state_bytes:,}, "
        f"stack {result.stack_bytes:,}); largest stack {stack_bytes:,}, in {function}"
    )
    yield result.format_verdict()
