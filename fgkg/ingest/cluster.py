"""Decodes and infers on Ray Data. The results come back to this process, which does all the writing.

So workers need the photos under the same paths, but neither a route to Neo4j nor its password.
"""

import logging
import os
import pickle
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from fgkg.domain.errors import FgkgError, InputError
from fgkg.ingest.jobs import Job, JobResult, Models
from fgkg.ingest.overlap import CPU_BATCH, GPU_BATCH, batches, run_in_worker
from fgkg.vision.options import VisionOptions

_JOBS_PER_ROUND = 100_000
"""Bounds this process's memory. Workers load their models once a round."""
_BATCHES_PER_BLOCK = 2
_WORKERS_PER_GPU = 4


class _Worker:
    def __init__(self, options: VisionOptions, landmark_weights: str | None) -> None:
        os.environ["FGKG_THREADS"] = "1"
        self.run = partial(run_in_worker, options, landmark_weights)

    def __call__(self, block: dict[str, Any]) -> dict[str, list[str]]:
        results: list[JobResult] | FgkgError
        jobs = [job for packed in block["jobs"] for job in _unpack(packed)]
        try:
            results = self.run(jobs)
        except FgkgError as error:
            results = error  # raised here, it would reach the user inside Ray's traceback
        return {"results": [_pack(results)]}


def run_on_ray(jobs: Iterator[Job], models: Models, address: str, workers: int | None) -> Iterator[JobResult]:
    """A block whose worker dies is done again by another."""
    ray = _connect(address)
    resources = ray.cluster_resources()
    gpus = 0 if models.reader.options.device == "cpu" else int(resources.get("GPU", 0))
    if not gpus and models.reader.options.device.startswith("cuda"):
        raise InputError(f"the Ray cluster at {address} has no GPU")
    cores = int(resources.get("CPU", 1))
    workers = workers or (min(gpus * _WORKERS_PER_GPU, cores) if gpus else cores)
    options = replace(models.reader.options, device="cuda" if gpus else "cpu")
    block_size = _BATCHES_PER_BLOCK * (GPU_BATCH if gpus else CPU_BATCH)

    for some in batches(jobs, _JOBS_PER_ROUND):
        blocks = [{"jobs": _pack(block)} for block in batches(some, block_size)]
        dataset = ray.data.from_items(blocks, override_num_blocks=len(blocks)).map_batches(
            _Worker,
            fn_constructor_args=(options, models.landmark_weights),
            batch_size=None,
            compute=ray.data.ActorPoolStrategy(size=min(workers, len(blocks))),
            num_cpus=1,
            num_gpus=1 / _WORKERS_PER_GPU if gpus else 0,
        )
        try:
            for output in dataset.iter_batches(batch_size=None):
                for results in map(_unpack, output["results"]):
                    if isinstance(results, FgkgError):
                        raise results
                    yield from results
        except ray.exceptions.RayError as error:
            raise FgkgError(f"Ray failed: {str(error).strip().splitlines()[-1]}") from error


def _connect(address: str) -> Any:
    """Only joins a cluster. Ray would start one for `local`, and a new head node probes cloud addresses."""
    if address == "local":
        raise InputError(
            "--ray needs the address of a running cluster, or auto; on one machine use --workers"
        )
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray.data
    except ImportError as error:
        raise InputError("--ray needs Ray: pip install 'ray[data]'") from error
    if not ray.is_initialized():
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"cannot reach a Ray cluster at {address}") from error
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    return ray


def _pack(value: object) -> str:
    """As text, because NumPy cuts the trailing zeros off a column of bytes."""
    return pickle.dumps(value).decode("latin-1")


def _unpack(packed: str) -> Any:
    return pickle.loads(packed.encode("latin-1"))
