"""The best stored items to add to an outfit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice, zip_longest

import numpy as np
import torch
from numpy.typing import NDArray

from fgkg.domain.filters import Filters
from fgkg.outfits import rules
from fgkg.outfits.reads import ItemLabel
from fgkg.outfits.results import Suggestion
from fgkg.outfits.scorer import Members, OutfitScorer
from fgkg.outfits.tensors import Rows, flattened

Pick = tuple[int, float]
"""A candidate's row, and the outfit's score with it."""
SHORTLIST = 64
"""The model scores this many candidates of each slot, and four more for each suggestion asked for."""
_WORN_TOGETHER_BONUS = 0.5
_SCORED_AT_ONCE = 200_000
_TIERS = _WANTED, _ACCESSORIES, _OTHERS, _CLASHING = range(4)
"""Candidates are offered in this order: a later tier only makes up the number."""


class Completer:
    """Takes the best of each missing slot in turn. Where those run out, it goes on to other items."""

    def __init__(self, scorer: OutfitScorer, filters: Filters, label: ItemLabel | None = None) -> None:
        """Offers the collection's products, or its garments if it has no products, unless `label` says."""
        self.scorer, self.cache = scorer, scorer.cache
        self.label: ItemLabel = label or ("Product" if self.cache.candidates("Product") else "Garment")
        self.table = self.cache.candidates(self.label)
        # A garment has no stock to run out of.
        always_in_stock = self.label == "Garment" and filters.in_stock
        self.filters = replace(filters, in_stock=None) if always_in_stock else filters
        self._tiers = cache(self._sort_into_tiers)

    def _groups(self, members: Members, tier: int) -> list[Rows]:
        """One tier's candidates for an outfit, in the groups that take turns."""
        facts = [self.scorer.facts(member) for member in members]
        wanted = self.filters.categories or tuple(rules.missing_slots(facts))
        return self._tiers(wanted, frozenset(map(rules.place_of, facts)) - {rules.ANYWHERE})[tier]

    def _sort_into_tiers(self, wanted: tuple[str, ...], taken: frozenset[int]) -> list[list[Rows]]:
        """`wanted` are the filters' categories or else the missing slots, and `taken` the places in use."""
        tiers: list[dict[int, list[Rows]]] = [defaultdict(list) for _ in _TIERS]
        for (category, place), rows in self.table.items():
            name = category if self.filters.categories else rules.slot_to_fill(category)
            if self.filters.categories and name not in wanted:
                continue
            if place in taken:
                tiers[_CLASHING][0].append(rows)
            elif name in wanted:
                tiers[_WANTED][wanted.index(name)].append(rows)
            else:
                tiers[_ACCESSORIES if name == "accessory" else _OTHERS][0].append(rows)
        return [[np.concatenate(tier[turn]) for turn in sorted(tier)] for tier in tiers]

    def picks(self, outfits: Sequence[Members], k: int, barred: Members = ()) -> list[list[Pick]]:
        """Up to k for each outfit, never one of its own items or of `barred`."""
        picks: list[list[Pick]] = [[] for _ in outfits]
        for tier in _TIERS:
            unfinished = [number for number, own in enumerate(picks) if len(own) < k]
            groups = [self._groups(outfits[number], tier) for number in unfinished]
            if any(groups):
                ranked = self._ranked([outfits[number] for number in unfinished], groups, k, barred)
                for number, own in zip(unfinished, groups, strict=True):
                    turns = zip_longest(*islice(ranked, len(own)))
                    picks[number] += filter(None, chain.from_iterable(turns))
        return [own[:k] for own in picks]

    def _ranked(
        self, outfits: Sequence[Members], groups: Sequence[Sequence[Rows]], k: int, barred: Members
    ) -> Iterator[list[Pick]]:
        """The best k of each group of each outfit."""
        for group in {id(group): group for own in groups for group in own}.values():
            self.cache.encode(group)
        shortlists = [
            (members, self._shortlist(group, affinity, SHORTLIST + 4 * k, [*members, *barred]))
            for members, own, affinity in zip(outfits, groups, self._affinities(outfits), strict=True)
            for group in own
        ]
        step = max(1, _SCORED_AT_ONCE // max(len(rows) + 1 for _, rows in shortlists))
        for start in range(0, len(shortlists), step):
            page = shortlists[start : start + step]
            trials = [np.column_stack([np.tile(members, (len(rows), 1)), rows]) for members, rows in page]
            sizes = np.concatenate([np.full(*trial.shape) for trial in trials])
            scores = self.scorer.score_flattened(np.concatenate(trials, axis=None), sizes)
            for _, rows in page:
                own, scores = np.split(scores, [len(rows)])
                yield [(int(rows[n]), float(own[n])) for n in np.argsort(-own, kind="stable")[:k]]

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

    def _shortlist(
        self, rows: Rows, affinity: NDArray[np.float32] | None, size: int, barred: Members
    ) -> Rows:
        """The `size` likeliest that pass the filters. Only as many as it takes to find those are tested."""
        size += len(barred)
        tested = 2 * size
        while True:
            likeliest = _top(rows, affinity, tested)
            passing = self.cache.passing(likeliest, self.label, self.filters)
            if len(passing) >= size or len(likeliest) == len(rows):
                return np.setdiff1d(_top(passing, affinity, size), barred)
            tested *= 4

    def suggestions(
        self, names: Sequence[str], outfits: Sequence[Members], k: int, barred: Members = ()
    ) -> list[Suggestion]:
        picks = self.picks(outfits, k, barred)
        items = self.scorer.items(row for own in picks for row, _ in own)
        clash_reason = self.scorer.clash_reason
        return [
            Suggestion(**dict(items[row]), outfit=name, score=score, reason=clash_reason([*members, row]))
            for name, members, own in zip(names, outfits, picks, strict=True)
            for row, score in own
        ]


def _top(rows: Rows, affinity: NDArray[np.float32] | None, count: int) -> Rows:
    if affinity is None or len(rows) <= count:
        return rows
    return rows[np.argpartition(affinity[rows], -count)[-count:]]
