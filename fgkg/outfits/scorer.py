"""The items of one call, and the scores of outfits over them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.batching import batches, in_threads
from fgkg.domain.item import Item
from fgkg.domain.scene import Vector
from fgkg.graph.identity import stable_hash
from fgkg.graph.items import read_items
from fgkg.outfits import rules
from fgkg.outfits.arrays import Floats, Rows, batches_by_size, flattened
from fgkg.outfits.graphs import MemberGraph, fingerprints
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.reads import Facts, read_embeddings
from fgkg.outfits.results import Member

Members = Sequence[int]
"""An outfit. A stored item is its row in the cache; the nth loose item (a photo or a text) is `~n`."""
_SCORED_AT_ONCE = 5000


class OutfitScorer:
    """Scores outfits of stored and loose items. Stored ones need the cache to be `in_use`.

    Each outfit is scored as if it were not among the training outfits, or storing it would prove it good.
    """

    def __init__(self, cache: ItemCache) -> None:
        self.cache = cache
        self.model = cache.model
        self._loose_items: list[Member] = []
        self._loose_facts: list[Facts] = []
        self._loose_images: list[Vector] = []
        self._left_out: list[int] = []

    def add_item(self, item: Member, facts: Facts, embedding: Vector | None = None) -> int:
        """Adds a loose item, and returns the number that stands for it in an outfit."""
        no_photo = np.zeros(self.model.settings.image_size, np.float32)
        self._loose_items.append(item)
        self._loose_facts.append(facts)
        self._loose_images.append(no_photo if embedding is None else embedding)
        return -len(self._loose_items)

    def add_copies(self, rows: Sequence[int], category: str | None = None) -> list[int]:
        """Adds stored items again as loose ones, with this category if it is given."""
        changes: dict[str, Any] = {"category": category} if category else {}
        items, embeddings = self.items(rows), self.embeddings(rows) if rows else ()
        return [
            self.add_item(
                Member(**dict(items[row]) | changes), self.facts(row)._replace(**changes), embedding
            )
            for row, embedding in zip(rows, embeddings, strict=True)
        ]

    def move_to(self, cache: ItemCache, outfits: Sequence[Members]) -> list[list[int]]:
        """Goes on with another collection's cache. Returns the outfits with their stored items made loose."""
        rows = sorted({member for members in outfits for member in members if member >= 0})
        copies = dict(zip(rows, self.add_copies(rows), strict=True))
        self.cache = cache
        return [[copies.get(member, member) for member in members] for members in outfits]

    def needs(self, members: Members) -> rules.Needs:
        return rules.needs_of([self.facts(member) for member in members])

    def facts(self, member: int) -> Facts:
        return self._loose_facts[~member] if member < 0 else self.cache.table.facts(member)

    def items(self, members: Iterable[int]) -> dict[int, Item]:
        """The records that results show, by member."""
        uids = {member: self.cache.table.uids[member] if member >= 0 else None for member in members}
        wanted = list(filter(None, uids.values()))
        stored = read_items(self.cache.database(), wanted) if wanted else {}
        return {member: stored[uid] if uid else self._loose_items[~member] for member, uid in uids.items()}

    def embeddings(self, members: Members) -> NDArray[np.float32]:
        uids = [self.cache.table.uids[member] for member in members if member >= 0]
        stored = iter(
            read_embeddings(self.cache.database(), uids, self.model.settings.image_size) if uids else ()
        )
        return np.stack([self._loose_images[~member] if member < 0 else next(stored) for member in members])

    def encoded(self, members: Rows) -> tuple[Floats, Rows]:
        """The content and the category number of each member."""
        parts, is_loose = [], members < 0
        if numbers := (~members[is_loose]).tolist():
            images = np.stack([self._loose_images[number] for number in numbers])
            parts.append(self.model.encode(images, [self._loose_facts[number] for number in numbers]))
        if len(rows := members[~is_loose]):
            self.cache.encode(rows)
            parts.append((self.cache.table.content[rows], self.cache.table.columns["category"][rows]))
        if len(parts) == 1:
            return parts[0]
        order = np.argsort(~is_loose, kind="stable").argsort()
        content, category = (np.concatenate(part)[order] for part in zip(*parts, strict=True))
        return content, category

    def graph(self, items: Rows, sizes: Rows) -> tuple[MemberGraph, Rows]:
        """The graph for outfits as `flattened` gives them, and the member for each of their items."""
        members, nodes = np.unique(items, return_inverse=True)
        if members[-1] < 0 or not (history := self.cache.history()):
            return MemberGraph.alone(*self.encoded(members)), nodes
        # The items of a stored outfit get members of their own, from which that outfit is left out.
        prints = self._fingerprints(items, sizes)
        is_stored = np.repeat(history.holds(prints), sizes)
        left_out = np.concatenate([np.zeros_like(members), np.repeat(prints, sizes)[is_stored]])
        nodes[is_stored] = np.arange(len(members), len(left_out))
        members = np.concatenate([members, items[is_stored]])
        outfits = history.memberships(
            members, left_out, *(np.full_like(members, one) for one in self._left_out)
        )
        self.cache.encode(history.contains[np.unique(outfits.indices)].indices)
        return history.graph(members, *self.encoded(members), outfits, self.cache.table.content), nodes

    def _column(self, members: Rows, name: str, of_facts: Callable[[Facts], int]) -> Rows:
        """A column of the cache's table, with `of_facts` for the loose members."""
        values, is_loose = np.zeros(len(members), np.int64), members < 0
        if not is_loose.all():
            values[:] = self.cache.table.columns[name][members.clip(0)]
        loose, positions = np.unique(members[is_loose], return_inverse=True)
        values[is_loose] = np.array([of_facts(self.facts(member)) for member in loose.tolist()])[positions]
        return values

    def _fingerprints(self, items: Rows, sizes: Rows) -> Rows:
        return fingerprints(self._column(items, "identity", lambda item: stable_hash(item.identity)), sizes)

    @contextmanager
    def leaving_out(self, members: Members) -> Iterator[None]:
        """Within the block, every outfit is scored as if this one were not stored."""
        self._left_out = self._fingerprints(*flattened([members])).tolist()
        try:
            yield
        finally:
            self._left_out = []

    def score(self, outfits: Sequence[Members]) -> NDArray[np.float64]:
        if not outfits:
            return np.zeros(0)
        self.model.load()  # here, or each thread would load its own
        pages = map(flattened, batches(outfits, _SCORED_AT_ONCE))
        return np.concatenate(list(in_threads(lambda page: self.score_flattened(*page), pages)))

    def score_flattened(self, items: Rows, sizes: Rows) -> NDArray[np.float64]:
        """The network's probabilities, capped for the outfits that cannot be worn."""
        if not len(sizes):
            return np.zeros(0)
        scores = self.model.probabilities(*self.graph(items, sizes), sizes)
        return np.where(self.clashing(items, sizes), rules.capped(scores), scores)

    def clashing(self, items: Rows, sizes: Rows) -> NDArray[np.bool_]:
        """Which outfits cannot be worn."""
        marks = np.zeros(len(sizes), bool)
        for outfits, batch in batches_by_size(self._column(items, "place", rules.place_of), sizes):
            marks[outfits] = rules.clashing(batch)
        return marks

    def clash_reason(self, members: Members) -> str | None:
        return rules.clash_reason([self.facts(member) for member in members])
