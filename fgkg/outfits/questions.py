"""Questions that measure an outfit model, and the rivals that they and training are made with."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from fgkg.outfits.graphs import Rows, flattened

Outfits = Sequence[Sequence[int]]
Scorer = Callable[[Outfits], NDArray[np.float64]]
_CHOICES = 4
_DRAWS = 24


class Rivals:
    """Draws from an item's pool, each as often as it is worn, so that popularity says nothing."""

    def __init__(self, outfits: Outfits, pool: Rows, random: np.random.Generator) -> None:
        """`pool` numbers the pool of every item."""
        worn = flattened(outfits)[0]
        self._worn = worn[np.argsort(pool[worn], kind="stable")]
        self._sizes = np.bincount(pool[worn])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._pool = pool
        self._random = random

    def draw(self, items: Rows) -> Rows:
        """One for each of `items`, in any shape. It may be the item itself."""
        pools = self._pool[items]
        return self._worn[self._starts[pools] + self._random.integers(self._sizes[pools])]


@dataclass(frozen=True)
class Blanks:
    """Fill in the blank (FITB). Each question's first choice is the right one."""

    outfits: Outfits
    choices: Outfits
    metric = "fitb"

    def __len__(self) -> int:
        return len(self.outfits)

    def measure(self, scorer: Scorer) -> float:
        """A tie among n choices earns 1/n."""
        pairs = zip(self.outfits, self.choices, strict=True)
        scores = scorer([[*outfit, choice] for outfit, choices in pairs for choice in choices])
        sizes = flattened(self.choices)[1]
        starts = np.cumsum(sizes) - sizes
        best = scores == np.repeat(np.maximum.reduceat(scores, starts), sizes)
        return float(np.mean(best[starts] / np.add.reduceat(best, starts)))


@dataclass(frozen=True)
class Verdicts:
    """Real outfits and made-up ones."""

    outfits: Outfits
    real: Sequence[bool]
    metric = "auc"

    def __len__(self) -> int:
        return len(self.outfits)

    def measure(self, scorer: Scorer) -> float:
        """ROC AUC: the chance that a real outfit outscores a made-up one, with ties as half."""
        real = np.array(self.real)
        count = real.sum()
        wins = rankdata(scorer(self.outfits))[real].sum() - count * (count + 1) / 2
        return float(wins / count / (~real).sum())


def make_questions(
    outfits: Outfits, pool: Rows, random: np.random.Generator, known: NDArray[np.bool_] | None = None
) -> dict[str, Blanks | Verdicts]:
    """A blank for each item with three rivals, and for each outfit a made-up one of the same pools.

    `known` marks the items of training outfits. With it, a question's choices are all new or all known.
    """
    rivals = Rivals(outfits, pool if known is None else 2 * pool + known, random)
    blanks: dict[str, list[tuple[list[int], list[int]]]] = defaultdict(list)
    for outfit in outfits:
        for place, drawn in enumerate(rivals.draw(np.repeat(outfit, _DRAWS)).reshape(-1, _DRAWS).tolist()):
            answer = outfit[place]
            choices = [answer, *(item for item in dict.fromkeys(drawn) if item not in outfit)][:_CHOICES]
            if len(choices) == _CHOICES:
                name = "items" if known is None else "known items" if known[answer] else "new items"
                blanks[name].append(([*outfit[:place], *outfit[place + 1 :]], choices))
    questions: dict[str, Blanks | Verdicts] = {
        name: Blanks([rest for rest, _ in blanks[name]], [choices for _, choices in blanks[name]])
        for name in sorted(blanks, reverse=True)
    }
    rivals = Rivals(outfits, pool, random)
    made_up = [rivals.draw(np.array(outfit)).tolist() for outfit in outfits]
    questions["outfits"] = Verdicts([*outfits, *made_up], [True] * len(outfits) + [False] * len(outfits))
    return questions
