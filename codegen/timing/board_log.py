"""Parses the bench's output, and accepts its cycles only if hardware counted them for this export."""

import re
from dataclasses import dataclass
from pathlib import Path

from ctgen.codegen.plan import Build
from ctgen.codegen.timing.budget import Budget
from ctgen.codegen.timing.longest_path import LongestPath
from ctgen.common.errors import CheckFailed, InputError

PROBE_ITERATIONS = 256
PROBE_INSTRUCTIONS = 16 * PROBE_ITERATIONS
MAX_ISSUE_WIDTH = 2
"""No supported core retires more instructions per cycle."""
TEXT_KEYS = ("model_hash", "outputs", "self_test", "counter")
NUMBER_KEYS = ("checksum", "probe_quick", "probe_slow", "probe_slow_again", "cycles_fewest", "cycles_most")


@dataclass(frozen=True)
class BoardLog:
    path: Path
    text: str
    expected_checksum: int | None
    """None for an export of format 1, whose bench alone knows it."""


def parse_board_cycles(log: BoardLog, build: Build, longest: LongestPath, budget: Budget) -> int:
    """The maximum cycles of one inference, over all complete runs in the log."""
    # A run that a reset truncated has no `end` line.
    runs = [run for run in log.text.split("ctgen-bench")[1:] if re.search(r"\bend \w", run)]
    if not runs:
        raise InputError(
            f"{log.path} has no complete bench run, from `ctgen-bench` to `end`; capture all of its output"
        )
    return max(_parse_run(run, log, build, longest, budget) for run in runs)


def _parse_run(run: str, log: BoardLog, build: Build, longest: LongestPath, budget: Budget) -> int:
    path = log.path
    # Terminals may prefix each line with a timestamp or a port name.
    fields = dict(re.findall(r"(\w+)[ \t]+(\w{1,40})[ \t\r]*$", run, re.MULTILINE))
    for key in (*TEXT_KEYS, *NUMBER_KEYS):
        if key not in fields or (key in NUMBER_KEYS and not fields[key].isdecimal()):
            raise InputError(f"{path} has no readable `{key}` line; capture the bench's output again")
    checksum, fast, slow, slow_repeat, min_cycles, max_cycles = (int(fields[key]) for key in NUMBER_KEYS)
    if fields["model_hash"] != build.model_hash:
        raise CheckFailed(
            f"{path} is from another export (model hash {fields['model_hash']}, not {build.model_hash}); "
            "build and run this export's bench"
        )
    if log.expected_checksum not in (None, checksum) or (fields["outputs"], fields["self_test"]) != (
        "equal",
        "passed",
    ):
        raise CheckFailed(f"{path}: the board's results differ from Python's, so its cycle count is rejected")
    # An emulator's counter is constant, follows the host's clock, or counts every instruction equally.
    is_repeatable = abs(slow - slow_repeat) <= slow / 200
    is_hardware = is_repeatable and fast >= PROBE_INSTRUCTIONS / MAX_ISSUE_WIDTH and slow >= 2 * fast
    if fields["counter"] == "none" or not is_hardware:
        raise CheckFailed(
            f"{path} has no valid timing: its outputs are correct, but it is from an emulator such as QEMU, "
            "or the board's cycle counter does not run"
        )
    lower_bound = longest.instructions / MAX_ISSUE_WIDTH / (2 if longest.data_branches else 1)
    if not lower_bound <= min_cycles <= max_cycles:
        raise CheckFailed(
            f"{path}: {min_cycles:,} cycles are too few for about {longest.instructions:,} instructions"
        )
    if fields.get("wait_states", "").isdecimal() and int(fields["wait_states"]) < budget.wait_states:
        raise CheckFailed(
            f"{path} was counted at {fields['wait_states']} wait states, not {budget.wait_states}"
        )
    return max_cycles
