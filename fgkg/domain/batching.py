"""Work in batches, and ahead of its reader, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from fgkg.domain.machine import compute_threads


def batches[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def in_threads[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """The results in order, few of them ahead of their reader. A single item is not worth a thread."""
    if len(listed := list(items)) < 2:
        yield from map(work, listed)
        return
    with ThreadPoolExecutor(threads := compute_threads()) as pool:
        yield from pool.map(work, listed, buffersize=2 * threads)


def ahead[T](submitted: Iterable[Future[T]], depth: int) -> Iterator[T]:
    """Like `Executor.map` with a `buffersize` of `depth`, for work that goes to several executors."""
    pending: deque[Future[T]] = deque()
    for future in submitted:
        pending.append(future)
        if len(pending) > depth:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
