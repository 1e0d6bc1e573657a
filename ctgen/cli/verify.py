from collections.abc import Iterator
from typing import TYPE_CHECKING

from ctgen.cli.build_options import CrossCompiler, ExportDirectory
from ctgen.cli.shell import JsonFlag, print_result

if TYPE_CHECKING:
    from ctgen.codegen.execution.equivalence import Verification


def run_command(directory: ExportDirectory, cc: CrossCompiler = None, as_json: JsonFlag = False) -> None:
    """Check an export's C against Python, bit for bit."""
    from ctgen.api.verify import verify

    print_result(verify(directory, cc=cc), as_json, describe_verification)


def describe_verification(result: Verification, when: str = " at export") -> Iterator[str]:
    yield "Equal to Python, bit for bit:"
    for check in result.equal_on:
        counts = f"{check.vector_count:,} results on vectors, {check.worst_case_count:,} on worst cases"
        yield f"  on {check.platform}: {counts}"
    if (accuracy := result.against_float) is None:
        yield f"{result.generator} wrote this export, with known faults and no accuracy; export again"
    else:
        yield f"The C against {accuracy.reference}{when}, on {accuracy.sample_count:,} samples:"
        yield from (f"  {line}" for line in accuracy.describe())
