"""The cores and the memory that this process may use, which in a container are not the machine's."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from loky import cpu_count

_MEMORY_LIMITS = [Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")]
"""Where a container finds its limit, under version 2 and version 1 of control groups."""
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
"""PyTorch and NumPy read these as they are imported."""


def usable_cores() -> int:
    return int(cpu_count())


def usable_memory() -> int:
    """In bytes."""
    limits = [file.read_text().strip() for file in _MEMORY_LIMITS if file.exists()]
    return min([int(psutil.virtual_memory().total), *(int(limit) for limit in limits if limit != "max")])


def compute_threads() -> int:
    """For one process's networks, which gain nothing from a core's second hardware thread."""
    physical = psutil.cpu_count(logical=False) or usable_cores()
    return int(os.environ.get("FGKG_THREADS") or min(usable_cores(), physical))


def limit_library_threads() -> None:
    """Left alone, they take a thread for every core of the machine, whatever a container's limit."""
    for name in THREAD_VARIABLES:
        os.environ.setdefault(name, str(compute_threads()))


@contextmanager
def rare_garbage_collection() -> Iterator[None]:
    """For work that holds many records. Python would spend a third of its time searching them for cycles."""
    earlier = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if earlier[0] != _OBJECTS_BETWEEN_COLLECTIONS:  # or it is another thread's to set back
            gc.set_threshold(*earlier)
