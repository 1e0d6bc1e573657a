"""ctgen classify"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from ctgen.cli import shell
from ctgen.common.errors import CheckFailed

if TYPE_CHECKING:
    from ctgen.tasks.ct.records.results import ChannelResult, Classification, RecordResult

RECORD_SUFFIXES = (".cfg", ".dat", ".cff", ".csv", ".xlsx")
MAX_PRINTED_SPANS = 12


class Command(TyperCommand):
    """Makes the value of --plot optional, which typer does not support."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for index, following in enumerate([*args[1:], "-"][: len(args)]):
            is_record = following.lower().endswith(RECORD_SUFFIXES) or Path(following).is_dir()
            if args[index] == "--plot" and (following.startswith("-") or is_record):
                args[index] = "--plot="
        return super().parse_args(ctx, args)


def run_command(
    records: Annotated[
        list[Path],
        typer.Argument(
            metavar="RECORD...", help="COMTRADE (.cfg, .cff), a CSV of time and currents, or a directory."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="CSV file to write, with one row per channel and sample.  [default: none]"
        ),
    ] = None,
    channel: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NUMBER|NAME", help="Analog channel to classify; repeatable.  [default: all currents]"
        ),
    ] = None,
    model: Annotated[str, typer.Option(help="Built-in model (ct, ct-small) or model file.")] = "ct",
    plot: Annotated[
        str | None,
        typer.Option(
            metavar="[OUT.png]",
            help="Plot file with saturation shaded; RECORD.png if given no value.  [default: no plot]",
        ),
    ] = None,
    rated: Annotated[
        float | None,
        typer.Option(
            metavar="AMPERES",
            help="Rated RMS current of the CT, on the same side as the record's values.  "
            "[default: from the record's ratio, or estimated]",
        ),
    ] = None,
    frequency: Annotated[
        float | None,
        typer.Option(
            metavar="HZ",
            help="Nominal line frequency; the measured one is still followed.  [default: from the record]",
        ),
    ] = None,
    summary: Annotated[
        Path | None, typer.Option(help="CSV file to write, with one row per channel.  [default: none]")
    ] = None,
    as_json: shell.JsonFlag = False,
) -> None:
    """Find CT saturation in disturbance records."""
    from ctgen.api.classify import classify

    with shell.show_progress() as progress:
        result = classify(
            records,
            output,
            channels=channel or (),
            model=model,
            rated=rated,
            frequency=frequency,
            plot=plot or plot is not None,
            summary=summary,
            keep_samples=False,
            progress=progress,
        )
    shell.print_result(result, as_json, _format_result)
    if failed_count := sum(record.error is not None for record in result.records):
        raise CheckFailed(f"{failed_count} of {len(result.records)} records could not be classified")


def _format_result(result: Classification) -> Iterator[str]:
    yield from (
        _format_record(result.records[0]) if len(result.records) == 1 else _format_batch(result.records)
    )
    for path in (result.output, result.summary, *(record.plot for record in result.records)):
        if path:
            yield f"Wrote {path}"


def _format_record(record: RecordResult) -> Iterator[str]:
    yield f"{record.path}: {record.duration_s:.3f} s at {record.frequency_hz:g} Hz"
    rows = [["channel", "", "peak", "rated", "", "saturation"]]
    for channel in record.channels:
        peak = "" if channel.peak is None else _format_current(channel.peak, channel.unit)
        rating = (
            [_format_current(channel.rated, channel.unit), channel.rated_from]
            if channel.classified_sample_count
            else ["", ""]
        )
        first, *rest = _format_spans(channel)
        rows += [
            [str(channel.number), channel.name, peak, *rating, first],
            *([""] * 5 + [line] for line in rest),
        ]
    yield from shell.format_table(rows, "><>><<")
    for note in record.notes:
        yield f"Note: {note}"


def _format_current(value: float, unit: str) -> str:
    return (f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}").strip()


def _format_spans(channel: ChannelResult) -> list[str]:
    if not channel.classified_sample_count:
        return [f"not classified: {channel.unclassified_cause}"]
    lines = [
        f"{span.start_s * 1e3:.1f}-{span.end_s * 1e3:.1f} ms {span.worst}"
        + (f", {span.pulses} pulses" if span.pulses > 1 else "")
        for span in channel.spans[:MAX_PRINTED_SPANS]
    ]
    if len(channel.spans) > MAX_PRINTED_SPANS:
        lines.append(f"and {len(channel.spans) - MAX_PRINTED_SPANS:,} more spans")
    lines = lines or ["none"]
    if channel.clipped_sample_count:
        lines.append(f"{channel.clipped_sample_count:,} samples clipped by the recorder")
    return lines


def _format_batch(records: tuple[RecordResult, ...]) -> Iterator[str]:
    rows = [["record", "currents", "saturation"]]
    for record in records:
        lines = [
            f"{channel.number} {channel.name}: {channel.verdict}, "
            f"{channel.spans[0].start_s * 1e3:.0f}-{channel.spans[-1].end_s * 1e3:.0f} ms"
            + (f" ({channel.rated_from})" if channel.derived_from else "")
            for channel in record.channels
            if channel.spans
        ]
        if record.error:
            lines = [f"error: {record.error.replace(str(record.path), record.path.name)}"]
        first, *rest = lines or ["none"]
        assumed = any(
            channel.rated_from == "assumed" and channel.classified_sample_count for channel in record.channels
        )
        currents = f"{len(record.channels) or ''}{'*' if assumed else ' '}"
        rows += [[str(record.path), currents, first], *(["", "", line] for line in rest)]
    yield from shell.format_table(rows, "<><")
    saturated_count = sum(any(channel.spans for channel in record.channels) for record in records)
    yield f"{len(records)} records, {saturated_count} with saturation"
    if any(row[1].endswith("*") for row in rows):
        yield "* The CT's rating was assumed, which may hide weak saturation; --rated sets it."
