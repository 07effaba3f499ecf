"""Whole outfits, built a slot at a time from a collection."""

import logging
from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.ontology import GARMENTS, Slot
from fgkg.outfits import rules
from fgkg.outfits.arrays import Rows
from fgkg.outfits.candidates import SHORTLIST, Candidates, Scored
from fgkg.outfits.occasions import DRESS_SHARE, Occasion
from fgkg.outfits.results import Look, LookItem
from fgkg.outfits.scorer import Members
from fgkg.outfits.variety import Variety

Draft = tuple[int, ...]
"""The members of a look in the making."""
notes = logging.getLogger(__name__)
MAX_LOOKS = 200
_SUITABILITY_WEIGHT = 0.05
_OVERLAP_COST = 0.15
"""For each garment or pair of shoes that a look shares with one chosen before it."""
_SHARED_ITEM_COST = 0.02
"""For any item that it shares, extras too."""
_MAX_LOSS = 0.01
"""An item that a look can do without is added unless it lowers the score by more than this."""
_MIN_SUITABLE = 6
_NOT_ADDED = frozenset({"sock", "tights", "leg warmer"})
_EXTRAS: tuple[Slot | None, ...] = ("outerwear", "accessory", None)
"""The slots that take a further item if it is asked for."""
_NONE = np.zeros(0, np.int64)
_ASKED_FOR = "asked for"
"""Stands for a slot, in the step that adds the item which the filters describe."""


def draft_count(k: int) -> int:
    """How many looks are built for k to be chosen from."""
    return 2 * k + 12


class LookBuilder:
    """Fills each slot of several drafts with its best item, and then picks the best drafts that differ."""

    def __init__(
        self, candidates: Candidates, occasion: Occasion | None, suitability: NDArray[np.float64] | None
    ) -> None:
        """`suitability` has a value for each row of the cache, if there is an occasion."""
        self.scorer, self.occasion, self.suitability = candidates.scorer, occasion, suitability
        self.candidates, self.asked_for, filters = candidates, None, candidates.filters
        # Nobody wants floral shoes with a floral dress, so these describe one item. The rest hold for all.
        if filters.categories or filters.attributes:
            self.asked_for, self.candidates = candidates, copy(candidates)
            self.candidates.filters = replace(filters, categories=(), colors=(), attributes=())
        self.variety = Variety()
        self._allowed: dict[tuple[int, bool], Rows] = {}

    def looks(self, name: str | None, starts: Sequence[Members], k: int) -> list[Look]:
        """Up to k looks, each around one of `starts`, which may be empty."""
        self.variety = Variety()
        drafts = [tuple(starts[number % len(starts)]) for number in range(draft_count(k))]
        if self.asked_for:
            grown = self._filled(drafts, _ASKED_FOR)
            drafts = [after for before, after in zip(drafts, grown, strict=True) if after != before]
        drafts = self._filled(self._filled(self._with_main_garment(drafts), "bottom"), "shoes")
        outerwear = self.occasion.outerwear if self.occasion else "optional"
        if outerwear != "none":
            drafts = self._filled(drafts, "outerwear", needed=outerwear == "needed")
        drafts = [draft for draft in drafts if self._is_complete(draft)]
        drafts = self._filled(self._filled(drafts, "bag", needed=False), "accessory", needed=False)
        given = {member for start in starts for member in start}
        chosen = self._best_different(list(dict.fromkeys(drafts)), given, k)
        if len(chosen) < k:
            notes.info(
                "found %d of %d looks: too few items pass to make different ones, each with shoes and "
                "a dress or a top and a bottom%s",
                *(len(chosen), k, ", and a coat" if outerwear == "needed" else ""),
            )
        items = self.scorer.items(member for draft, _ in chosen for member in draft)
        return [
            Look(
                outfit=name,
                items=[LookItem(**dict(items[member]), given=member in given) for member in draft],
                score=score,
                lacks=self.scorer.needs(draft).lacks,
            )
            for draft, score in chosen
        ]

    def first_garments(self, count: int) -> list[Draft]:
        """Up to `count` different items for looks to start from: dresses, tops and bottoms."""
        drafts = [*self._with_main_garment([()] * count), *self._filled([()] * (count // 2), "bottom")]
        found = list(dict.fromkeys(filter(None, drafts)))
        return [found[n] for n in np.random.default_rng(0).permutation(len(found))[:count]]

    def _with_main_garment(self, drafts: Sequence[Draft]) -> list[Draft]:
        """Gives a share of the drafts a dress or jumpsuit, and the others a top, where they lack one."""
        share = self.occasion.dress_share if self.occasion else DRESS_SHARE
        in_dress = [int(share * (number + 1)) > int(share * number) for number in range(len(drafts))]
        dresses = self._filled(
            [draft for draft, one in zip(drafts, in_dress, strict=True) if one], "full body"
        )
        others = [draft for draft, one in zip(drafts, in_dress, strict=True) if not one]
        return self._filled(self._filled([*dresses, *others], "top"), "full body")

    def _is_complete(self, draft: Draft) -> bool:
        """Shoes may be lacking only in a collection that has none, as many a wardrobe does."""
        needs = self.scorer.needs(draft)
        if self.occasion and self.occasion.outerwear == "needed" and "outerwear" in needs.missing:
            return False
        has_shoes = any(kind.category == "shoe" for kind in self.candidates.kinds)
        return not needs.lacks or (needs.lacks == ["shoes"] and not has_shoes and len(draft) > 1)

    def _filled(self, drafts: Sequence[Draft], slot: str, needed: bool = True) -> list[Draft]:
        """The drafts with an item added where they lack this slot. Equal drafts get different items."""
        options: dict[Draft, Scored] = {}
        lacking = [d for d in drafts if slot == _ASKED_FOR or slot in self.scorer.needs(d).missing]
        for only_best in (True, False) if needed and self.occasion else (True,):
            options |= self._options([draft for draft in lacking if draft not in options], slot, only_best)
        if not needed:
            bars = self.scorer.score(list(options)) - _MAX_LOSS
            for (draft, (rows, scores)), bar in zip(options.items(), bars, strict=True):
                options[draft] = rows[scores >= bar], scores[scores >= bar]
        filled, made = [], Counter[Draft]()
        for draft in drafts:
            rows, scores = options.get(draft, (_NONE, np.zeros(0)))
            if len(rows):
                repeats = np.array([made[*draft, row] for row in rows.tolist()])
                values = scores + self._bonus(rows) - self.variety.costs(self.scorer, draft, rows) - repeats
                draft = (*draft, int(rows[values.argmax()]))
                made[draft] += 1
                self.variety.use(draft[-1:])
            filled.append(draft)
        return filled

    def _options(self, drafts: Sequence[Draft], slot: str, only_best: bool) -> dict[Draft, Scored]:
        """The scored shortlist of each draft that has one."""
        source = self.asked_for if self.asked_for and slot == _ASKED_FOR else self.candidates
        copies = Counter(drafts)
        wanted, begun = max(copies.values(), default=0), [draft for draft in copies if draft]
        groups = [[self._group(source, self.scorer.needs(draft), slot, only_best)] for draft in begun]
        options = dict(zip(begun, source.scored(begun, groups, wanted), strict=True))
        if () in copies:
            # One item has no score, so the first is drawn by lot: the same lot on each call.
            group = self._group(source, self.scorer.needs(()), slot, only_best)
            source.cache.encode(group if source.taste else group[:0])
            # An item's lot comes from its id, so the order in which items were read changes nothing.
            lots = source.cache.table.columns["identity"][group] % 2**32 / 2**32 + source.taste.bonus(group)
            ranked = group[np.argsort(-lots)]
            [rows] = source.first_passing(
                lambda count: ranked[None, :count], len(group), SHORTLIST + wanted, [()]
            )
            options[()] = rows, _SUITABILITY_WEIGHT * lots[group.searchsorted(rows)]
        return {draft: scored for draft, scored in options.items() if len(scored[0])}

    def _group(self, source: Candidates, needs: rules.Needs, slot: str, only_best: bool) -> Rows:
        """The slot's candidates that the occasion allows; with `only_best`, the most suitable quarter."""

        def fills_slot(category: str | None, clashes: bool) -> bool | None:
            own = rules.slot_to_fill(category)
            if slot != _ASKED_FOR:
                fits = own == slot and category in GARMENTS and category not in _NOT_ADDED
            else:
                asked = source.filters.categories
                fits = (category in asked if asked else own is not None) and (
                    own in needs.missing or own in _EXTRAS
                )
            return (fits and not clashes) or None

        rows = source.grouped(needs, fills_slot).get(True, _NONE)
        if (id(rows), only_best) not in self._allowed:
            self._allowed[id(rows), only_best] = self._suitable(rows, only_best)
        return self._allowed[id(rows), only_best]

    def _suitable(self, rows: Rows, only_best: bool) -> Rows:
        rows = rows.compress(~self.scorer.cache.table.columns["nightwear"][rows])
        if self.suitability is None or not len(rows):
            return rows
        values = self.suitability[rows]
        best = np.sort(values)[-max(_MIN_SUITABLE, len(rows) // 4) :][0]
        return rows.compress(values >= max(best, 0) if only_best else values > -np.inf)

    def _bonus(self, rows: Rows) -> NDArray[np.float64]:
        suitability = 0 if self.suitability is None else self.suitability[rows].clip(-2, 2)
        return np.asarray(_SUITABILITY_WEIGHT * suitability + self.candidates.taste.bonus(rows))

    def _best_different(self, drafts: Sequence[Draft], given: set[int], k: int) -> list[tuple[Draft, float]]:
        """Takes the best in turn, at a cost for what each shares with those taken. Returns the best first."""
        scores = dict(zip(drafts, self.scorer.score(drafts).tolist(), strict=True))
        values, cores = {}, {}
        for draft in drafts:
            added = [member for member in draft if member not in given]
            values[draft] = scores[draft] + (self._bonus(np.array(added)).mean() if added else 0)
            # Other earrings do not make another look, unless the clothes and shoes are all given.
            main = {member for member in draft if rules.is_essential(self.scorer.facts(member))}
            cores[draft] = main if main - given else set(draft)
        chosen: list[tuple[Draft, float]] = []
        while values and len(chosen) < k:
            best = max(values, key=values.__getitem__)
            chosen.append((best, scores[best]))
            values = {
                draft: value
                - _OVERLAP_COST * len(cores[draft] & cores[best])
                - _SHARED_ITEM_COST * len({*draft} & {*best})
                for draft, value in values.items()
                if cores[draft] != cores[best]
            }
        return sorted(chosen, key=lambda look: -look[1])
