"""Chooses where the models run: in this process, in several, or on a Ray cluster."""

from collections.abc import Iterable, Iterator

from fgkg.pipeline.jobs import Done, Job, Models
from fgkg.pipeline.overlap import run_here
from fgkg.pipeline.run import IngestOptions
from fgkg.vision.runtime import resolve_device

CPU_BATCH = 4
GPU_BATCH = 32


def run_models(jobs: Iterable[Job], models: Models, options: IngestOptions, at_most: int) -> Iterator[Done]:
    device = resolve_device(models.reader.options.device)
    return run_here(jobs, models, CPU_BATCH if device == "cpu" else GPU_BATCH)
