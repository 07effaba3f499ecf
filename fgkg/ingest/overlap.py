"""Lets decoding, inference and writing run at once, in bounded memory."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import TypeVar

from fgkg.domain.machine import usable_cores
from fgkg.ingest.jobs import Job, JobResult, Models, decode
from fgkg.vision.options import VisionOptions
from fgkg.vision.reader import SceneReader

T = TypeVar("T")

CPU_BATCH = 4
GPU_BATCH = 32
WRITE_BATCH = 256
_WRITERS = 3  # one prepares its batch while Neo4j runs the second's and commits the third's
_SECONDS_BETWEEN_WRITES = 2.0
THREADS = min(usable_cores(), 8)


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


def run_here(jobs: Iterable[Job], models: Models, batch_size: int) -> Iterator[JobResult]:
    with ThreadPoolExecutor(THREADS, "decode") as pool:
        submitted = (pool.submit(lambda job: (job, decode(job)), job) for job in jobs)
        for batch in batches(ahead(submitted, depth=batch_size + THREADS), batch_size):
            yield from models.run([job for job, _ in batch], [photo for _, photo in batch])


def run_in_worker(options: VisionOptions, landmark_weights: str | None, jobs: list[Job]) -> list[JobResult]:
    """For another process or a Ray actor, which keeps its models loaded between calls."""
    batch_size = CPU_BATCH if options.device == "cpu" else GPU_BATCH
    return list(run_here(jobs, _worker_models(options, landmark_weights), batch_size))


@cache
def _worker_models(options: VisionOptions, landmark_weights: str | None) -> Models:
    return Models(SceneReader(options), landmark_weights)


def write_behind(results: Iterable[T], write: Callable[[list[T]], None]) -> None:
    """Writes on other threads, every few seconds or whenever a batch is full.

    If `results` fails or is interrupted, what it has already given is still written.
    """
    batch: list[T] = []
    writing: deque[Future[None]] = deque()
    with ThreadPoolExecutor(_WRITERS, "write") as pool:
        due = time.monotonic() + _SECONDS_BETWEEN_WRITES
        try:
            for result in results:
                batch.append(result)
                if len(batch) >= WRITE_BATCH or time.monotonic() > due:
                    while writing and (len(writing) >= _WRITERS or writing[0].done()):
                        writing.popleft().result()
                    full, batch = batch, []
                    writing.append(pool.submit(write, full))
                    due = time.monotonic() + _SECONDS_BETWEEN_WRITES
        finally:
            if batch:
                writing.append(pool.submit(write, batch))
        for future in writing:
            future.result()
