"""Runs folds in worker processes."""

from collections.abc import Callable, Sequence
from typing import Any

from joblib import Parallel, cpu_count, delayed

from ctgen.common.errors import InputError
from ctgen.common.progress import Progress

MAX_DEFAULT_JOBS = 8


def resolve_job_count(jobs: int | None) -> int:
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs is {jobs}; it must be 1 or more")
    return jobs or min(int(cpu_count()), MAX_DEFAULT_JOBS)


def check_fold_count(fold_count: int) -> None:
    if fold_count < 2:
        raise InputError(f"--folds is {fold_count}; it must be 2 or more")


def run_parallel[Result](
    function: Callable[..., Result],
    calls: Sequence[Sequence[Any]],
    job_count: int,
    stage: str,
    progress: Progress,
) -> list[Result]:
    """Returns `function(*arguments)` for each entry of `calls`, in order."""
    progress(stage, 0, len(calls))
    workers, results = Parallel(min(job_count, len(calls)), return_as="generator", batch_size=1), []
    for result in workers(delayed(function)(*arguments) for arguments in calls):
        results.append(result)
        progress(stage, len(results), len(calls))
    return results
