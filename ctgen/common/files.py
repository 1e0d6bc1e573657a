"""Atomic output files: complete or absent, however the program terminates."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ctgen.common.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def open_atomic_path(path: PathLike) -> Iterator[Path]:
    """Yields a temporary path with the same suffix, which replaces `path` if the block succeeds."""
    destination = Path(path).resolve()
    if destination.is_dir():
        raise InputError(f"{path} is a directory; name a file to write")
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe, such as /dev/null, is written to and never replaced.
        yield Path(path)
        return
    temporary = destination.with_name(f".{destination.stem}.{os.urandom(4).hex()}{destination.suffix}")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(destination)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def check_outputs(outputs: Iterable[object], inputs: Iterable[object]) -> None:
    """Refuses, before any work is done, outputs that would overwrite an input or each other."""
    used_paths = [(Path(path), "an input") for path in inputs if isinstance(path, str | os.PathLike)]
    for output in (Path(path) for path in outputs if isinstance(path, str | os.PathLike)):
        if output.is_dir():
            raise InputError(f"{output} is a directory; name a file to write")
        for other, role in used_paths:
            if (
                output.samefile(other)
                if output.exists() and other.exists()
                else output.resolve() == other.resolve()
            ):
                raise InputError(f"{output} is also {role}; name another file to write")
        used_paths.append((output, "another output"))
