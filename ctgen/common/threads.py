"""Limits the BLAS thread pool."""

import functools
from collections.abc import Callable

from threadpoolctl import threadpool_limits


def limit_blas_threads[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Runs `function` with one BLAS thread: on small matrices, more threads only add synchronization."""

    @functools.wraps(function)
    def call_with_limit(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        with threadpool_limits(1, "blas"):
            return function(*arguments, **options)

    return call_with_limit
