"""A large collection's index on disk: a file for each segment, and a list of those in use."""

import json
import logging
import shutil
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from fgkg.domain.errors import InputError
from fgkg.domain.files import atomic_write
from fgkg.graph.changes import State
from fgkg.search.index.segment import Segment
from fgkg.search.index.table import IndexTable, Part

_LIST = "segments-1.npz"
"""Raise the number when the segments or the codes change, and older files are then built again."""
_LOCK = "lock"


@dataclass(frozen=True)
class IndexFiles:
    """Where the folder cannot be written, the index stays in memory. Read and write under `locked`."""

    folder: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A second process then waits for the first one's index, and does not build its own."""
        with ExitStack() as stack:
            with suppress(OSError):
                self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(FileLock(self.folder / _LOCK))
            yield

    def read(self) -> IndexTable | None:
        try:
            with np.load(self.folder / _LIST) as listed:
                state, files = json.loads(listed["header"].item())
                parts = tuple(Part(self._mapped(file), listed[file], file) for file in files)
        except OSError, ValueError, EOFError, zipfile.BadZipFile:  # there is none, or it is damaged
            return None
        return IndexTable(State(*state), parts)

    def saved(self, part: Part) -> Part:
        """The part, mapped from its file, so that it no longer takes this process's memory."""
        if part.file and (self.folder / part.file).exists():
            return part
        fields = [(name, array.dtype, array.shape) for name, array in part.segment._asdict().items()]
        file = f"{uuid.uuid4().hex}.npy"
        with suppress(OSError, InputError):  # `write` warns
            with atomic_write(self.folder / file) as draft:
                np.save(draft, np.array([tuple(part.segment)], fields))
            return Part(self._mapped(file), part.alive, file)
        return part._replace(file=None)

    def write(self, table: IndexTable) -> IndexTable:
        table = IndexTable(table.state, tuple(map(self.saved, table.parts)))
        alive = {part.file: part.alive for part in table.parts if part.file}
        try:
            if len(alive) < len(table.parts):
                raise OSError(f"cannot write to {self.folder}")
            with atomic_write(self.folder / _LIST) as draft:
                np.savez(draft, allow_pickle=False, header=json.dumps([table.state, list(alive)]), **alive)
            for old in self.folder.iterdir():
                if old.name not in {*alive, _LIST, _LOCK}:
                    with suppress(OSError):  # Windows keeps a file that a process has mapped
                        shutil.rmtree(old) if old.is_dir() else old.unlink()
        except (OSError, InputError) as error:
            logging.getLogger(__name__).warning(
                "The search index was not saved, so commands start slowly: %s", error
            )
        return table

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _mapped(self, file: str) -> Segment:
        record = np.asarray(np.load(self.folder / file, mmap_mode="r"))
        return Segment(*(record[name][0] for name in Segment._fields))
