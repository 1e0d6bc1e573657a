"""Discovery of record files, and selection of their reader."""

from collections.abc import Iterable
from pathlib import Path

from ctgen.common.errors import InputError
from ctgen.common.files import PathLike
from ctgen.formats.records.comtrade import read_combined, read_pair
from ctgen.formats.records.waveform import read_waveform
from ctgen.tasks.ct.records.record import Record

PAIR_SUFFIXES = (".cfg", ".dat")
COMPANION_SUFFIXES = (".hdr", ".inf")
STANDALONE_SUFFIXES = (".cff", ".csv", ".tsv", ".xlsx")


def read_record(path: PathLike) -> Record:
    """Reads a .cfg and .dat pair from either path, a .cff, or a table of time and currents."""
    files = list_record_files(path)
    if len(files) == len(PAIR_SUFFIXES):
        return read_pair(*files)
    return read_combined(files[0]) if files[0].suffix.lower() == ".cff" else read_waveform(files[0])


def list_record_files(path: PathLike) -> tuple[Path, ...]:
    """Returns the files that `read_record` reads."""
    path = Path(path)
    if not path.exists():
        path = _find_sibling(path, ".cfg") or path if not path.suffix else path
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.suffix.lower() not in PAIR_SUFFIXES + COMPANION_SUFFIXES:
        return (path,)
    files = []
    for suffix in PAIR_SUFFIXES:
        file = path if path.suffix.lower() == suffix else _find_sibling(path, suffix)
        if file is None:
            raise InputError(
                f"{path} has no {path.stem}{suffix} beside it; a COMTRADE record needs both files"
            )
        files.append(file)
    return tuple(files)


def find_records(paths: Iterable[PathLike]) -> list[Path]:
    """Returns one path per record, searching directories recursively."""
    records: dict[Path, Path] = {}
    for path in map(Path, paths):
        files = [path]
        if path.is_dir():
            files = [
                file
                for file in sorted(path.rglob("*"))
                if file.suffix.lower() in PAIR_SUFFIXES + STANDALONE_SUFFIXES
                and file.is_file()
                and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
            ]
            if not files:
                raise InputError(f"{path} holds no record: no .cfg, .cff, .csv or .xlsx file")
        for file in files:
            if file.suffix.lower() in (".dat", *COMPANION_SUFFIXES) and file.exists():
                file = _find_sibling(file, ".cfg") or file
            records.setdefault(file.resolve(), file)
    return list(records.values())


def _find_sibling(path: Path, suffix: str) -> Path | None:
    """Returns the file with the same stem and this suffix, in any letter case."""
    if not path.name or not path.parent.is_dir():
        return None
    for spelling in (suffix, suffix.upper()):
        if path.with_suffix(spelling).exists():
            return path.with_suffix(spelling)
    name = path.with_suffix(suffix).name.casefold()
    return next((file for file in sorted(path.parent.iterdir()) if file.name.casefold() == name), None)
