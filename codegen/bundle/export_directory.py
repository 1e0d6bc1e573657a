"""Replaces the export in a directory that may also contain the user's files.

Every new file is first written to a staging directory. The replacement is then a sequence of renames:

1. The old files move out, NAME.h first and NAME.c last.
2. The manifest is replaced.
3. The new files move in, NAME.c first and NAME.h last.

So files of two exports never coexist, the manifest lists every generated file that is present, and an
incomplete export has no NAME.h, which NAME.c and every caller include.
"""

import itertools
import os
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ctgen.codegen.bundle.manifest import MANIFEST, STAGING, Manifest, compute_digest, read_manifest
from ctgen.common.errors import InputError

type Rename = tuple[Path, Path]
"""Source and destination."""


def check_output_directory(directory: Path, names: Iterable[str]) -> Manifest | None:
    """Refuses to overwrite a file that no export wrote. Returns the previous export's manifest, if any."""
    previous = read_manifest(directory) if (directory / MANIFEST).exists() else None
    for name in (*names, f"{STAGING}/{MANIFEST}"):
        path = directory / name
        for parent in path.parents:
            if parent.exists() and not parent.is_dir():
                raise InputError(f"{parent} is a file, but the export needs a directory; change --output")
        is_generated = previous is not None and name in previous.files and not path.is_dir()
        if path.is_symlink() or (path.exists() and not is_generated):
            raise InputError(f"{path} exists and ctgen did not write it; move it or change --output")
    return previous


def write_export(directory: Path, files: Mapping[str, bytes], manifest: Manifest) -> list[Path]:
    """Returns the new paths of generated files that the user had edited. An exception rolls back."""
    previous = check_output_directory(directory, files)
    # Staged files have no suffix, so that a recursive glob for sources does not match them.
    staging = directory / STAGING / os.urandom(8).hex()
    contents = {MANIFEST: manifest.encode()} | {
        name: files[name] for name in _sort_files(files, manifest.name)
    }
    new_directories = [path for path in _list_parents(directory, contents, staging) if not path.exists()]
    renames: list[Rename] = []
    try:
        removals = _plan_removals(directory, previous, files, staging) if previous else []
        staging.mkdir(parents=True)
        installs = [(staging / f"new{index}", directory / name) for index, name in enumerate(contents)]
        for (source, _), content in zip(installs, contents.values(), strict=True):
            source.write_bytes(content)
        _apply_renames(removals, renames)
        if previous:
            obsolete = set(_list_parents(directory, previous.files)) - set(_list_parents(directory, contents))
            _remove_empty_directories(obsolete)
            _apply_renames([(directory / MANIFEST, staging / "old")], renames)
        _apply_renames(installs, renames)
    except BaseException as error:
        # If the rollback fails too, it stops in one of the states that the forward sequence passes through.
        with suppress(OSError):
            for source, destination in reversed(renames):
                if not os.path.lexists(source):
                    _apply_renames([(destination, source)], [])
            shutil.rmtree(staging, ignore_errors=True)
            _remove_empty_directories(new_directories)
        if isinstance(error, OSError):
            raise InputError(f"cannot write {directory}: {error.strerror or error}") from error
        raise
    shutil.rmtree(staging.parent, ignore_errors=True)
    return [destination for _, destination in removals if destination.parent != staging]


def _sort_files(names: Collection[str], export_name: str) -> list[str]:
    """Installation order: NAME.c first and NAME.h last."""
    ranks = {f"{export_name}.c": -1, f"{export_name}.h": 1}
    return sorted(names, key=lambda name: ranks.get(name, 0))


def _plan_removals(
    directory: Path, previous: Manifest, files: Mapping[str, bytes], staging: Path
) -> list[Rename]:
    """An unchanged file moves to `staging`, and an edited one to FILE.edited."""
    removals = []
    for index, name in enumerate(reversed(_sort_files(previous.files, previous.name))):
        if not (path := directory / name).is_file():
            continue
        content, destination = path.read_bytes(), staging / f"old{index}"
        if compute_digest(content) != previous.files[name] and content != files.get(name):
            candidates = (directory / f"{name}.edited{number or ''}" for number in itertools.count())
            destination = next(itertools.filterfalse(os.path.lexists, candidates))
        removals.append((path, destination))
    return removals


def _apply_renames(renames: Sequence[Rename], undo_log: list[Rename]) -> None:
    for source, destination in renames:
        destination.parent.mkdir(parents=True, exist_ok=True)
        # Logged first, since KeyboardInterrupt can be raised directly after the rename.
        undo_log.append((source, destination))
        source.rename(destination)


def _list_parents(directory: Path, names: Iterable[str], *paths: Path) -> set[Path]:
    return {parent for path in (*paths, *(directory / name for name in names)) for parent in path.parents}


def _remove_empty_directories(directories: Iterable[Path]) -> None:
    for directory in sorted(directories, reverse=True):
        with suppress(OSError):
            directory.rmdir()
