"""The items of one call, and the scores of outfits over them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fgkg.domain.item import Item
from fgkg.domain.scene import Vector
from fgkg.graph.items import read_items
from fgkg.outfits import rules
from fgkg.outfits.geometric import HeteroData
from fgkg.outfits.graphs import add_history, fingerprints, item_graph
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.reads import Facts, read_embeddings
from fgkg.outfits.results import Member
from fgkg.outfits.tensors import Rows, batches, flattened

Members = Sequence[int]
"""An outfit. A stored item is its row in the cache; the nth loose item (a photo or a text) is `~n`."""
_SCORED_AT_ONCE = 20_000


class OutfitScorer:
    """Scores outfits of stored and loose items. Stored ones need the cache to be `in_use`.

    Each outfit is scored as if it were not among the training outfits, or storing it would prove it good.
    """

    def __init__(self, cache: ItemCache) -> None:
        self.cache = cache
        self.network = cache.network
        self._loose_items: list[Member] = []
        self._loose_facts: list[Facts] = []
        self._loose_images: list[Vector] = []
        self._left_out: list[int] = []

    def add_item(self, item: Member, facts: Facts, embedding: Vector | None = None) -> int:
        """Adds a loose item, and returns the number that stands for it in an outfit."""
        no_photo = np.zeros(self.network.settings.image_size, np.float32)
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
        return self._loose_facts[~member] if member < 0 else self.cache.facts[member]

    def items(self, members: Iterable[int]) -> dict[int, Item]:
        """The records that results show, by member."""
        uids = {member: self.cache.uids[member] if member >= 0 else None for member in members}
        wanted = list(filter(None, uids.values()))
        stored = read_items(self.cache.database(), wanted) if wanted else {}
        return {member: stored[uid] if uid else self._loose_items[~member] for member, uid in uids.items()}

    def embeddings(self, members: Members) -> NDArray[np.float32]:
        uids = [self.cache.uids[member] for member in members if member >= 0]
        stored = iter(
            read_embeddings(self.cache.database(), uids, self.network.settings.image_size) if uids else ()
        )
        return np.stack([self._loose_images[~member] if member < 0 else next(stored) for member in members])

    def encoded(self, members: Rows) -> tuple[Tensor, Tensor]:
        """The content and the category number of each member."""
        loose, stored = np.flatnonzero(members < 0), np.flatnonzero(members >= 0)
        content = torch.zeros(len(members), self.network.width, device=self.network.device)
        category = content.new_zeros(len(members), dtype=torch.long)
        if numbers := (~members[loose]).tolist():
            images = np.stack([self._loose_images[number] for number in numbers])
            features = self.network.features(images, [self._loose_facts[number] for number in numbers])
            content[loose], category[loose] = self.network.encode(features), features.category
        if len(rows := members[stored]):
            self.cache.encode(rows)
            content[stored], category[stored] = self.cache.content[rows], self.cache.category[rows]
        return content, category

    def graph(self, items: Rows, sizes: Rows) -> tuple[HeteroData, Rows]:
        """The graph for outfits as `flattened` gives them, and the node of each of their items."""
        members, nodes = np.unique(items, return_inverse=True)
        if members[-1] < 0 or not (history := self.cache.history()).stored:
            return item_graph(*self.encoded(members)), nodes
        # The items of a stored outfit get nodes of their own, from which that outfit is left out.
        prints = self._fingerprints(items, sizes)
        is_stored = np.repeat([one in history.stored for one in prints.tolist()], sizes)
        left_out = np.concatenate([np.zeros_like(members), np.repeat(prints, sizes)[is_stored]])
        nodes[is_stored] = np.arange(len(members), len(left_out))
        members = np.concatenate([members, items[is_stored]])
        everywhere = [np.full_like(members, one) for one in self._left_out]
        memberships = history.memberships(members, left_out, *everywhere)
        self.cache.encode(np.unique(history.contains[np.unique(memberships[0])].indices))
        graph = item_graph(*self.encoded(members))
        return add_history(graph, self.cache.content, history, memberships), nodes

    def _fingerprints(self, items: Rows, sizes: Rows) -> Rows:
        members, positions = np.unique(items, return_inverse=True)
        hashes = np.array([hash(self.facts(member).identity) for member in members.tolist()])
        return fingerprints(hashes[positions], sizes)

    @contextmanager
    def leaving_out(self, members: Members) -> Iterator[None]:
        """Within the block, every outfit is scored as if this one were not stored."""
        self._left_out = self._fingerprints(*flattened([members])).tolist()
        try:
            yield
        finally:
            self._left_out = []

    def score(self, outfits: Sequence[Members]) -> NDArray[np.float64]:
        pages = (
            outfits[start : start + _SCORED_AT_ONCE] for start in range(0, len(outfits), _SCORED_AT_ONCE)
        )
        return np.concatenate([np.zeros(0), *(self.score_flattened(*flattened(page)) for page in pages)])

    def score_flattened(self, items: Rows, sizes: Rows) -> NDArray[np.float64]:
        """The network's probabilities, capped for the outfits that cannot be worn."""
        if not len(sizes):
            return np.zeros(0)
        scores = self.network.probabilities(*self.graph(items, sizes), sizes)
        members, positions = np.unique(items, return_inverse=True)
        places = np.array([rules.place_of(self.facts(member)) for member in members.tolist()])
        for outfits, batch in batches(places[positions], sizes):
            unwearable = outfits[rules.clashing(batch)]
            scores[unwearable] = rules.capped(scores[unwearable])
        return scores

    def clash_reason(self, members: Members) -> str | None:
        return rules.clash_reason([self.facts(member) for member in members])
