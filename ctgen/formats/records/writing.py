"""A writer of COMTRADE 1999 in ASCII, which every viewer and test set reads."""

import glob
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctgen.common.errors import InputError
from ctgen.common.files import PathLike, open_atomic_path
from ctgen.formats.text import remove_control_characters
from ctgen.tasks.ct.records.record import Channel

DEVICE_AND_REVISION = ",ctgen,1999"
FULL_SCALE = 99_990
MISSING = 99_999
START_TIME = "01/01/2000,00:00:00.000000"


def write_comtrade(
    path: PathLike, channels: Sequence[Channel], rate: float, frequency: float, station: str
) -> None:
    """Writes a .cfg and a .dat with the stem of `path`, for channels sampled uniformly at `rate` Hz.

    Raises InputError if a .dat of that name, in any letter case, exists and was not written by this function.
    """
    cfg_path = Path(path) if Path(path).suffix.lower() == ".cfg" else Path(path).with_suffix(".cfg")
    dat_path = cfg_path.with_suffix(".DAT" if cfg_path.suffix.isupper() else ".dat")
    for existing in dat_path.parent.glob(glob.escape(dat_path.name), case_sensitive=False):
        if not _is_generated_pair(cfg_path, existing):
            raise InputError(
                f"{existing} exists and is not part of a record that ctgen wrote; "
                f"move it, or choose a name other than {cfg_path.name}"
            )
    sample_count = len(channels[0].values)
    lines = [_sanitize_field(station) + DEVICE_AND_REVISION, f"{len(channels)},{len(channels)}A,0D"]
    columns = [np.arange(1, sample_count + 1), np.rint(np.arange(sample_count) * 1e6 / rate)]
    for number, channel in enumerate(channels, 1):
        finite = np.isfinite(channel.values)
        peak = float(np.abs(channel.values[finite]).max(initial=0)) or 1.0
        gain = float(f"{peak / FULL_SCALE:.6e}")
        columns.append(np.where(finite, np.rint(channel.values / gain), MISSING))
        label = f"{number},{_sanitize_field(channel.name)},,,{_sanitize_field(channel.unit)}"
        scaling = f"{gain:.6e},0,{channel.skew_s * 1e6:.10g},{-MISSING},{MISSING - 1}"
        ratio = f"{channel.primary or 1:.10g},{channel.secondary or 1:.10g}"
        lines.append(f"{label},{scaling},{ratio},{'P' if channel.is_primary else 'S'}")
    lines += [f"{frequency:g}", "1", f"{rate:.10g},{sample_count}", START_TIME, START_TIME, "ASCII", "1", ""]
    with open_atomic_path(cfg_path) as cfg, open_atomic_path(dat_path) as dat:
        cfg.write_bytes("\r\n".join(lines).encode())
        with dat.open("wb") as file:
            np.savetxt(file, np.column_stack(columns), "%d", ",", "\r\n")


def _is_generated_pair(cfg_path: Path, dat_path: Path) -> bool:
    """Checks the device name, and that the .dat has the declared shape and peaks at FULL_SCALE."""
    try:
        lines = cfg_path.read_text("utf-8").splitlines()
        if not lines[0].endswith(DEVICE_AND_REVISION) or not dat_path.stat().st_size:
            return False
        shape = int(lines[-5].split(",")[1]), 2 + int(lines[1].split(",")[0])
        table = np.loadtxt(dat_path, np.int64, comments=None, delimiter=",", ndmin=2)
    except OSError, ValueError, IndexError:
        return False
    peaks = np.abs(np.where(table == MISSING, 0, table))[:, 2:].max(axis=0)
    return table.shape == shape and bool(np.isin(peaks, (0, FULL_SCALE)).all())


def _sanitize_field(text: str) -> str:
    return remove_control_characters(text.replace(",", " "))
