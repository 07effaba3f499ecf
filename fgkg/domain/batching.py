"""Work in batches, and ahead of its reader, in bounded memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def ahead(submitted: Iterable[Future[T]], depth: int) -> Iterator[T]:
    """The results in order. Unlike `Executor.map`, it submits no more than `depth` ahead of its reader."""
    pending: deque[Future[T]] = deque()
    for future in submitted:
        pending.append(future)
        if len(pending) > depth:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
