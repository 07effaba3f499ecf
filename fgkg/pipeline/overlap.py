"""Lets decoding, inference and writing run at once, in bounded memory."""

import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from fgkg.pipeline.jobs import Done, Job, Models, decode

T = TypeVar("T")

CPU_BATCH = 4
GPU_BATCH = 32
WRITE_BATCH = 128
_SECONDS_BETWEEN_WRITES = 2.0
THREADS = min(os.cpu_count() or 1, 8)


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


def run_here(jobs: Iterable[Job], models: Models, batch_size: int) -> Iterator[Done]:
    with ThreadPoolExecutor(THREADS, "decode") as pool:
        submitted = (pool.submit(lambda job: (job, decode(job)), job) for job in jobs)
        for batch in batches(ahead(submitted, depth=batch_size + THREADS), batch_size):
            yield from models.run([job for job, _ in batch], [photo for _, photo in batch])


def write_behind(results: Iterable[T], write: Callable[[list[T]], None]) -> None:
    """Writes on another thread, every few seconds or whenever a batch is full.

    If `results` fails or is interrupted, what it has already given is still written.
    """
    waiting: queue.Queue[T] = queue.Queue(2 * WRITE_BATCH)
    wake, finished = threading.Event(), threading.Event()

    def drain() -> None:
        while not (finished.is_set() and waiting.empty()):
            if waiting.qsize() < WRITE_BATCH and not finished.is_set():
                wake.wait(_SECONDS_BETWEEN_WRITES)
                wake.clear()
            if batch := [waiting.get() for _ in range(min(waiting.qsize(), WRITE_BATCH))]:
                write(batch)

    with ThreadPoolExecutor(1, "write") as pool:
        writer = pool.submit(drain)
        try:
            for result in results:
                _put(waiting, result, writer)
                if waiting.qsize() >= WRITE_BATCH:
                    wake.set()
        finally:
            finished.set()
            wake.set()
        writer.result()


def _put(waiting: queue.Queue[T], item: T, writer: Future[None]) -> None:
    """Raises the writer's error rather than wait for room that will never come."""
    while not writer.done():
        try:
            return waiting.put(item, timeout=0.1)
        except queue.Full:
            continue
    return writer.result()
