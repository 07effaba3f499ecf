"""MAP inference: which box for each object, with distinct objects on distinct boxes.

Exact, by branch and bound. The bound lets each undecided relation have its best partner, which leaves a
linear assignment problem. Most photos are settled by the first one.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

MAX_BRANCHES = 2000
"""Past this many, the best grounding so far is returned. A crowd and a long query could need millions."""

Assignment = list[int | None]
"""For each object its box, or None where it is better left unmatched."""
Gains = Mapping[int, float]
"""An object's possible boxes, each with its log-likelihood over leaving the object unmatched."""


class Grounding(NamedTuple):
    log_likelihood: float
    boxes: Assignment


class Pair(NamedTuple):
    subject: int
    target: int
    gains: Mapping[tuple[int | None, int | None], float]
    """The gain of a relation between the two objects, by their boxes. Never negative; 0 if not listed."""


def total_gain(unaries: Sequence[Gains], pairs: Sequence[Pair], boxes: Assignment) -> float:
    alone = sum(gains[box] for gains, box in zip(unaries, boxes, strict=True) if box is not None)
    return alone + sum(pair.gains.get((boxes[pair.subject], boxes[pair.target]), 0.0) for pair in pairs)


def best_grounding(unaries: Sequence[Gains], pairs: Sequence[Pair]) -> Grounding:
    best = Grounding(0.0, [None] * len(unaries))
    branches: list[dict[int, int | None]] = [{}]
    for _ in range(MAX_BRANCHES):
        if not branches:
            break
        decided = branches.pop()
        bound, boxes = _relaxed(unaries, pairs, decided)
        if bound <= best.log_likelihood + 1e-12:
            continue
        if (gain := total_gain(unaries, pairs, boxes)) > best.log_likelihood:
            best = Grounding(gain, boxes)
        if bound <= gain + 1e-12:
            continue
        undecided = [pair for pair in pairs if pair.subject not in decided and pair.target not in decided]
        if undecided:
            branching = max(undecided, key=lambda pair: _slack(pair, boxes)).subject
            choices = [None, *(box for box in unaries[branching] if box not in decided.values())]
            choices.sort(key=lambda box: box == boxes[branching])
            branches += [decided | {branching: box} for box in choices]
    return best


def _slack(pair: Pair, boxes: Assignment) -> float:
    """How much more the bound counts for this pair than the boxes give it."""
    possible = (gain for (_, box), gain in pair.gains.items() if box == boxes[pair.target])
    return max(possible, default=0.0) - pair.gains.get((boxes[pair.subject], boxes[pair.target]), 0.0)


def _relaxed(
    unaries: Sequence[Gains], pairs: Sequence[Pair], decided: Mapping[int, int | None]
) -> tuple[float, Assignment]:
    """An upper bound on the groundings that agree with `decided`, and the boxes that attain it."""
    taken = set(decided.values())
    bounds = {
        wanted: {box: gain for box, gain in gains.items() if box not in taken}
        for wanted, gains in enumerate(unaries)
        if wanted not in decided
    }
    bound = sum(unaries[wanted][box] for wanted, box in decided.items() if box is not None)
    for pair in pairs:
        if pair.subject in decided and pair.target in decided:
            bound += pair.gains.get((decided[pair.subject], decided[pair.target]), 0.0)
        elif pair.target in decided:
            for box in bounds[pair.subject]:
                bounds[pair.subject][box] += pair.gains.get((box, decided[pair.target]), 0.0)
        else:
            partners = [decided[pair.subject]] if pair.subject in decided else list(bounds[pair.subject])
            for box in bounds[pair.target]:
                bounds[pair.target][box] += max(
                    (pair.gains.get((one, box), 0.0) for one in partners), default=0.0
                )
    chosen = _assign(bounds)
    bound += sum(bounds[wanted][box] for wanted, box in chosen.items())
    return bound, [chosen.get(wanted, decided.get(wanted)) for wanted in range(len(unaries))]


def _assign(bounds: Mapping[int, Gains]) -> dict[int, int]:
    favourites = {
        wanted: max(gains, key=gains.__getitem__)
        for wanted, gains in bounds.items()
        if max(gains.values(), default=0) > 0
    }
    if len(set(favourites.values())) == len(favourites):
        return favourites
    from scipy.optimize import linear_sum_assignment  # a fifth of a new process's time, and seldom needed

    objects = list(favourites)
    table = np.zeros((len(objects), 1 + max(max(bounds[wanted]) for wanted in objects)))
    for row, wanted in enumerate(objects):
        for box, gain in bounds[wanted].items():
            table[row, box] = max(gain, 0.0)
    rows, boxes = linear_sum_assignment(table, maximize=True)
    return {
        objects[row]: box
        for row, box in zip(rows.tolist(), boxes.tolist(), strict=True)
        if table[row, box] > 0
    }
