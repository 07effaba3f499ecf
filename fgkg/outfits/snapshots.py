"""A large collection's item cache on disk, so that a new process reads only what has changed since."""

import logging
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.files import atomic_write, collection_folder
from fgkg.vision.runtime.versions import fingerprint, short_hash

_KEPT = 3
"""For each collection: the latest snapshots of as many models."""
_MAX_WRITE_SECONDS = 3600


def snapshot_folder(collection: str) -> Path:
    return collection_folder("indexes", collection)


@cache
def _code_version() -> str:
    """Of the code that the columns and facts follow from."""
    here = Path(__file__).parent
    return short_hash(fingerprint(here), fingerprint(here.with_name("domain")))


def read_snapshot(collection: str, version: str) -> dict[str, NDArray[Any]] | None:
    """The arrays are mapped from their files, which a write to them leaves as they are."""
    if not snapshot_folder(collection).is_dir():
        return None
    try:
        folder = max(snapshot_folder(collection).glob(f"*-{version}-{_code_version()}"))
        arrays = {file.stem: np.asarray(np.load(file, mmap_mode="c")) for file in list(folder.glob("*.npy"))}
        return arrays if folder.exists() else None
    except OSError, ValueError, EOFError:  # there is none, or another process has just replaced it
        return None


def _abandoned(parent: Path) -> Iterator[Path]:
    """The drafts of writers that were killed."""
    for draft in parent.glob(".*"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _MAX_WRITE_SECONDS:
                yield draft


def write_snapshot(collection: str, version: str, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Each gets a new folder, since Windows cannot replace a file that a process has mapped."""
    parent, ending = snapshot_folder(collection), f"-{version}-{_code_version()}"
    try:
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=parent, ignore_cleanup_errors=True) as scratch:
            (draft := Path(scratch, "new")).mkdir()
            for name, array in arrays.items():
                with atomic_write(draft / f"{name}.npy") as file:
                    np.save(file, array)
            older = sorted(parent.glob("[0-9]*"))
            draft.rename(parent / f"{time.time_ns()}{ending}")
            others = [one for one in older if not one.name.endswith(ending)]
            for old in {*older, *_abandoned(parent)} - set(others[1 - _KEPT :]):
                with suppress(OSError):
                    old.rename(Path(scratch, old.name))  # in one step, so that no reader finds half of it
    except OSError as error:
        logging.getLogger(__name__).warning(
            "The outfit index was not saved, so commands start slowly: %s", error
        )
