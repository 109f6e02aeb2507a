"""Passes over very many persons, on all cores. The work is cut up the same way however many cores there are."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import current_thread
from typing import Any, TypeVar

from samescale.numerics.arrays import Numbers, chunks
from samescale.numerics.blas import one_blas_thread

Part = TypeVar("Part")
Found = TypeVar("Found")

MOST_THREADS = 4
"""Python's share of the work is done by one thread at a time, so more would only cost memory."""
TASK = 128
"""Chunks that a thread takes at a time."""


def in_threads(function: Callable[[Part], Found], parts: Sequence[Part]) -> list[Found]:
    return list(threaded(function, parts))


def threaded(function: Callable[[Part], Found], parts: Sequence[Part]) -> Iterator[Found]:
    """The results in order, a few at a time. Within one of these threads, the parts are taken in turn."""
    return threaded_if(len(parts) > 1, function, parts)


def threaded_if(worth: bool, function: Callable[[Part], Found], parts: Iterable[Part]) -> Iterator[Found]:
    """Like `threaded`, for parts that are made as they are needed or may not be `worth` the threads."""
    if not worth or current_thread().name.startswith(__name__):
        yield from map(function, parts)
        return
    threads = min(os.cpu_count() or 1, MOST_THREADS)
    with one_blas_thread(always=True), ThreadPoolExecutor(threads, __name__) as pool:
        yield from in_order(lambda part: pool.submit(function, part), parts, threads + 1)


def ahead(function: Callable[[Part], Found], parts: Iterable[Part], threads: int) -> Iterator[Found]:
    """Like `map`, with so many results in the making while the caller works on one."""
    with ThreadPoolExecutor(threads) as pool:
        yield from in_order(lambda part: pool.submit(function, part), parts, threads)


def in_order(submit: Callable[[Part], "Future[Found]"], parts: Iterable[Part], pending: int) -> Iterator[Found]:
    """The futures' results, with no more than so many submitted beyond the one that is awaited."""
    coming = deque[Future[Found]]()
    for part in parts:
        coming.append(submit(part))
        if len(coming) > pending:
            yield coming.popleft().result()
    while coming:
        yield coming.popleft().result()


def summed(function: Callable[[slice], Numbers], matrix: Numbers, cells: int = 1 << 17) -> Any:
    """The sum, in double precision, of the function over the matrix's `chunks`."""

    def task(spans: list[slice]) -> Numbers:
        total = function(spans[0]).astype(float)
        for span in spans[1:]:
            total += function(span)
        return total

    spans = chunks(matrix, cells) or [slice(0, 0)]
    first, *others = in_threads(task, [spans[at : at + TASK] for at in range(0, len(spans), TASK)])
    return sum(others, first)
