from collections.abc import Iterator
from typing import TYPE_CHECKING

from ctgen.cli.shell import JsonFlag, ModelArgument, format_table, print_result
from ctgen.common.text import flatten_mapping

if TYPE_CHECKING:
    from ctgen.api.info import ModelInfo


def run_command(model: ModelArgument, as_json: JsonFlag = False) -> None:
    """Show a model's layers, scores and provenance."""
    from ctgen.api.info import info

    print_result(info(model), as_json, _describe_model)


def _describe_model(info: ModelInfo) -> Iterator[str]:
    yield f"{info.name} ({info.kind}): {info.layers}; {info.macs:,} MACs per channel"
    if info.classes:
        yield f"Classes: {', '.join(info.classes)}"
    if info.vector_count:
        yield f"Holds {info.calibration_row_count:,} calibration rows and {info.vector_count:,} test vectors"
    credits = {credit.source: f"{credit.credit} ({credit.terms})" for credit in info.credits}
    sections = {"Task": info.front_end, "Scores": info.scores, "Training": info.training, "Data": credits}
    for title, entries in sections.items():
        if entries:
            yield f"{title}:"
            yield from format_table(flatten_mapping(entries), "<<")
    if info.notice:
        yield info.notice
