"""The constant tables of a kernel: the members of one C struct, with no padding between them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctgen.common.arrays import Array


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    values: Array
    description: str

    @property
    def c_type(self) -> str:
        return f"{self.values.dtype.name}_t"


def serialize_tables(tables: Sequence[Table], byte_order: str = "little") -> bytes:
    prefix = {"little": "<", "big": ">"}[byte_order]
    return b"".join(table.values.astype(f"{prefix}i{table.values.itemsize}").tobytes() for table in tables)


def compute_crc(tables: Sequence[Table], byte_order: str) -> int:
    return zlib.crc32(serialize_tables(tables, byte_order))


def compute_offsets(tables: Sequence[Table]) -> dict[str, int]:
    sizes = [table.values.nbytes for table in tables]
    return {table.name: sum(sizes[:index]) for index, table in enumerate(tables)}


def find_first_difference(tables: Sequence[Table], image_bytes: bytes) -> str | None:
    """Describes the first element of `image_bytes` that differs from `tables`, if any."""
    for table, offset in zip(tables, compute_offsets(tables).values(), strict=True):
        expected = table.values
        if len(image_bytes) < offset + expected.nbytes:
            return f"{table.name} is truncated"
        actual = np.frombuffer(image_bytes, expected.dtype, expected.size, offset).reshape(expected.shape)
        if len(mismatches := np.argwhere(actual != expected)):
            index = tuple(mismatches[0])
            subscripts = "".join(f"[{number}]" for number in index)
            return f"{table.name}{subscripts} is {actual[index]}, not {expected[index]}"
    return None
