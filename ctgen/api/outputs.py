"""Checks on the names of a job's outputs, before its work starts."""

from pathlib import Path

from ctgen.common.errors import InputError
from ctgen.common.files import PathLike

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def check_kinds(csv: PathLike | None, plot: PathLike | None) -> None:
    if csv is not None and Path(csv).suffix.lower() in (".xlsx", ".xls"):
        raise InputError(f"{csv}: the results are written as CSV; name a .csv file")
    if plot is not None and Path(plot).suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"{plot}: a plot's name must end in {', '.join(PLOT_SUFFIXES)}")
