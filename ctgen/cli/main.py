"""The `ctgen` command."""

import ctypes
import sys
from typing import Annotated

import typer

from ctgen.cli import (
    classify,
    compare,
    diagnose,
    evaluate,
    export,
    info,
    profile,
    run,
    simulate,
    targets,
    train_ct,
    train_dga,
    tune,
    verify,
)
from ctgen.common.errors import CtgenError
from ctgen.common.version import VERSION

INTERRUPTED = 130
M_ARENA_MAX = -8


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"ctgen {VERSION}")
        raise typer.Exit


def _read_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Small neural networks for protective relays, as verified fixed-point C."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_read_global_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.command("export")(export.run_command)
    app.command("verify")(verify.run_command)
    app.command("profile")(profile.run_command)
    app.command("run")(run.run_command)
    app.command("classify", cls=classify.Command)(classify.run_command)
    app.command("diagnose")(diagnose.run_command)
    app.command("simulate")(simulate.run_command)
    app.command("evaluate")(evaluate.run_command)
    app.command("compare")(compare.run_command)
    app.command("tune")(tune.run_command)
    app.command("info")(info.run_command)
    app.command("targets")(targets.run_command)
    train = typer.Typer(help="Train a model.", no_args_is_help=True, rich_markup_mode=None)
    train.command("ct")(train_ct.run_command)
    train.command("dga")(train_dga.run_command)
    app.add_typer(train, name="train")
    return app


def main() -> None:
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # glibc reserves 64 MB for each of polars' threads, which then hang under a memory cap.
        mallopt(M_ARENA_MAX, 1)
    try:
        build_app()(prog_name="ctgen")
    except CtgenError as error:
        _exit_with_error(str(error), error.exit_status)
    except OSError as error:
        _exit_with_error(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except MemoryError:
        _exit_with_error("out of memory; give a smaller input or free some", 2)
    except KeyboardInterrupt:
        _exit_with_error("interrupted", INTERRUPTED)


def _exit_with_error(message: str, status: int) -> None:
    typer.echo(f"ctgen: {message}", err=True)
    sys.exit(status)
