"""The best stored items to add to an outfit."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fgkg.domain.filters import Filters
from fgkg.graph.identity import uid
from fgkg.outfits import rules
from fgkg.outfits.graphs import Rows, flattened
from fgkg.outfits.reads import ItemLabel
from fgkg.outfits.results import Suggestion
from fgkg.outfits.scorer import Members, OutfitScorer

SHORTLIST = 64
"""The model scores this many candidates of each slot, and four more for each suggestion asked for."""
_WORN_TOGETHER_BONUS = 0.5
_SCORED_AT_ONCE = 200_000


class Pick(NamedTuple):
    row: int
    score: float
    clashes: bool


class Completer:
    """Takes the best of each missing slot in turn. Where those run out, it goes on to other items."""

    def __init__(self, rack: OutfitScorer, filters: Filters, label: ItemLabel | None = None) -> None:
        """Offers the collection's products, or its garments if it has no products, unless `label` says."""
        self.rack = rack
        self.wardrobe = wardrobe = rack.wardrobe
        self.label: ItemLabel = label or ("Product" if len(wardrobe.shelf("Product").rows) else "Garment")
        self.shelf = shelf = wardrobe.shelf(self.label)
        self.filters = filters = filters.in_ontology(filter(None, shelf.categories))
        excluded = wardrobe.find(uid(self.label, wardrobe.collection, id) for id in filters.exclude)
        self._eligible = ~np.isin(shelf.rows, list(excluded.values()))
        if filters.in_stock is not None:
            self._eligible &= shelf.in_stock == filters.in_stock
        if filters.min_price is not None:
            self._eligible &= shelf.price >= filters.min_price
        if filters.max_price is not None:
            self._eligible &= shelf.price <= filters.max_price
        self._groups: dict[object, list[list[Rows]]] = {}

    def _tiers(self, members: Members) -> list[list[Rows]]:
        """Groups of candidates. Those of a tier take turns, and a later tier only makes up the number."""
        pieces = [self.rack.piece(member) for member in members]
        missing = tuple(rules.missing_slots(pieces))
        taken = frozenset(map(rules.place_of, pieces)) - {-1}
        if (missing, taken) not in self._groups:
            shelf, left = self.shelf, self._eligible.copy()
            fits = ~np.isin(shelf.place, list(taken))
            if self.filters.categories:
                left &= shelf.having(self.filters.categories)
                wanted = [shelf.having([category]) & fits for category in self.filters.categories]
            else:
                wanted = [shelf.in_slot(slot) & fits for slot in missing]
            tiers = []
            for masks in (wanted, [shelf.in_slot("accessory") & fits], [fits], [~fits]):
                groups = []
                for mask in masks:
                    groups.append(shelf.rows[left & mask])
                    left &= ~mask
                tiers.append([group for group in groups if len(group)])
            self._groups[missing, taken] = tiers
        return self._groups[missing, taken]

    def _needed_tiers(self, members: Members, k: int) -> list[list[Rows]]:
        tiers = self._tiers(members)
        totals = np.cumsum([sum(map(len, tier)) for tier in tiers])
        return tiers[: np.searchsorted(totals, k + len(members)) + 1]

    def picks(self, outfits: Sequence[Members], k: int, barred: Members = ()) -> list[list[Pick]]:
        """Up to k for each outfit, never one of its own items or of `barred`."""
        tiers = [self._needed_tiers(members, k + len(barred)) for members in outfits]
        groups = {id(group): group for own in tiers for tier in own for group in tier}
        for group in groups.values():
            self.wardrobe.encode(group)
        affinities = self._affinities(outfits) if groups else None
        size = SHORTLIST + 4 * k
        shortlists = [
            (
                members,
                _shortlist(group, None if affinities is None else affinities[n], size, [*members, *barred]),
            )
            for n, members in enumerate(outfits)
            for group in chain.from_iterable(tiers[n])
        ]
        ranked = iter(self._ranked(shortlists, k))
        picks = []
        for own in tiers:
            turns = [zip_longest(*(next(ranked) for _ in tier)) for tier in own]
            picks.append(list(islice((pick for tier in turns for turn in tier for pick in turn if pick), k)))
        return picks

    def _affinities(self, outfits: Sequence[Members]) -> NDArray[np.float32] | None:
        """[outfits, wardrobe rows]: a quick guess at how well each item suits each outfit."""
        items, sizes = flattened(outfits)
        members, positions = np.unique(items, return_inverse=True)
        wanted: Tensor | None = self.rack.network.wanted(self.rack.graph(members))
        if wanted is None:
            return None
        queries = torch.stack([part.mean(0) for part in wanted[positions].split(sizes.tolist())])
        affinities = (queries @ self.wardrobe.content.T).cpu().numpy()
        stored = items >= 0
        worn = self.wardrobe.history().together[items[stored]].tocoo()
        owners = np.repeat(np.arange(len(outfits)), sizes)[stored][worn.row]
        np.add.at(affinities, (owners, worn.col), _WORN_TOGETHER_BONUS * np.log1p(worn.data) / sizes[owners])
        return affinities

    def _ranked(self, shortlists: Sequence[tuple[Members, Rows]], k: int) -> list[list[Pick]]:
        """The best k of each outfit's candidates."""
        ranked: list[list[Pick]] = []
        step = max(1, _SCORED_AT_ONCE // max((len(rows) + 1 for _, rows in shortlists), default=1))
        for start in range(0, len(shortlists), step):
            page = shortlists[start : start + step]
            trials = [np.column_stack([np.tile(members, (len(rows), 1)), rows]) for members, rows in page]
            sizes = np.concatenate([np.full(*trial.shape) for trial in trials])
            scores, clashes = self.rack.score_flattened(np.concatenate(trials, axis=None), sizes)
            first = 0
            for _, rows in page:
                best = np.argsort(-scores[first : first + len(rows)], kind="stable")[:k]
                ranked.append(
                    [Pick(int(rows[n]), float(scores[first + n]), clashes[first + n]) for n in best]
                )
                first += len(rows)
        return ranked

    def suggestions(
        self, names: Sequence[str], outfits: Sequence[Members], k: int, barred: Members = ()
    ) -> list[Suggestion]:
        picks = self.picks(outfits, k, barred)
        pieces = self.rack.pictured({pick.row for own in picks for pick in own})
        facts = {row: asdict(piece) for row, piece in pieces.items()}
        return [
            Suggestion(
                outfit=name,
                score=pick.score,
                reason=self.rack.clash_reason([*members, pick.row]) if pick.clashes else None,
                **facts[pick.row],
            )
            for name, members, own in zip(names, outfits, picks, strict=True)
            for pick in own
        ]


def _shortlist(rows: Rows, affinity: NDArray[np.float32] | None, size: int, barred: Members) -> Rows:
    size += len(barred)
    if affinity is not None and len(rows) > size:
        rows = rows[np.argpartition(affinity[rows], -size)[-size:]]
    return np.asarray(rows[(rows[:, None] != np.asarray(barred)).all(1)])
