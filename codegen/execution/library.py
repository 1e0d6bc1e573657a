"""The harness in a shared library, through cffi. As a program, it makes one call on the standard streams."""

import sys
from pathlib import Path
from typing import Any

import cffi

from ctgen import firmware_templates

DECLARATIONS = Path(firmware_templates.__file__).with_name("check") / "harness.h"


class Library:
    def __init__(self, path: Path) -> None:
        self._ffi = cffi.FFI()
        self._ffi.cdef(DECLARATIONS.read_text(encoding="utf-8"))
        self._library: Any = self._ffi.dlopen(str(path))

    def call_function(
        self, function: str, inputs: Any, results: Any, run_count: int, step_count: int
    ) -> None:
        buffers = self._ffi.from_buffer(inputs), self._ffi.from_buffer(results, require_writable=True)
        getattr(self._library, function)(*buffers, run_count, step_count)


if __name__ == "__main__":
    path, function, run_count, step_count, result_bytes = sys.argv[1:]
    results = bytearray(int(result_bytes))
    Library(Path(path)).call_function(
        function, sys.stdin.buffer.read(), results, int(run_count), int(step_count)
    )
    sys.stdout.buffer.write(results)
