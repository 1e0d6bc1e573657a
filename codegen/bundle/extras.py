"""The files of an export besides the firmware: build files, board support, the bench and an example."""

from collections.abc import Sequence
from typing import Any

from ctgen.codegen.known_answer_tests import KnownAnswerTest
from ctgen.codegen.plan import BuildPlan
from ctgen.codegen.render import render_directory, render_template
from ctgen.codegen.timing.board_log import PROBE_ITERATIONS
from ctgen.codegen.timing.budget import Budget

BOARD_FILES = {
    "board/startup.c": "extras/board/_startup.c.j2",
    "board/board.cmake": "extras/board/_board.cmake.j2",
    "bench/CMakeLists.txt": "extras/bench/_CMakeLists.txt.j2",
}
"""The templates, by output file, that are rendered only for a target with a board."""


def render_extras(
    plan: BuildPlan, sources: Sequence[str], budget: Budget, bench_test: KnownAnswerTest
) -> dict[str, str]:
    """A task adds files in KIND/extras/, and those that need a board in KIND/extras_ARCHITECTURE/."""
    boards, architecture = plan.target.boards, plan.target.architecture
    values: dict[str, Any] = {
        "sources": sources,
        "budget": budget,
        "boards": boards,
        "descriptions": {
            board.name: board.hardware or f"{architecture.qemu} -M {board.name}" for board in boards
        },
        "bench_test": bench_test,
        "probe_iterations": PROBE_ITERATIONS,
    }
    files = render_directory("extras", plan, **values) | render_directory(
        f"{plan.task.kind}/extras", plan, **values
    )
    for board in boards:
        files[f"board/{board.name}.ld"] = render_template(
            "extras/board/_board.ld.j2", plan, board=board, **values
        )
    if boards:
        files |= {file: render_template(template, plan, **values) for file, template in BOARD_FILES.items()}
        files |= render_directory(f"{plan.task.kind}/extras_{architecture.name}", plan, **values)
    return files
