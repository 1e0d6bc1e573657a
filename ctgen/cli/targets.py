from collections.abc import Iterator
from typing import TYPE_CHECKING

from ctgen.cli.shell import JsonFlag, format_table, print_result

if TYPE_CHECKING:
    from ctgen.codegen.targets import Target


def run_command(as_json: JsonFlag = False) -> None:
    """List the targets, their defaults and timing models."""
    from ctgen.api.targets import targets

    print_result(targets(), as_json, format_targets)


def format_targets(targets: tuple[Target, ...]) -> Iterator[str]:
    from ctgen.codegen.targets.records import COMMON_ASSUMPTIONS

    rows = [
        (target.name, f"{target.clock_hz / 1e6:g} MHz", target.wait_states, target.backend, target.part)
        for target in targets
    ]
    yield from format_table([("target", "clock", "wait states", "backend", "defaults from"), *rows], "<>><<")
    yield f"\nCycles are modelled; no board has been measured. All models assume {COMMON_ASSUMPTIONS}."
    for target in targets:
        yield f"  {target.name}\n    source:  {target.timing_source}\n    assumes: {target.timing_assumes}"
