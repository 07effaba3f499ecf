"""A collection's items as one model encodes them, kept between calls and in step with the graph."""

import json
import logging
import math
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fgkg.domain.filters import Filters
from fgkg.graph import changes, filtering
from fgkg.graph.collections import check_embedding_model
from fgkg.graph.database import Database
from fgkg.outfits import reads
from fgkg.outfits.arrays import Rows
from fgkg.outfits.graphs import History
from fgkg.outfits.item_table import ItemTable, Kind
from fgkg.outfits.model import OutfitModel
from fgkg.outfits.reads import ItemLabel
from fgkg.outfits.snapshots import read_snapshot, write_snapshot

_ENCODED_AT_ONCE = 2000
_KEPT_DERIVED = 32
_MAX_UNSAVED = 500
"""A new process catches up with this many changed items in less time than saving them would take."""
_UNTESTED, _PASSES, _FAILS = range(3)


class ItemCache:
    """Reads from Neo4j in bulk only what a call needs and it lacks.

    After a change it reads the items that the collection's log names, or else all of them again. Either way,
    an item is encoded again only if its facts changed.
    """

    def __init__(self, database: Callable[[], Database], collection: str, model: OutfitModel) -> None:
        self.database, self.collection, self.model = database, collection, model
        self._lock, self._encoding = threading.Lock(), threading.Lock()
        self._state = changes.State()
        self._listed: set[str] = set()
        """The labels of which the table has every item."""
        self._history: History | None = None
        self._derived: dict[Hashable, Any] = {}
        self._unsaved: float = 0
        """How many changes the snapshot lacks. Infinite when it must be written again."""

    @cached_property
    def table(self) -> ItemTable:
        return ItemTable(self.model.width)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Follows the collection's changes, and keeps other threads out until the end."""
        with self._lock:
            if (state := changes.read_state(self.database(), self.collection)) != self._state:
                check_embedding_model(self.database(), self.collection, self.model.settings.embedding_model)
                if self._state.revision is None:
                    self._restore()
                self._follow(state)
            yield
            if self._unsaved > _MAX_UNSAVED and self._is_large():
                self._save()

    def _is_large(self) -> bool:
        return bool(self._listed) and len(self.table) >= changes.LARGE

    def _follow(self, state: changes.State) -> None:
        changed: list[str] | None = [] if state == self._state else None
        if changed is None and self._is_large():
            changed = changes.changes_between(self.database(), self.collection, self._state, state)
        self._derived = {}
        if changed is not None:
            self._update(changed)
        else:
            self._listed, self._history = set(), None
            if state.revision:
                self.table.forget(slice(None))
            else:
                self.table = ItemTable(self.model.width)
        self._state = state

    def _update(self, changed: Sequence[str]) -> None:
        table, items = self.table, [uid for uid in changed if not uid.startswith("Outfit/")]
        earlier = table.add(uid for uid in items if uid in table.rows)
        worn = earlier[self._history.memberships(earlier).sum(1) > 0] if self._history else earlier[:0]
        identities = table.columns["identity"][worn]
        listed = [uid for uid in items if uid.split("/")[0] in self._listed]
        found = reads.read_facts(self.database(), listed)
        table.forget(earlier)
        table.offer(table.put(found))
        self.find(table.uids[row] for row in worn.tolist())
        same = table.columns["known"][worn].all() and (table.columns["identity"][worn] == identities).all()
        if len(items) < len(changed) or not same:
            self._history = None
        self._unsaved += len(found)
        # What was deleted should not stay on disk.
        if any(uid in table.rows and uid not in found for uid in listed):
            self._unsaved = math.inf

    def find(self, uids: Iterable[str]) -> dict[str, int]:
        """The rows of those that exist."""
        table, wanted = self.table, list(uids)

        def known() -> dict[str, int]:
            marks = table.columns["known"]
            return {uid: row for uid in wanted if (row := table.rows.get(uid)) is not None and marks[row]}

        found = known()
        if unread := [uid for uid in wanted if uid not in found]:
            table.put(reads.read_facts(self.database(), unread))
            return known()
        return found

    def kinds(self, label: ItemLabel) -> dict[Kind, int]:
        """The kinds that the collection's products, or its garments, are of, with their numbers."""
        table = self.table
        if label not in self._listed:
            table.offer(table.put(reads.read_all_facts(self.database(), self.collection, label)))
            self._listed.add(label)
            self._unsaved = math.inf

        def present() -> dict[Kind, int]:
            counts = np.bincount(table.columns["kind"], minlength=len(table.kinds))
            return {
                kind: number for kind, number in table.kinds.items() if kind.label == label and counts[number]
            }

        return self.derived(("kinds", label), present)

    def candidates(self, label: ItemLabel) -> Rows:
        return self.table.of_kinds(list(self.kinds(label).values()))

    def derived[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, kept until the collection changes or it is no longer among the latest used."""
        value: T = self._derived.pop(key) if key in self._derived else make()
        self._derived = dict([*self._derived.items(), (key, value)][-_KEPT_DERIVED:])
        return value

    def passes(self, rows: Rows, label: ItemLabel, filters: Filters) -> NDArray[np.bool_]:
        """Which of these candidates pass. Neo4j tests each one once, when it is first asked about."""
        results = self._test_results(label, filters)
        if len(untested := np.unique(rows[results[rows] == _UNTESTED])):
            found = self.database().read_each(
                f"{reads.BY_UID} WHERE {filtering.passes(label, filters)} RETURN collect(uid) AS uids",
                [self.table.uids[row] for row in untested.tolist()],
                **filtering.parameters(label, self.collection, filters),
            )
            passed = [self.table.rows[uid] for page in found for uid in page["uids"]]
            results[untested] = _FAILS
            results[passed] = _PASSES
        return np.asarray(results[rows] == _PASSES)

    def have_failed(self, rows: Rows, label: ItemLabel, filters: Filters) -> NDArray[np.bool_]:
        """Which of them `passes` has turned down so far."""
        return np.asarray(self._test_results(label, filters)[rows] == _FAILS)

    def _test_results(self, label: ItemLabel, filters: Filters) -> NDArray[np.int8]:
        return self.derived((label, filters), lambda: np.zeros(len(self.table), np.int8))

    def history(self) -> History:
        """The `train` outfits alone, so that test outfits and photos change no score. For any thread."""
        with self._encoding:
            if self._history is None:
                self._history = self._read_history()
            return self._history

    def _read_history(self) -> History:
        outfits = []
        if self.model.settings.reads_history:
            outfits = reads.read_outfit_members(self.database(), self.collection, "train")
        self.table.add(uid for outfit in outfits for uid in outfit)
        members = [[self.table.rows[uid] for uid in outfit] for outfit in outfits]
        self._unsaved += len(outfits)
        return History.of(members, len(self.table), [list(one.values()) for one in outfits])

    def encode(self, rows: Rows) -> None:
        """Makes the table's `content` and `category` right for these rows. Any thread may call it."""
        with self._encoding:
            self._encode(rows)

    def _encode(self, rows: Rows) -> None:
        table = self.table
        self.find(table.uids[row] for row in rows[~table.columns["known"][rows]].tolist())
        stale = rows[~table.columns["encoded"][rows]]
        stale = np.unique(stale[table.columns["known"][stale]])
        if len(stale) > 5 * _ENCODED_AT_ONCE:
            logging.getLogger(__name__).info("Indexing %s items for outfits.", f"{len(stale):,}")
        for start in range(0, len(stale), _ENCODED_AT_ONCE):
            page = stale[start : start + _ENCODED_AT_ONCE]
            uids = [table.uids[row] for row in page.tolist()]
            images = reads.read_embeddings(self.database(), uids, self.model.settings.image_size)
            table.set_content(page, *self.model.encode(images, list(map(table.facts, page.tolist()))))

    def encode_all(self) -> None:
        """The candidates of the labels that were asked for, and the items of the training outfits."""
        self.encode(self.history().contains.indices)
        self.encode(np.flatnonzero(self.table.columns["kind"]))

    def _save(self) -> None:
        if self.model.hidden:
            return
        self.encode_all()
        history, rows = self.history(), np.flatnonzero(self.table.columns["known"])
        worn = history.contains[:, rows[rows < history.contains.shape[1]]]
        header = json.dumps([self._state, sorted(self._listed), worn.shape])
        arrays = {"header": np.array(header), "worn": worn.indices, "outfits": worn.indptr}
        arrays |= {"fingerprints": history.fingerprints, **self.table.arrays(rows)}
        write_snapshot(self.collection, self.model.version, arrays)
        self._unsaved = 0

    def _restore(self) -> None:
        if not self.model.hidden and (arrays := read_snapshot(self.collection, self.model.version)):
            state, listed, shape = json.loads(arrays["header"].item())
            worn = np.ones(len(arrays["worn"]), np.float32), arrays["worn"], arrays["outfits"]
            self.table = ItemTable.restored(arrays)
            self._history = History(sparse.csr_array(worn, tuple(shape)), arrays["fingerprints"])
            self._state, self._listed = changes.State(*state), set(listed)
