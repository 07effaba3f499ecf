"""Questions that measure an outfit model, and the negatives that they and training are made with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from fgkg.outfits.arrays import OutfitRows, Rows, Scorer, flattened
from fgkg.outfits.recipe import CompatFigure

_CHOICES = 4
_DRAWS = 24


class NegativeSampler:
    """Draws stand-ins from an item's pool, each as often as it is worn, so that popularity says nothing."""

    def __init__(self, outfits: OutfitRows, pool: Rows, random: np.random.Generator) -> None:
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
class FitbQuestions:
    """Fill in the blank (FITB). Each question's first choice is the right one."""

    outfits: OutfitRows
    choices: OutfitRows
    metric = "fitb"

    def measure(self, scorer: Scorer) -> float:
        """A tie among n choices earns 1/n."""
        pairs = zip(self.outfits, self.choices, strict=True)
        scores = scorer([[*outfit, choice] for outfit, choices in pairs for choice in choices])
        sizes = flattened(self.choices)[1]
        starts = np.cumsum(sizes) - sizes
        best = scores == np.repeat(np.maximum.reduceat(scores, starts), sizes)
        return float(np.mean(best[starts] / np.add.reduceat(best, starts)))


@dataclass(frozen=True)
class LabelledOutfits:
    """Real outfits and made-up ones."""

    outfits: OutfitRows
    real: Sequence[bool]
    metric = "auc"

    def measure(self, scorer: Scorer) -> float:
        """ROC AUC: the chance that a real outfit outscores a made-up one, with ties as half."""
        return float(roc_auc_score(self.real, scorer(self.outfits)))


NamedQuestions = list[tuple[str, FitbQuestions | LabelledOutfits]]


def figures(model: str, scorer: Scorer, questions: NamedQuestions, negatives: str) -> list[CompatFigure]:
    return [
        CompatFigure(
            model=model,
            questions=name,
            negatives=negatives,
            metric=part.metric,
            value=part.measure(scorer),
            count=len(part.outfits),
        )
        for name, part in questions
    ]


def make_questions(
    outfits: OutfitRows, pool: Rows, random: np.random.Generator, known: NDArray[np.bool_] | None = None
) -> NamedQuestions:
    """A FITB question for each item, and for each outfit a made-up one from the same pools.

    `known` marks the items of training outfits. With it, a question's choices are all new or all known.
    """
    sampler = NegativeSampler(outfits, pool if known is None else 2 * pool + known, random)
    blanks: dict[str, list[tuple[list[int], list[int]]]] = defaultdict(list)
    for outfit in outfits:
        for place, drawn in enumerate(sampler.draw(np.repeat(outfit, _DRAWS)).reshape(-1, _DRAWS).tolist()):
            answer = outfit[place]
            choices = [answer, *(item for item in dict.fromkeys(drawn) if item not in outfit)][:_CHOICES]
            if len(choices) == _CHOICES:
                name = "items" if known is None else "known items" if known[answer] else "new items"
                blanks[name].append(([*outfit[:place], *outfit[place + 1 :]], choices))
    fitb = [(name, FitbQuestions(*zip(*blanks[name], strict=True))) for name in sorted(blanks, reverse=True)]
    sampler = NegativeSampler(outfits, pool, random)
    made_up = [sampler.draw(np.array(outfit)).tolist() for outfit in outfits]
    labelled = LabelledOutfits([*outfits, *made_up], [True] * len(outfits) + [False] * len(outfits))
    return [*fitb, ("outfits", labelled)]
