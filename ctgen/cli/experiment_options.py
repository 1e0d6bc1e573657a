"""The options that the training and experiment commands share, and the printing of their results."""

import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ctgen.cli import shell
from ctgen.common.errors import InputError

if TYPE_CHECKING:
    from ctgen.report.document import Document
    from ctgen.report.page import Table

KindArgument = Annotated[str, Argument(metavar="ct|dga", help="The task.")]
RecipeOption = Annotated[str, Option(help="The training recipe: default or paper; for CT also small.")]
SeedOption = Annotated[int, Option(help="The random seed, 0 or more.")]
ReportOption = Annotated[
    Path | None, Option("--report", metavar="FILE.html", help="Also write a page with plots. [default: none]")
]
JobsOption = Annotated[
    int | None, Option(help="Processes that train concurrently. [default: one per core, up to 8]")
]
WidthsOption = Annotated[
    str | None, Option(metavar="WIDTHS", help="Hidden layer widths, such as 32,16. [default: the recipe's]")
]
RateOption = Annotated[
    int | None, Option(help="16 to 256; 80 for IEC 61850-9-2LE. [default: the scenario's, or 64]")
]


def declare_simulation_options(
    cores: Annotated[
        list[str] | None,
        Option(
            "--core",
            metavar="CORE",
            help="CT core model: lucas, psrc or jiles-atherton; repeatable. [default: all of the mix]",
        ),
    ] = None,
    scenario: Annotated[
        Path | None, Option(metavar="TOML", help="The CT and system to simulate. [default: a wide range]")
    ] = None,
) -> None: ...


def declare_study_options(
    true: Annotated[
        list[str] | None,
        Option(
            "--true",
            metavar="CHANNEL",
            help="A CT study's true current; repeat per phase. [default: by name]",
        ),
    ] = None,
    secondary: Annotated[
        list[str] | None,
        Option(
            "--secondary",
            metavar="CHANNEL",
            help="The CT's output, in the order of --true. [default: by name]",
        ),
    ] = None,
    ratio: Annotated[
        str | None, Option(help="The studies' CT ratio, such as 1200:5. [default: the file's]")
    ] = None,
) -> None: ...


def declare_table_options(
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="The gas table's column of labels. [default: fault]")
    ] = None,
    leave_out: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Exclude the gas table's rows that this column marks. [default: none]"),
    ] = None,
) -> None: ...


def _declare_data_options(
    data: Annotated[
        list[Path] | None,
        Option(
            "--data",
            metavar="PATH",
            help="DGA: a table of labelled samples. CT: a training set, a study or a directory of studies; "
            "repeatable. [default for CT: simulated events]",
        ),
    ] = None,
    events: Annotated[
        int | None, Option(help="CT: the number of events to simulate. [default: 4000; tune: 8000]")
    ] = None,
    classes: Annotated[
        int | None,
        Option(
            metavar="5|7", help="DGA: score in F1 to F5, or in IEC's seven classes. [default: as labelled]"
        ),
    ] = None,
    seed: SeedOption = 0,
) -> None: ...


DATA_OPTIONS = _declare_data_options, declare_simulation_options, declare_study_options, declare_table_options


def add_options(*groups: Callable[..., None]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds each group's parameters to a command, whose `**options` receives those that are not None."""

    def decorate_command(command: Callable[..., None]) -> Callable[..., None]:
        *own, _ = inspect.signature(command).parameters.values()
        added = {
            name: parameter
            for group in groups
            for name, parameter in inspect.signature(group).parameters.items()
        }

        def run_command(**arguments: Any) -> None:
            absent = {name for name in added if arguments[name] is None}
            command(**{name: value for name, value in arguments.items() if name not in absent})

        run_command.__doc__ = command.__doc__
        vars(run_command)["__signature__"] = inspect.Signature([*own, *added.values()])
        return run_command

    return decorate_command


def parse_widths(text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(map(int, text.replace(",", " ").split()))
    except ValueError:
        raise InputError(f"--hidden is {text!r}; give integers, such as 32,16") from None


def format_report_table(table: Table) -> list[str]:
    return shell.format_table([table.header, *table.rows], table.align)


def format_document(document: Document, *written: Path | None) -> Iterator[str]:
    from ctgen.report.page import Table

    yield document.summary
    for title, blocks in document.sections.items():
        if blocks:
            yield f"\n{title}"
        for block in blocks:
            yield from format_report_table(block) if isinstance(block, Table) else [f"  {block}"]
    yield from (f"Wrote {path}" for path in written if path)
