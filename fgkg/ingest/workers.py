"""Chooses where the models run: in this process, in several, or on a Ray cluster."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, cycle, islice

# Unlike multiprocessing, loky never runs the caller's script again.
from loky import BrokenProcessPool, ProcessPoolExecutor

from fgkg.domain.batching import ahead, batches
from fgkg.domain.errors import ModelError
from fgkg.domain.machine import THREAD_VARIABLES, usable_cores, usable_memory
from fgkg.ingest.jobs import Job, JobResult, Models
from fgkg.ingest.overlap import block_size, run_here, run_in_worker
from fgkg.ingest.summary import IngestOptions
from fgkg.vision.runtime.runner import resolve_device

_MIN_PHOTOS_FOR_WORKERS = 512
"""Fewer photos than this are done before more processes would have loaded their models."""
_BYTES_PER_WORKER = 5 << 30
_MAX_WORKERS_PER_GPU = 12
_SECONDS_IDLE = 120  # also how long workers outlive a parent that was killed


def run_models(jobs: Iterator[Job], models: Models, options: IngestOptions) -> Iterator[JobResult]:
    if options.ray:
        from fgkg.ingest.cluster import run_on_ray

        return run_on_ray(jobs, models, options.ray, options.workers)
    device = resolve_device(models.reader.options.device)
    workers = options.workers or 1
    if options.workers is None and device != "cpu":
        first = list(islice(jobs, _MIN_PHOTOS_FOR_WORKERS))
        jobs = chain(first, jobs)
        workers = _workers_for(_devices(device)) if len(first) == _MIN_PHOTOS_FOR_WORKERS else 1
    if workers == 1:
        return run_here(jobs, models, device)
    return _run_in_processes(jobs, models, list(islice(cycle(_devices(device)), workers)))


def _devices(device: str) -> list[str]:
    """Plain `cuda` is every GPU."""
    if device != "cuda":
        return [device]
    import torch

    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]


def _workers_for(gpus: list[str]) -> int:
    """One process cannot decode and post-process as fast as a GPU infers, so each GPU gets several."""
    import psutil
    import torch

    per_gpu = min(torch.cuda.get_device_properties(gpu).total_memory for gpu in gpus) // _BYTES_PER_WORKER
    limits = (
        len(gpus) * min(per_gpu, _MAX_WORKERS_PER_GPU),
        usable_cores() * 3 // 4,  # the rest are for Neo4j and the writer
        min(psutil.virtual_memory().available, usable_memory()) // _BYTES_PER_WORKER,
    )
    return max(1, int(min(limits)))


def _run_in_processes(jobs: Iterator[Job], models: Models, devices: list[str]) -> Iterator[JobResult]:
    threads = os.environ.get("FGKG_THREADS") or str(max(1, usable_cores() // len(devices)))
    limits = dict.fromkeys(("FGKG_THREADS", *THREAD_VARIABLES), threads)
    with ExitStack() as stack:
        pools = {}
        for device in set(devices):
            pools[device] = ProcessPoolExecutor(devices.count(device), timeout=_SECONDS_IDLE, env=limits)
            stack.callback(pools[device].shutdown, kill_workers=True)
        submitted = (
            pools[device].submit(
                run_in_worker, replace(models.reader.options, device=device), models.landmark_weights, batch
            )
            for device, batch in zip(cycle(devices), batches(jobs, block_size(devices[0])))
        )
        try:
            for results in ahead(submitted, depth=2 * len(devices)):
                yield from results
        except BrokenProcessPool as error:
            raise ModelError(
                "a worker died, perhaps out of memory; run again, with fewer --workers"
            ) from error
