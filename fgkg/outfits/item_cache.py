"""A collection's items as one network encodes them, kept in memory between calls."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fgkg.graph.collections import check_embedding_model
from fgkg.graph.database import Database
from fgkg.outfits import reads as outfit_reads
from fgkg.outfits.graphs import History, Items, Rows
from fgkg.outfits.models.network import OutfitNetwork
from fgkg.outfits.reads import ItemLabel, StoredItem
from fgkg.outfits.rules import one_of_each_pair, place_of, slot_to_fill
from fgkg.outfits.titles import TitleEncoder

_ENCODED_AT_ONCE = 4000


@dataclass(frozen=True)
class CandidateTable:
    """Every product, or every garment, as columns to filter on."""

    rows: Rows
    categories: list[str | None]
    category: Rows
    """Positions in `categories`."""
    place: Rows
    price: NDArray[np.float64]
    in_stock: NDArray[np.bool_]

    def having(self, categories: Iterable[str | None]) -> NDArray[np.bool_]:
        wanted = set(categories)
        return np.array([name in wanted for name in self.categories], bool)[self.category]

    def in_slot(self, slot: str) -> NDArray[np.bool_]:
        return self.having(name for name in self.categories if slot_to_fill(name) == slot)


class ItemCache:
    """Gives each stored item a row, and reads from Neo4j in bulk only what a call needs and it lacks.

    When the collection changes, facts are read again, but an item is encoded again only if its photo, title
    or category changed.
    """

    def __init__(
        self, database: Database | None, collection: str, network: OutfitNetwork, titles: TitleEncoder
    ) -> None:
        """Without a database it stays empty, which is enough for photos and text."""
        self.database = database
        self.collection = collection
        self.network = network
        self.titles = titles
        self._lock = threading.Lock()
        self._revision: str | None = None
        self._forget_everything()

    def _forget_everything(self) -> None:
        self._rows: dict[str, int] = {}
        self._uids: list[str] = []
        self._encoded_from: dict[int, tuple[object, ...]] = {}
        self.content = torch.zeros(0, self.network.width, device=self.network.device)
        self.category = torch.zeros(0, dtype=torch.long, device=self.network.device)
        self._forget_facts()

    def _forget_facts(self) -> None:
        self.items: dict[int, StoredItem] = {}
        self._encoded = np.zeros(len(self.content), bool)
        self._shelves: dict[ItemLabel, CandidateTable] = {}
        self._history: History | None = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Up to date, and for one thread at a time."""
        with self._lock:
            if self.database and (revision := self.database.revision(self.collection)) != self._revision:
                check_embedding_model(self.database, self.collection, self.network.settings.embedding_model)
                self._forget_facts() if revision else self._forget_everything()
                self._revision = revision
            yield

    def __len__(self) -> int:
        return len(self._uids)

    def row(self, uid: str) -> int:
        if (row := self._rows.get(uid)) is None:
            row = self._rows[uid] = len(self._uids)
            self._uids.append(uid)
        return row

    def find(self, uids: Iterable[str]) -> dict[str, int]:
        """The rows of those that exist."""
        wanted = list(uids)
        if self.database and (unread := [uid for uid in wanted if self._rows.get(uid) not in self.items]):
            self._remember(outfit_reads.read_items(self.database, unread))
        return {uid: self._rows[uid] for uid in wanted if self._rows.get(uid) in self.items}

    def _remember(self, items: Sequence[StoredItem]) -> None:
        self.items.update((self.row(item.uid), item) for item in items)

    def shelf(self, label: ItemLabel) -> CandidateTable:
        if label not in self._shelves:
            found = (
                outfit_reads.read_all_items(self.database, self.collection, label) if self.database else []
            )
            self._remember(found)
            items = one_of_each_pair((item, item.piece) for item in found)
            numbers: dict[str | None, int] = {}
            category = [numbers.setdefault(item.piece.category, len(numbers)) for item in items]
            self._shelves[label] = CandidateTable(
                rows=np.array([self._rows[item.uid] for item in items], np.int64),
                categories=list(numbers),
                category=np.array(category, np.int64),
                place=np.array([place_of(item.piece) for item in items], np.int64),
                price=np.array([item.piece.price for item in items], np.float64),
                in_stock=np.array([item.piece.in_stock is not False for item in items], bool),
            )
        return self._shelves[label]

    def history(self) -> History:
        """Of the `train` outfits alone, so that test outfits and photos change no score."""
        if self._history is None:
            outfits = []
            if self.database and self.network.reads_history:
                outfits = outfit_reads.read_outfit_members(self.database, self.collection, ["train"])
            members = [[self.row(uid) for uid in outfit] for outfit in outfits]
            self._history = History(members, len(self))
        self._history.grow(len(self))
        return self._history

    def encode(self, rows: Rows) -> None:
        """Makes `content` and `category` right for these rows."""
        self._make_room()
        unchecked = rows[~self._encoded[rows]]
        if not self.database or not len(unchecked):
            return
        found = self.find(self._uids[row] for row in unchecked.tolist()).values()
        stale = [row for row in found if self._encoded_from.get(row) != _features_of(self.items[row])]
        for start in range(0, len(stale), _ENCODED_AT_ONCE):
            page = stale[start : start + _ENCODED_AT_ONCE]
            items = [self.items[row] for row in page]
            images = outfit_reads.read_embeddings(self.database, items, self.network.settings.image_size)
            texts, categories = [item.text for item in items], [item.piece.category for item in items]
            self.content[page], self.category[page] = self.encode_features(images, texts, categories)
            self._encoded_from.update(zip(page, map(_features_of, items), strict=True))
        self._encoded[unchecked] = True

    def encode_features(
        self, images: NDArray[np.float32], texts: Sequence[str | None], categories: Sequence[str | None]
    ) -> tuple[Tensor, Tensor]:
        """Content and category numbers."""
        numbers = torch.tensor([self.network.category_number(name) for name in categories])
        items = Items(torch.from_numpy(images), self.titles.embed(texts), numbers).to(self.network.device)
        return self.network.encode(items), items.category

    def _make_room(self) -> None:
        if len(self) > len(self.content):
            more = len(self) + len(self) // 8 - len(self.content)
            self.content = torch.cat([self.content, self.content.new_zeros(more, self.network.width)])
            self.category = torch.cat([self.category, self.category.new_zeros(more)])
            self._encoded = np.pad(self._encoded, (0, more))


def _features_of(item: StoredItem) -> tuple[object, ...]:
    return item.stamp, item.text, item.piece.category
