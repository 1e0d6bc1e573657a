"""What the commands share: options, printing and the progress bar."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from ctgen.common.progress import Progress, ignore_progress
from ctgen.common.text import encode_json

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON alone.")]
ModelArgument = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="A built-in (ct, ct-small, dga), a model file or an .onnx file."),
]


def print_result[Result](
    result: Result, as_json: bool, describe: Callable[[Result], Iterable[str]], omit: Sequence[str] = ()
) -> None:
    """Prints a result dataclass as JSON, without the fields in `omit`, or as the lines of `describe`."""
    fields = {name: value for name, value in vars(result).items() if name not in omit} if omit else result
    typer.echo(encode_json(fields) if as_json else "\n".join(describe(result)))


def format_table(rows: Sequence[Sequence[object]], align: str) -> list[str]:
    """Rows as indented lines; `align` has a < or > for each column."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(align, widths, strict=True)]
    return ["  " + "  ".join(map(format, row, formats, strict=True)).rstrip() for row in cells]


@contextmanager
def show_progress(*, brief: bool = False) -> Iterator[Progress]:
    """A bar on standard error; in a log, a line for each tenth of a stage, unless `brief`."""
    if not sys.stderr.isatty():
        tenths: dict[str, int] = {}

        def log_progress(stage: str, done: int, total: int) -> None:
            tenth = 10 * done // max(total, 1)
            if tenths.get(stage) != tenth:
                tenths[stage] = tenth
                typer.echo(f"{stage}: {done:,} of {total:,}", err=True)

        yield ignore_progress if brief else log_progress
        return

    import rich.console
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
