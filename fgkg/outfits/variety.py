"""Spreads suggestions over a catalogue and over colours, for a small loss of score."""

from collections.abc import Sequence

import numpy as np

from fgkg.outfits.arrays import Floats, Rows
from fgkg.outfits.item_table import color_number
from fgkg.outfits.scorer import Members, OutfitScorer

REUSE_COST = 0.015
"""For each time that an item has been chosen."""
SAME_COLOR_COST = 0.16
"""For having the main colour of the outfit's first item."""


class Variety:
    """Counts what has been chosen. Left alone, the models repeat a few favourites and the outfit's colour."""

    def __init__(self) -> None:
        self._reuse = np.zeros(0, np.float32)

    def use(self, rows: Sequence[int]) -> None:
        """Call it for rows whose costs were asked for."""
        self._reuse[list(rows)] += REUSE_COST

    def costs(self, scorer: OutfitScorer, members: Members, rows: Rows) -> Floats:
        """What to take off each candidate's score before choosing."""
        return self._costs(scorer, _color(scorer, members), rows)

    def costs_by_color(
        self, scorer: OutfitScorer, outfits: Sequence[Members], rows: Rows
    ) -> tuple[Floats, Rows]:
        """The distinct lines of these outfits' `costs`, and each outfit's line."""
        colors, lines = np.unique([_color(scorer, members) for members in outfits], return_inverse=True)
        return self._costs(scorer, colors[:, None], rows), lines

    def _costs(self, scorer: OutfitScorer, color: int | Rows, rows: Rows) -> Floats:
        columns = scorer.cache.table.columns
        if len(self._reuse) < len(columns):
            self._reuse = np.pad(self._reuse, (0, len(columns) - len(self._reuse)))
        return np.asarray(self._reuse[rows] + np.float32(SAME_COLOR_COST) * (columns["color"][rows] == color))


def _color(scorer: OutfitScorer, members: Members) -> int:
    """The number of the first item's colour, or else one that no candidate has."""
    return (color_number(scorer.facts(members[0]).color) if members else 0) or -1
