"""Keeps a collection's index in step with the graph.

A small collection is read again after each change. A large one's index is on disk, and follows its log.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from fgkg.domain.batching import batches
from fgkg.domain.files import collection_folder
from fgkg.domain.machine import rare_garbage_collection
from fgkg.graph.changes import State, changes_between, read_state
from fgkg.graph.database import Database
from fgkg.graph.filtering import Kind
from fgkg.graph.identity import uid, uid_prefix
from fgkg.graph.scenes import id_pages
from fgkg.search.index.codes import encode
from fgkg.search.index.files import IndexFiles
from fgkg.search.index.segment import Segment, keys_of, merged
from fgkg.search.index.table import IndexTable, Part
from fgkg.vision.encoder.model import EMBEDDING_SIZE

_PAGE = 512
_MAX_UNSAVED = 500
"""A new process catches up with this many changes in less time than saving them would take."""
_WORTH_A_NOTE = 20_000
_NOTHING = IndexTable()
# A product stands for its photos.
_READ = """
MATCH (n:Fgkg {uid: uid}) WHERE NOT (n)<-[:PICTURED_IN]-()
RETURN collect(n {
  .uid, .search_terms, embedding: CASE WHEN $vectors THEN n.embedding END
}) AS rows
"""


class SearchIndex:
    def __init__(self, database: Callable[[], Database], collection: str) -> None:
        self.database, self.collection = database, collection
        self._tables: dict[Kind, IndexTable] = {}
        self._lock = threading.Lock()

    def tables(self, *kinds: Kind) -> dict[Kind, IndexTable]:
        """As the collection is now. A table never changes, so other threads may use it meanwhile."""
        with self._lock:
            state = read_state(self.database(), self.collection)
            for kind in kinds:
                if (table := self._tables.get(kind, _NOTHING)).state != state:
                    self._tables[kind] = self._followed(kind, table, state)
            return {kind: self._tables.get(kind, _NOTHING) for kind in kinds}

    def warm(self) -> None:
        """Brings a large collection's files up to date, so that no search waits for that."""
        is_large = read_state(self.database(), self.collection).log is not None
        # Garments are searched only where there are no products.
        if is_large and not self.tables("Image", "Product")["Product"].alive.any():
            self.tables("Garment")
        self.forget_deleted()

    def forget_deleted(self) -> None:
        """Takes what was deleted out of the files that there are."""
        kinds: tuple[Kind, ...] = "Image", "Product", "Garment"
        if saved := [kind for kind in kinds if self._files(kind).folder.exists()]:
            self.tables(*saved)

    def _files(self, kind: Kind) -> IndexFiles:
        return IndexFiles(collection_folder("indexes", self.collection) / f"search-{kind.lower()}")

    @rare_garbage_collection()
    def _followed(self, kind: Kind, table: IndexTable, state: State) -> IndexTable:
        files = self._files(kind)
        if state.log is None:
            files.remove()
            return IndexTable(state, tuple(map(Part.of, self._segments(self._uids(kind), vectors=False))))
        changed = changes_between(self.database(), self.collection, table.state, state)
        if changed is not None and table.unsaved + len(changed) <= _MAX_UNSAVED:
            updated = self._updated(kind, table, state, changed)
            if updated.files == table.files:  # or a file holds what was deleted
                return updated
        with files.locked():
            # Another process may have saved a later state meanwhile.
            table, state = files.read() or table, read_state(self.database(), self.collection)
            if (changed := changes_between(self.database(), self.collection, table.state, state)) is None:
                segments = self._segments(self._uids(kind), vectors=True)
                return files.write(IndexTable(state, tuple(files.saved(Part.of(one)) for one in segments)))
            updated = self._updated(kind, table, state, changed)
            is_saved = updated.unsaved <= _MAX_UNSAVED and updated.files == table.files
            return updated if is_saved else files.write(updated.compacted())

    def _updated(self, kind: Kind, table: IndexTable, state: State, changed: Sequence[str]) -> IndexTable:
        prefix = uid_prefix(kind, self.collection)
        if own := [one for one in changed if one.startswith(prefix)]:
            table = table.replacing(keys_of(own), list(self._segments(own, vectors=True)))
        return replace(table, state=state, unsaved=table.unsaved + len(changed))

    def _uids(self, kind: Kind) -> Iterator[str]:
        for number, ids in enumerate(id_pages(self.database(), kind, self.collection, _WORTH_A_NOTE)):
            if number == 1:
                logging.getLogger(__name__).info("Indexing the %ss for search.", kind.lower())
            yield from (uid(kind, self.collection, id) for id in ids)

    def _segments(self, uids: Iterable[str], vectors: bool) -> Iterator[Segment]:
        # One thread packs a page while the other waits for Neo4j.
        with ThreadPoolExecutor(2, "index") as pool:
            read = partial(_read_segment, self.database(), vectors=vectors)
            pages = pool.map(read, batches(uids, _PAGE), buffersize=2)
            yield from merged((page, np.ones(len(page.keys), bool)) for page in pages)


def _read_segment(database: Database, uids: Sequence[str], vectors: bool) -> Segment:
    found = list(database.read_each(_READ, uids, vectors=vectors))
    # Until a reindex, a node that was written in Cypher or by an older fgkg has no terms that fit.
    terms = [row["search_terms"] if isinstance(row["search_terms"], bytes) else b"" for row in found]
    embeddings = np.zeros((len(found), EMBEDDING_SIZE if vectors else 2), np.float32)
    for embedding, row in zip(embeddings, found, strict=True):
        if isinstance(row["embedding"], list) and len(row["embedding"]) == EMBEDDING_SIZE:
            embedding[:] = row["embedding"]
    return Segment.of([row["uid"] for row in found], terms, *encode(embeddings))
