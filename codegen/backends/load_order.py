"""Schedules a block's input and weight loads in the fewest instructions, by breadth-first search.

A load of n words takes n + 1 cycles, so each instruction saved is a cycle saved.
"""

from collections import deque
from functools import cache
from typing import Literal

type Load = tuple[Literal["inputs", "weights"], int]
"""The source and the word count of one load."""


def count_usable_weights(input_words: int, weight_words: int, lane_count: int, words_per_pair: int) -> int:
    """The weight words that can be multiplied once `input_words` and `weight_words` are loaded."""
    return min(weight_words, input_words // lane_count * words_per_pair)


@cache
def schedule_loads(
    pair_count: int, lane_count: int, words_per_pair: int, register_count: int
) -> tuple[Load, ...]:
    """Each input pair occupies `lane_count` registers until its `words_per_pair` weight words are used."""
    goal = pair_count * lane_count, pair_count * words_per_pair
    schedules: dict[tuple[int, int], tuple[Load, ...]] = {(0, 0): ()}
    queue = deque(schedules)
    while goal not in schedules:
        input_words, weight_words = state = queue.popleft()
        used_words = count_usable_weights(input_words, weight_words, lane_count, words_per_pair)
        live_words = input_words - used_words // words_per_pair * lane_count + weight_words - used_words
        for word_count in range(register_count - live_words, 0, -1):
            transitions: tuple[tuple[Load, tuple[int, int]], ...] = (
                (("inputs", word_count), (input_words + word_count, weight_words)),
                (("weights", word_count), (input_words, weight_words + word_count)),
            )
            for load, successor in transitions:
                if successor[0] <= goal[0] and successor[1] <= goal[1] and successor not in schedules:
                    schedules[successor] = (*schedules[state], load)
                    queue.append(successor)
    return schedules[goal]
