"""Work in chunks of bounded memory, on as many threads as BLAS is allowed.

Chunks do not depend on the number of threads, and their results are joined in order, so neither does any sum.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Chunk = TypeVar("Chunk")
Value = TypeVar("Value")

_taken_threads: ContextVar[int | None] = ContextVar("threads_taken_from_blas", default=None)


def spans(count: int, size: int) -> Iterator[range]:
    return (range(first, min(first + size, count)) for first in range(0, count, size))


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 - SciPy brings a BLAS of its own, which is only seen once it is loaded

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def threads_taken_from_blas() -> Iterator[int]:
    """How many threads BLAS was allowed. Inside it has one, since more only slow products this small."""
    if (threads := _taken_threads.get()) is not None:
        yield threads
        return
    threads = min((library.num_threads for library in _blas().lib_controllers), default=1)
    token = _taken_threads.set(threads)
    try:
        with _blas().limit(limits=1):
            yield threads
    finally:
        _taken_threads.reset(token)


def map_chunks(work: Callable[[Chunk], Value], chunks: Iterable[Chunk], threaded: bool) -> Iterator[Value]:
    """``work`` on each chunk, in order. Overflow is expected there, and shows in the results."""

    def quietly(chunk: Chunk) -> Value:
        with np.errstate(all="ignore"):
            return work(chunk)

    with threads_taken_from_blas() as threads:
        if threads == 1 or not threaded:
            yield from map(quietly, chunks)
            return
        pool = ThreadPoolExecutor(threads)
        pending: deque[Future[Value]] = deque()
        try:
            for chunk in chunks:
                pending.append(pool.submit(quietly, chunk))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
