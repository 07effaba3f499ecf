"""Decodes and infers on Ray actors. The results come back to this process, which does all the writing.

So workers need the photos under the same paths, but neither a route to Neo4j nor its password.
"""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fgkg.domain.batching import batches
from fgkg.domain.errors import FgkgError, InputError
from fgkg.ingest.jobs import Job, JobResult, Models
from fgkg.ingest.overlap import CPU_BATCH, GPU_BATCH, run_in_worker
from fgkg.vision.options import VisionOptions

_WORKERS_PER_GPU = 4
_MAX_DEATHS = 3
"""A block that has killed so many workers would kill them all."""


class _Worker:
    def __init__(self, options: VisionOptions, landmark_weights: str | None) -> None:
        os.environ["FGKG_THREADS"] = "1"
        self.work = partial(run_in_worker, options, landmark_weights)

    def run(self, jobs: list[Job]) -> list[JobResult] | FgkgError:
        try:
            return self.work(jobs)
        except FgkgError as error:
            return error  # raised here, it would reach the user inside Ray's traceback


@dataclass
class _Block:
    jobs: list[Job]
    tries: int = 0
    deaths: int = 0
    done: bool = False


def run_on_ray(jobs: Iterator[Job], models: Models, address: str, workers: int | None) -> Iterator[JobResult]:
    ray = _connect(address)
    resources = ray.cluster_resources()
    gpus = 0 if models.reader.options.device == "cpu" else int(resources.get("GPU", 0))
    if not gpus and models.reader.options.device.startswith("cuda"):
        raise InputError(f"the Ray cluster at {address} has no GPU")
    cores = int(resources.get("CPU", 1))
    workers = workers or (min(gpus * _WORKERS_PER_GPU, cores) if gpus else cores)
    options = replace(models.reader.options, device="cuda" if gpus else "cpu")
    actor = ray.remote(num_cpus=1, num_gpus=1 / _WORKERS_PER_GPU if gpus else 0)(_Worker)
    blocks = map(_Block, batches(jobs, 2 * GPU_BATCH if gpus else CPU_BATCH))
    try:
        yield from _shared_out(ray, blocks, partial(actor.remote, options, models.landmark_weights), workers)
    except ray.exceptions.RayError as error:
        raise FgkgError(f"Ray failed: {str(error).strip().splitlines()[-1]}") from error


def _shared_out(
    ray: Any, blocks: Iterator[_Block], start: Callable[[], Any], most: int
) -> Iterator[JobResult]:
    """Each worker holds one block, so that is all that a dead or slow one costs.

    Once every block is handed out, idle workers repeat the unfinished ones, and the first answer counts.
    """
    running: dict[Any, tuple[Any, _Block]] = {}
    idle: list[Any] = []
    lost: deque[_Block] = deque()

    def unfinished() -> list[_Block]:
        return [block for _, block in running.values() if not block.done]

    try:
        while True:
            while len(running) < most:
                block = lost.popleft() if lost else next(blocks, None)
                if not block and idle:
                    block = min(unfinished(), key=lambda one: one.tries, default=None)
                if not block:
                    break
                worker = idle.pop() if idle else start()
                running[worker.run.remote(block.jobs)] = worker, block
                block.tries += 1
            if not unfinished():
                return
            (answer,), _ = ray.wait(list(running))
            worker, block = running.pop(answer)
            try:
                results = ray.get(answer)
            except ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError:
                block.deaths += 1
                if block.deaths == _MAX_DEATHS:
                    raise
                lost += [] if block.done else [block]
                continue
            idle.append(worker)
            if isinstance(results, FgkgError):
                raise results
            if not block.done:
                block.done = True
                yield from results
    finally:
        for worker in (*idle, *(worker for worker, _ in running.values())):
            ray.kill(worker)


def _connect(address: str) -> Any:
    """Only joins a cluster. Ray would start one for `local`, and a new head node probes cloud addresses."""
    if address == "local":
        raise InputError(
            "--ray needs the address of a running cluster, or auto; on one machine use --workers"
        )
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise InputError("--ray needs Ray: pip install ray") from error
    if not ray.is_initialized():
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"cannot reach a Ray cluster at {address}") from error
    return ray
