"""The best stored items to add to an outfit."""

from collections.abc import Sequence
from functools import cache
from itertools import islice, zip_longest

import numpy as np

from fgkg.domain.machine import rare_garbage_collection
from fgkg.outfits import rules
from fgkg.outfits.arrays import Rows, flattened
from fgkg.outfits.candidates import Candidates, Scored
from fgkg.outfits.results import Suggestion
from fgkg.outfits.scorer import Members
from fgkg.outfits.variety import Variety

Pick = tuple[int, float]
"""A candidate's row, and the outfit's score with it."""
_TIERS = _WANTED, _ACCESSORIES, _OTHERS, _CLASHING = range(4)
"""Candidates are offered in this order: a later tier only makes up the number."""


class Completer:
    """Takes the best of each missing slot in turn. Where those run out, it goes on to other items."""

    def __init__(self, candidates: Candidates, variety: Variety | None = None) -> None:
        self.candidates, self.scorer, self.variety = candidates, candidates.scorer, variety
        self._tiers = cache(self._sort_into_tiers)

    def _sort_into_tiers(self, needs: rules.Needs) -> list[list[Rows]]:
        """Each tier's candidates, in the groups that take turns."""
        categories = self.candidates.filters.categories
        wanted: tuple[str, ...] = categories or needs.missing

        def tier_and_turn(category: str | None, clashes: bool) -> tuple[int, int] | None:
            name = category if categories else rules.slot_to_fill(category)
            if categories and name not in wanted:
                return None
            if clashes:
                return _CLASHING, 0
            if name in wanted:
                return _WANTED, wanted.index(name)
            return _ACCESSORIES if name == "accessory" else _OTHERS, 0

        groups = self.candidates.grouped(needs, tier_and_turn)
        return [[groups[key] for key in sorted(groups) if key[0] == tier] for tier in _TIERS]

    def picks(self, outfits: Sequence[Members], k: int, barred: Members = ()) -> list[list[Pick]]:
        """Up to k for each outfit, never one of its own items or of `barred`."""
        tiers = [self._tiers(self.scorer.needs(members)) for members in outfits]
        picks: list[list[Pick]] = [[] for _ in outfits]
        for tier in _TIERS:
            unfinished = [n for n, own in enumerate(picks) if len(own) < k and tiers[n][tier]]
            groups = [tiers[n][tier] for n in unfinished]
            scored = self.candidates.scored([outfits[n] for n in unfinished], groups, k, barred, self.variety)
            for n, own in zip(unfinished, groups, strict=True):
                picks[n] += self._in_turn(outfits[n], list(islice(scored, len(own))), k - len(picks[n]))
        return picks

    def _in_turn(self, members: Members, groups: Sequence[Scored], k: int) -> list[Pick]:
        """The best of each group, then the second best of each, and so on."""
        rows, scores = map(np.concatenate, zip(*groups, strict=True))
        values = scores + self.candidates.taste.bonus(rows)
        values -= self.variety.costs(self.scorer, members, rows) if self.variety else 0
        places = np.split(np.arange(len(rows)), np.cumsum([len(own) for own, _ in groups]))
        ranked = [own[np.argsort(-values[own], kind="stable")[:k]] for own in places if len(own)]
        if self.variety:
            # In a fixed order, the last slots would never get their turn.
            facts = self.scorer.facts
            ranked.sort(key=lambda own: (not rules.is_essential(facts(rows[own[0]])), -values[own[0]]))
        chosen = [place for turn in zip_longest(*ranked) for place in turn if place is not None][:k]
        if self.variety:
            self.variety.use(rows[chosen].tolist())
        return list(zip(rows[chosen].tolist(), scores[chosen].tolist(), strict=True))

    @rare_garbage_collection()
    def suggestions(
        self, names: Sequence[str], outfits: Sequence[Members], k: int, barred: Members = ()
    ) -> list[Suggestion]:
        picks = self.picks(outfits, k, barred)
        items = self.scorer.items(row for own in picks for row, _ in own)
        completed = [[*members, row] for members, own in zip(outfits, picks, strict=True) for row, _ in own]
        clashing, suggestions = iter(self.scorer.clashing(*flattened(completed)).tolist()), []
        for name, members, own in zip(names, outfits, picks, strict=True):
            lacks = self.scorer.needs(members).lacks
            for row, score in own:
                reason = self.scorer.clash_reason([*members, row]) if next(clashing) else None
                suggestions.append(
                    Suggestion(**vars(items[row]), outfit=name, score=score, reason=reason, lacks=lacks)
                )
        return suggestions
