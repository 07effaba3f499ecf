"""The stored items that may be added to an outfit, and their scores with it."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.batching import batches, in_threads
from fgkg.domain.filters import Filters
from fgkg.outfits import rules
from fgkg.outfits.arrays import Rows, padded
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.ratings import Rating
from fgkg.outfits.reads import ItemLabel
from fgkg.outfits.scorer import Members, OutfitScorer
from fgkg.outfits.shortlists import Affinities
from fgkg.outfits.taste import Taste
from fgkg.outfits.variety import Variety

Scored = tuple[Rows, NDArray[np.float64]]
"""Candidates, and an outfit's score with each of them."""
SHORTLIST = 128
"""The model scores this many candidates of a group, and four more for each that is wanted."""
VARIED_SHORTLIST = 14
"""With variety, whose costs outweigh what a longer list would add."""
_POOL = 4
"""A shortlist is chosen from this many times its size."""
_SCORED_AT_ONCE = 10_000


def usual_label(items: ItemCache) -> ItemLabel:
    return "Product" if items.kinds("Product") else "Garment"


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
        self.label = label or usual_label(self.cache)
        self.kinds = self.cache.kinds(self.label)
        # A garment has no stock to run out of.
        always_in_stock = self.label == "Garment" and filters.in_stock
        self.filters = replace(filters, in_stock=None) if always_in_stock else filters
        self.taste = Taste(self.cache, self.label, ratings)
        if disliked := [one.item for one in ratings if not one.liked]:
            self.filters = replace(self.filters, exclude=tuple(dict.fromkeys([*filters.exclude, *disliked])))
        # Outfits with other needs then share a group, and are compared with it in one product.
        self._of_kinds = cache(self.cache.table.of_kinds)

    def grouped[Key: Hashable](
        self, needs: rules.Needs, key: Callable[[str | None, bool], Key | None]
    ) -> dict[Key, Rows]:
        """Those for the outfit's audience, grouped by `key(category, clashes)`, which gives None to drop."""
        groups: dict[Key, list[int]] = {}
        # People wear what they own, whoever it was cut for.
        audience = rules.wearers_in(self.filters.audience) & (
            needs.wearers if self.label == "Product" else -1
        )
        for kind, number in self.kinds.items():
            if (
                kind.wearers & audience
                and (name := key(kind.category, kind.place in needs.taken)) is not None
            ):
                groups.setdefault(name, []).append(number)
        return {name: self._of_kinds(tuple(numbers)) for name, numbers in groups.items()}

    def scored(
        self,
        outfits: Sequence[Members],
        groups: Sequence[Sequence[Rows]],
        wanted: int,
        barred: Members = (),
        variety: Variety | None = None,
    ) -> Iterator[Scored]:
        """The shortlist of each group of each outfit in turn, without the outfit's own items or `barred`."""
        size = max(VARIED_SHORTLIST, wanted + 4) if variety else SHORTLIST + 4 * wanted
        found = self._shortlists(outfits, groups, size, barred, variety) if outfits else {}
        # A group's shortlists overlap, and a batch gathers each candidate's neighbours only once.
        lists = [(outfits[number], rows) for (number, _), rows in found.items()]
        step = max(1, _SCORED_AT_ONCE // max((len(rows) + 1 for _, rows in lists), default=1))
        self.scorer.model.load()
        results = chain.from_iterable(in_threads(self._with_scores, batches(lists, step)))
        scored = dict(zip(found, results, strict=True))
        return (scored[number, id(group)] for number, own in enumerate(groups) for group in own)

    def _with_scores(self, lists: Sequence[tuple[Members, Rows]]) -> list[Scored]:
        trials = [np.empty((len(rows), len(members) + 1), np.int64) for members, rows in lists]
        for trial, (members, rows) in zip(trials, lists, strict=True):
            trial[:, :-1], trial[:, -1] = members, rows
        counts, sizes = np.array([trial.shape for trial in trials]).T
        scores = self.scorer.score_flattened(np.concatenate(trials, axis=None), sizes.repeat(counts))
        ends = counts.cumsum().tolist()
        return [(rows, scores[end - len(rows) : end]) for (_, rows), end in zip(lists, ends, strict=True)]

    def _shortlists(
        self,
        outfits: Sequence[Members],
        groups: Sequence[Sequence[Rows]],
        size: int,
        barred: Members,
        variety: Variety | None,
    ) -> dict[tuple[int, int], Rows]:
        """By the outfit's position and the group's `id`."""
        askers: dict[int, tuple[Rows, list[int]]] = {}
        for number, own in enumerate(groups):
            for group in own:
                askers.setdefault(id(group), (group, []))[1].append(number)
        affinities, found = Affinities(self.scorer, outfits), dict[tuple[int, int], Rows]()
        for key, (group, numbers) in askers.items():
            self.cache.encode(group)
            asking = [outfits[number] for number in numbers]
            if self.scorer.model.shortlist_weights.any() and len(group):
                costs = variety.costs_by_color(self.scorer, asking, group) if variety else None
                lines, chosen = costs or (
                    np.zeros((1, len(group)), np.float32),
                    np.zeros(len(asking), np.int64),
                )
                # What is never chosen never costs more, and would come to fill every shortlist.
                failed = self.cache.have_failed(group, self.label, self.filters)
                offsets = (
                    np.where(failed, -np.inf, self.taste.bonus(group)).astype(np.float32) - lines,
                    chosen,
                )
                rank = partial(affinities.ranked, np.array(numbers), group, offsets, spare=(_POOL - 1) * size)
                lists = self.first_passing(rank, len(group), size, [[*one, *barred] for one in asking])
            else:
                passing = group[self.cache.passes(group, self.label, self.filters)]
                lists = [np.setdiff1d(passing, [*members, *barred]) for members in asking]
            found |= {(number, key): rows for number, rows in zip(numbers, lists, strict=True)}
        return found

    def first_passing(
        self, rank: Callable[[int], Rows], available: int, size: int, barred: Sequence[Members]
    ) -> list[Rows]:
        """The first `size` of each line of `rank(count)` that pass the filters and are not in its `barred`.

        Only as many are ranked and tested as it takes to find those.
        """
        count = size + size // 4 + 8 + max(map(len, barred))
        while True:
            ranked = rank(min(count, available))
            allowed = self.cache.passes(ranked, self.label, self.filters)
            for column in padded(barred).T:
                allowed &= ranked != column[:, None]
            if (found := int(allowed.sum(1).min())) >= size or count >= available:
                return [rows[own][:size] for rows, own in zip(ranked, allowed, strict=True)]
            # Further down, about as large a share will pass.
            count = math.ceil(count * min(8, 1.25 * size / max(found, 1)))
