"""The items of one call, and the scores of outfits over them."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.item import Item
from fgkg.domain.scene import Vector
from fgkg.graph.items import read_items
from fgkg.outfits import rules
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.reads import Facts
from fgkg.outfits.results import Member
from fgkg.outfits.tensors import ItemGraph, Rows, batches, flattened

Members = Sequence[int]
"""An outfit. A stored item is its row in the cache; the nth loose item (a photo or a text) is `~n`."""


class OutfitScorer:
    """Scores outfits of stored and loose items. Stored ones need the cache to be `in_use`."""

    def __init__(self, cache: ItemCache) -> None:
        self.cache = cache
        self.network = cache.network
        self._loose_items: list[Member] = []
        self._loose_facts: list[Facts] = []
        self._loose_images: list[Vector] = []

    def add_item(self, item: Member, embedding: Vector | None = None) -> int:
        """Adds a loose item, and returns the number that stands for it in an outfit."""
        no_photo = np.zeros(self.network.settings.image_size, np.float32)
        self._loose_items.append(item)
        self._loose_facts.append(Facts(item.label, item.category, item.title, item.box and item.image_id))
        self._loose_images.append(no_photo if embedding is None else embedding)
        return -len(self._loose_items)

    def facts(self, member: int) -> Facts:
        return self._loose_facts[~member] if member < 0 else self.cache.facts[member]

    def items(self, members: Iterable[int]) -> dict[int, Item]:
        """The records that results show, by member."""
        uids = {member: self.cache.uids[member] if member >= 0 else None for member in members}
        wanted = list(filter(None, uids.values()))
        stored = read_items(self.cache.database(), wanted) if wanted else {}
        return {member: stored[uid] if uid else self._loose_items[~member] for member, uid in uids.items()}

    def graph(self, members: Rows) -> ItemGraph:
        """The graph of these items, which must be in ascending order."""
        loose, rows = (~members[members < 0]).tolist(), members[members >= 0]
        parts = []
        if loose:
            images = np.stack([self._loose_images[number] for number in loose])
            features = self.network.features(images, [self._loose_facts[number] for number in loose])
            parts.append(ItemGraph.without_history(self.network.encode(features), features.category))
        if len(rows):
            history = self.cache.history()
            self.cache.encode(np.union1d(rows, history.together[rows].indices))
            parts.append(ItemGraph.of(self.cache.content, self.cache.category, history, rows))
        return parts[0] if len(parts) == 1 else ItemGraph.joined(parts)

    def score(self, outfits: Sequence[Members]) -> NDArray[np.float64]:
        return self.score_flattened(*flattened(outfits))

    def score_flattened(self, items: Rows, sizes: Rows) -> NDArray[np.float64]:
        """The network's probabilities, capped for the outfits that cannot be worn."""
        if not len(sizes):
            return np.zeros(0)
        members, items = np.unique(items, return_inverse=True)
        scores = self.network.probabilities(self.graph(members), items, sizes)
        places = np.array([rules.place_of(self.facts(member)) for member in members.tolist()])
        for positions, batch in batches(items, sizes):
            unwearable = positions[rules.clashing(places[batch])]
            scores[unwearable] = rules.capped(scores[unwearable])
        return scores

    def clash_reason(self, members: Members) -> str | None:
        return rules.clash_reason([self.facts(member) for member in members])
