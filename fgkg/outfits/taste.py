"""How ratings steer suggestions: toward what is like a liked item, and away from a disliked one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fgkg.graph.identity import uid
from fgkg.outfits.arrays import Rows, unit_rows
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.ratings import Rating
from fgkg.outfits.reads import ItemLabel

WEIGHT = 0.3
"""What a candidate gains or loses, in score, for being just like a rated item."""
_LATEST = 200


class Taste:
    def __init__(self, cache: ItemCache, label: ItemLabel, ratings: Sequence[Rating]) -> None:
        self.cache = cache
        liked = {uid(label, cache.collection, one.item): one.liked for one in ratings[:_LATEST]}
        found = cache.find(liked)
        self._rated = np.array(list(found.values()), np.int64)
        self._liked = np.array([liked[key] for key in found], bool)

    def __bool__(self) -> bool:
        return bool(len(self._rated))

    def bonus(self, rows: Rows) -> NDArray[np.float64]:
        """For encoded rows. Only items of one category count as alike: a hat says little of shoes."""
        if not self:
            return np.zeros(len(rows))
        self.cache.encode(self._rated)
        content, category = self.cache.table.content, self.cache.table.columns["category"]
        likeness = np.zeros((len(rows), len(self._rated)), np.float32)
        for rated in np.unique(category[self._rated]):
            own, others = (np.flatnonzero(category[some] == rated) for some in (rows, self._rated))
            likeness[np.ix_(own, others)] = (
                unit_rows(content[rows[own]]) @ unit_rows(content[self._rated[others]]).T
            )
        liked, disliked = (likeness[:, own].max(1, initial=0) for own in (self._liked, ~self._liked))
        return np.asarray(WEIGHT * (liked - disliked), np.float64)
