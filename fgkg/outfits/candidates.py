"""The stored items that may be added to an outfit, and their scores with it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from fgkg.domain.filters import Filters
from fgkg.outfits import rules
from fgkg.outfits.ratings import Rating
from fgkg.outfits.reads import ItemLabel
from fgkg.outfits.scorer import Members, OutfitScorer
from fgkg.outfits.taste import Taste
from fgkg.outfits.tensors import Rows, flattened

Key = TypeVar("Key", bound=Hashable)
Scored = tuple[Rows, NDArray[np.float64]]
"""Candidates, and an outfit's score with each of them."""
SHORTLIST = 64
"""The model scores this many candidates of a group, and four more for each that is wanted."""
_WORN_TOGETHER_BONUS = 0.5
_SCORED_AT_ONCE = 200_000


class Candidates:
    def __init__(
        self,
        scorer: OutfitScorer,
        filters: Filters,
        label: ItemLabel | None = None,
        ratings: Sequence[Rating] = (),
    ) -> None:
        """The collection's products, or its garments if it has no products, unless `label` says."""
        self.scorer, self.cache = scorer, scorer.cache
        self.label: ItemLabel = label or ("Product" if self.cache.candidates("Product") else "Garment")
        self.table = self.cache.candidates(self.label)
        # A garment has no stock to run out of.
        always_in_stock = self.label == "Garment" and filters.in_stock
        self.filters = replace(filters, in_stock=None) if always_in_stock else filters
        self.ratings, self.taste = ratings, Taste(self.cache, self.label, ratings)
        if disliked := [one.item for one in ratings if not one.liked]:
            self.filters = replace(self.filters, exclude=tuple(dict.fromkeys([*filters.exclude, *disliked])))

    def grouped(self, needs: rules.Needs, key: Callable[[str | None, bool], Key | None]) -> dict[Key, Rows]:
        """Those for the outfit's audience, grouped by `key(category, clashes)`, which gives None to drop."""
        groups: dict[Key, list[Rows]] = {}
        # People wear what they own, whoever it was cut for.
        audience = rules.wearers_in(self.filters.audience) & (
            needs.wearers if self.label == "Product" else -1
        )
        for (category, place, wearers), rows in self.table.items():
            if wearers & audience and (name := key(category, place in needs.taken)) is not None:
                groups.setdefault(name, []).append(rows)
        return {name: np.concatenate(parts) for name, parts in groups.items()}

    def scored(
        self, outfits: Sequence[Members], groups: Sequence[Sequence[Rows]], wanted: int, barred: Members = ()
    ) -> Iterator[Scored]:
        """The shortlist of each group of each outfit in turn, without the outfit's own items or `barred`."""
        if not outfits:
            return
        distinct = list({id(group): group for own in groups for group in own}.values())
        for group in distinct:
            self.cache.encode(group)
        affinities = self._affinities(outfits)
        if self.taste and distinct:
            rows = np.unique(np.concatenate(distinct))
            bonus = self.taste.bonus(rows)
            for affinity in (one for one in affinities if one is not None):
                affinity[rows] += bonus
        shortlists = [
            (members, self.shortlist(group, affinity, SHORTLIST + 4 * wanted, [*members, *barred]))
            for members, own, affinity in zip(outfits, groups, affinities, strict=True)
            for group in own
        ]
        step = max(1, _SCORED_AT_ONCE // max((len(rows) + 1 for _, rows in shortlists), default=1))
        for start in range(0, len(shortlists), step):
            page = shortlists[start : start + step]
            trials = [np.column_stack([np.tile(members, (len(rows), 1)), rows]) for members, rows in page]
            sizes = np.concatenate([np.full(*trial.shape) for trial in trials])
            scores = self.scorer.score_flattened(np.concatenate(trials, axis=None), sizes)
            for _, rows in page:
                own, scores = np.split(scores, [len(rows)])
                yield rows, own

    def _affinities(self, outfits: Sequence[Members]) -> Sequence[NDArray[np.float32] | None]:
        """For each outfit, a quick guess at how well each row of the cache suits it, if the model has one."""
        items, sizes = flattened(outfits)
        vectors = self.scorer.network.shortlist_vectors(self.scorer.encoded(items)[0])
        if vectors is None:
            return [None] * len(outfits)
        queries = torch.stack([part.mean(0) for part in vectors.split(sizes.tolist())])
        stored = items >= 0
        worn = self.cache.history().together[items[stored]].tocoo()
        self.cache.encode(worn.col)
        affinities = (queries @ self.cache.content.T).cpu().numpy()
        owners = np.repeat(np.arange(len(outfits)), sizes)[stored][worn.row]
        np.add.at(affinities, (owners, worn.col), _WORN_TOGETHER_BONUS * np.log1p(worn.data) / sizes[owners])
        return list(affinities)

    def shortlist(self, rows: Rows, affinity: NDArray[np.float32] | None, size: int, barred: Members) -> Rows:
        """The `size` likeliest that pass the filters. Only as many as it takes to find those are tested."""
        size += len(barred)
        tested = 2 * size
        while True:
            likeliest = _top(rows, affinity, tested)
            passing = self.cache.passing(likeliest, self.label, self.filters)
            if len(passing) >= size or len(likeliest) == len(rows):
                return np.setdiff1d(_top(passing, affinity, size), barred)
            tested *= 4


def _top(rows: Rows, affinity: NDArray[np.float32] | None, count: int) -> Rows:
    if affinity is None or len(rows) <= count:
        return rows
    return rows[np.argpartition(affinity[rows], -count)[-count:]]
