"""Reading and decoding of input files."""

import re
from pathlib import Path

import chardet

from ctgen.common.errors import InputError

DOS_END_OF_FILE = b"\x1a"
UNICODE_MINUS = re.compile(r"[\u2010-\u2015\u2212\ufe58\ufe63\uff0d](?=[0-9.])")


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        size = path.stat().st_size
        if size > max_bytes:
            raise InputError(f"{path} is {size / 1e6:,.0f} MB; the limit is {max_bytes / 1e6:,.0f} MB")
        with path.open("rb") as file:
            # A pipe has no size until it is read.
            data = file.read(size or max_bytes)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    if not data:
        raise InputError(f"{path} is empty")
    return data


def decode_text(data: bytes, source: object) -> str:
    data = data.rstrip(DOS_END_OF_FILE)
    encoding = chardet.detect(data, max_bytes=len(data) or 1, prefer_superset=True)["encoding"]
    if encoding is None:
        raise InputError(f"{source} is not a text file")
    return data.decode(encoding, "replace")


def normalize_minus_signs(text: str) -> str:
    """Replaces each Unicode minus sign or dash before a number with the ASCII one."""
    return UNICODE_MINUS.sub("-", text)


def remove_control_characters(text: str) -> str:
    """Replaces unprintable characters, which a terminal could interpret, and collapses whitespace."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())
