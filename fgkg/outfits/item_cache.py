"""A collection's items as one network encodes them, kept in memory between calls."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch

from fgkg.domain.filters import Filters
from fgkg.graph import filtering
from fgkg.graph.collections import check_embedding_model
from fgkg.graph.database import Database
from fgkg.outfits import reads
from fgkg.outfits.graphs import History
from fgkg.outfits.models.network import OutfitNetwork
from fgkg.outfits.reads import Facts, ItemLabel
from fgkg.outfits.rules import one_of_each_pair, place_of, wearers_of
from fgkg.outfits.tensors import Rows

T = TypeVar("T")
CandidateTable = dict[tuple[str | None, int, int], Rows]
"""The rows of all products, or of all garments, by their category, place on the body and wearers."""
_ENCODED_AT_ONCE = 4000
_KEPT_DERIVED = 32
_UNTESTED, _PASSES, _FAILS = range(3)


class ItemCache:
    """Gives each stored item a row, and reads from Neo4j in bulk only what a call needs and it lacks.

    When the collection changes, facts are read again, but an item is encoded again only if they changed.
    """

    def __init__(self, database: Callable[[], Database], collection: str, network: OutfitNetwork) -> None:
        self.database = database
        self.collection = collection
        self.network = network
        self._lock = threading.Lock()
        self._revision: str | None = None
        self._forget_everything()

    def _forget_everything(self) -> None:
        self.uids: list[str] = []
        self._rows: dict[str, int] = {}
        self._encoded_from: dict[int, Facts] = {}
        self.content = torch.zeros(0, self.network.width, device=self.network.device)
        self.category = torch.zeros(0, dtype=torch.long, device=self.network.device)
        self._forget_facts()

    def _forget_facts(self) -> None:
        self.facts: dict[int, Facts] = {}
        self._up_to_date = np.zeros(len(self.content), bool)
        self.candidates = cache(self._read_candidates)
        self._history = cache(self._read_history)
        self._derived: dict[Hashable, Any] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Drops what a change to the collection has outdated, and keeps other threads out until the end."""
        with self._lock:
            if (revision := self.database().revision(self.collection)) != self._revision:
                check_embedding_model(self.database(), self.collection, self.network.settings.embedding_model)
                self._forget_facts() if revision else self._forget_everything()
                self._revision = revision
            yield

    def _row(self, uid: str) -> int:
        if uid not in self._rows:
            self._rows[uid] = len(self.uids)
            self.uids.append(uid)
        return self._rows[uid]

    def _add_items(self, items: Mapping[str, Facts]) -> list[int]:
        rows = [self._row(uid) for uid in items]
        self.facts.update(zip(rows, items.values(), strict=True))
        return rows

    def find(self, uids: Iterable[str]) -> dict[str, int]:
        """The rows of those that exist."""
        wanted = list(uids)
        if unread := [uid for uid in wanted if self._rows.get(uid) not in self.facts]:
            self._add_items(reads.read_facts(self.database(), unread))
        return {uid: self._rows[uid] for uid in wanted if self._rows.get(uid) in self.facts}

    def _read_candidates(self, label: ItemLabel) -> CandidateTable:
        rows = self._add_items(reads.read_all_facts(self.database(), self.collection, label))
        groups = defaultdict(list)
        for row in one_of_each_pair(rows, self.facts.__getitem__):
            facts = self.facts[row]
            groups[facts.category, place_of(facts), wearers_of(facts)].append(row)
        return {key: np.array(group) for key, group in groups.items()}

    def derived(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, kept until the collection changes or it is no longer among the latest used."""
        value: T = self._derived.pop(key) if key in self._derived else make()
        self._derived = dict([*self._derived.items(), (key, value)][-_KEPT_DERIVED:])
        return value

    def passing(self, rows: Rows, label: ItemLabel, filters: Filters) -> Rows:
        """Those of these candidates that pass. Neo4j tests each one once, when it is first asked about."""
        results = self.derived((label, filters), lambda: np.zeros(len(self.uids), np.int8))
        if len(untested := rows[results[rows] == _UNTESTED]):
            found = self.database().read_each(
                f"{reads.BY_UID} WHERE {filtering.passes(label, filters)} RETURN uid",
                [self.uids[row] for row in untested.tolist()],
                **filtering.parameters(label, self.collection, filters),
            )
            passed = [self._rows[record["uid"]] for record in found]
            results[untested] = _FAILS
            results[passed] = _PASSES
        return rows.compress(results[rows] == _PASSES)

    def history(self) -> History:
        """The `train` outfits alone, so that test outfits and photos change no score."""
        history = self._history()
        history.grow(len(self.uids))
        return history

    def _read_history(self) -> History:
        outfits = []
        if self.network.reads_history:
            outfits = reads.read_outfit_members(self.database(), self.collection, "train")
        members = [[self._row(uid) for uid in outfit] for outfit in outfits]
        return History(members, len(self.uids), [list(outfit.values()) for outfit in outfits])

    def encode(self, rows: Rows) -> None:
        """Makes `content` and `category` right for these rows."""
        self._make_room()
        found = self.find(self.uids[row] for row in rows[~self._up_to_date[rows]].tolist())
        stale = [row for row in found.values() if self._encoded_from.get(row) != self.facts[row]]
        for start in range(0, len(stale), _ENCODED_AT_ONCE):
            page = stale[start : start + _ENCODED_AT_ONCE]
            uids, facts = [self.uids[row] for row in page], [self.facts[row] for row in page]
            images = reads.read_embeddings(self.database(), uids, self.network.settings.image_size)
            features = self.network.features(images, facts)
            self.content[page], self.category[page] = self.network.encode(features), features.category
            self._encoded_from.update(zip(page, facts, strict=True))
        self._up_to_date[rows] = True

    def _make_room(self) -> None:
        if len(self.uids) > len(self.content):
            more = len(self.uids) * 9 // 8 - len(self.content)
            self.content = torch.cat([self.content, self.content.new_zeros(more, self.network.width)])
            self.category = torch.cat([self.category, self.category.new_zeros(more)])
            self._up_to_date = np.pad(self._up_to_date, (0, more))
