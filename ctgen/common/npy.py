"""Reads .npy files without running code or trusting their headers."""

import io
import math
from pathlib import Path

import numpy as np

from ctgen.common.arrays import Array
from ctgen.common.errors import InputError
from ctgen.common.files import PathLike

MAX_ARRAY_BYTES = 256 << 20
NUMERIC_KINDS = "biuf"


def parse_array(content: bytes, kinds: str = NUMERIC_KINDS) -> Array:
    """`kinds` are the accepted dtype kinds. A header that claims more than `content` allocates nothing."""
    stream = io.BytesIO(content)
    is_version_1 = np.lib.format.read_magic(stream) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if is_version_1 else np.lib.format.read_array_header_2_0
    shape, is_column_major, dtype = read_header(stream)
    if dtype.kind not in kinds:
        raise ValueError(f"an array holds {dtype}, not plain numbers")
    values = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
    return values.reshape(shape, order="F" if is_column_major else "C").copy()


def read_array(path: PathLike, kinds: str = NUMERIC_KINDS) -> Array:
    try:
        if Path(path).stat().st_size > MAX_ARRAY_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_ARRAY_BYTES >> 20} MB; use fewer rows")
        return parse_array(Path(path).read_bytes(), kinds)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path} is not an array saved by numpy.save ({error})") from error


def encode_array(array: Array) -> bytes:
    np.save(stream := io.BytesIO(), np.ascontiguousarray(array), allow_pickle=False)
    return stream.getvalue()
