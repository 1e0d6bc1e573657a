"""A cycle count that includes flash wait states. The caches start empty, as after other firmware has run."""

from dataclasses import dataclass, field, replace
from typing import Self

from ctgen.codegen.timing.pipelines import Step

LINE_BYTES, CODE_LINES, DATA_LINES = 16, 64, 8


def _access_cache(lines: dict[object, None], line: object, capacity: int) -> bool:
    """Returns whether `line` was a hit. A miss evicts the least recently used line."""
    hit = lines.pop(line, False) is None
    lines[line] = None
    if len(lines) > capacity:
        del lines[next(iter(lines))]
    return hit


@dataclass(slots=True)
class FlashClock:
    wait_states: int
    cached: bool
    """Without caches, every word of code or data incurs the wait states."""
    now: int = 0
    port_free_time: int = 0
    code_line: int = -1
    prefetched_line: int = -1
    prefetch_end: int = 0
    code_cache: dict[object, None] = field(default_factory=dict)
    data_cache: dict[object, None] = field(default_factory=dict)

    def advance_time(self, step: Step, cycles: int) -> None:
        instruction, word_count = step.instruction, 0
        if step.region == "flash" and instruction.access:
            word_count = len(instruction.access.registers)
        if self.wait_states and self.cached:
            self._fetch_code((instruction.next_address - 1) // LINE_BYTES, step.taken)
            for word in range(word_count):
                self._read_data(object() if step.address is None else (step.address + 4 * word) // LINE_BYTES)
        elif self.wait_states:
            line = (instruction.next_address - 1) // 4
            self.now += self.wait_states * (word_count + (line != self.code_line) + step.taken)
            self.code_line = line
        self.now += cycles

    def _fetch_code(self, line: int, is_branch_taken: bool) -> None:
        if line == self.code_line:
            return
        self.code_line = line
        if not _access_cache(self.code_cache, line, CODE_LINES):
            ready_time = self.prefetch_end if line == self.prefetched_line else self._get_read_end()
            self.now = max(self.now, ready_time)
            self.port_free_time = max(self.port_free_time, self.now)
        if not is_branch_taken and line + 1 not in self.code_cache:
            self.prefetched_line = line + 1
            self.prefetch_end = self.port_free_time = self._get_read_end() + 1

    def _read_data(self, line: object) -> None:
        if not _access_cache(self.data_cache, line, DATA_LINES):
            self.now = self._get_read_end()
            self.port_free_time = self.now + 1

    def _get_read_end(self) -> int:
        return max(self.now, self.port_free_time) + self.wait_states

    def copy(self) -> Self:
        return replace(self, code_cache=dict(self.code_cache), data_cache=dict(self.data_cache))

    def merge(self, other: Self) -> None:
        """Joins two paths: the later time, and the intersection of the caches."""
        self.now = max(self.now, other.now)
        self.port_free_time = max(self.port_free_time, other.port_free_time)
        self.prefetch_end = max(self.prefetch_end, other.prefetch_end)
        self.code_line = self.code_line if self.code_line == other.code_line else -1
        self.prefetched_line = self.prefetched_line if self.prefetched_line == other.prefetched_line else -1
        self.code_cache = {line: None for line in self.code_cache if line in other.code_cache}
        self.data_cache = {line: None for line in self.data_cache if line in other.data_cache}
