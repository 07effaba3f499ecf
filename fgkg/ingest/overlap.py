"""Lets decoding, inference and writing run at once, in bounded memory."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice

from fgkg.domain.batching import batches
from fgkg.domain.machine import rare_garbage_collection, usable_cores
from fgkg.ingest.jobs import Job, JobResult, Models, decode
from fgkg.vision.options import VisionOptions
from fgkg.vision.reader import SceneReader
from fgkg.vision.runtime.runner import pictures_at_once, reading_pool

CPU_BATCH = 4
GPU_BATCH = 32
WRITE_BATCH = 256
_WRITERS = 3  # one prepares its batch while Neo4j runs the second's and commits the third's
_SECONDS_BETWEEN_WRITES = 2.0
THREADS = min(usable_cores(), 8)


def block_size(device: str) -> int:
    """How many jobs are sent to another process at a time."""
    return CPU_BATCH if device == "cpu" else GPU_BATCH


def run_here(jobs: Iterable[Job], models: Models, device: str) -> Iterator[JobResult]:
    """A GPU takes one batch after another. On a CPU, several photos are read at once, each by a thread."""
    size, at_once = (1, pictures_at_once()) if device == "cpu" else (GPU_BATCH, 1)
    with ThreadPoolExecutor(THREADS, "decode") as decoders, reading_pool() as readers:
        decoded = decoders.map(lambda job: (job, decode(job)), jobs, buffersize=size + THREADS)
        waiting = batches(decoded, size)
        first = list(islice(waiting, 2))
        if at_once == 1 or len(first) < 2:
            yield from chain.from_iterable(map(models.run, chain(first, waiting)))
            return
        # The first runs alone, so that only one thread loads the models.
        yield from readers.submit(models.run, first[0]).result()
        for results in readers.map(models.run, chain(first[1:], waiting), buffersize=2 * at_once - 1):
            yield from results


def run_in_worker(options: VisionOptions, landmark_weights: str | None, jobs: list[Job]) -> list[JobResult]:
    """For another process or a Ray actor, which keeps its models loaded between calls."""
    return list(run_here(jobs, _worker_models(options, landmark_weights), options.device))


@cache
def _worker_models(options: VisionOptions, landmark_weights: str | None) -> Models:
    return Models(SceneReader(options), landmark_weights)


@rare_garbage_collection()
def write_behind[T](results: Iterable[T], write: Callable[[list[T]], None]) -> None:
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
