"""Progress reporting for long jobs."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the completed steps and the total."""


def ignore_progress(stage: str, done: int, total: int) -> None:
    """The default callback, which reports nothing."""
