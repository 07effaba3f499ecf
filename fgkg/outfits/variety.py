"""Spreads suggestions over a catalogue and over colours, for a small loss of score."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from fgkg.outfits.scorer import Members, OutfitScorer
from fgkg.outfits.tensors import Rows

REUSE_COST = 0.015
"""For each time that an item has been chosen."""
SAME_COLOR_COST = 0.16
"""For having the main colour of the outfit's first item."""


class Variety:
    """Counts what has been chosen. Left alone, the models repeat a few favourites and the outfit's colour."""

    def __init__(self) -> None:
        self.uses = Counter[int]()

    def costs(self, scorer: OutfitScorer, members: Members, rows: Rows) -> NDArray[np.float64]:
        """What to take off each candidate's score before choosing."""
        color = scorer.facts(members[0]).color if members else None
        uses = np.array([self.uses[row] for row in rows.tolist()])
        same = np.array([color is not None and scorer.facts(row).color == color for row in rows.tolist()])
        return np.asarray(REUSE_COST * uses + SAME_COLOR_COST * same)
