"""Fits one head, and finds for each of its values the probability from which it is right often enough."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fgkg.vision.tagger.model import NONE, Head, with_photo
from fgkg.vision.tagger.questions import Example

MIN_PRECISION = {"audience": 0.95, "metal": 0.85}
MIN_ATTRIBUTE_PRECISION = 0.8
MIN_THRESHOLD = 0.4
MIN_SHOT_THRESHOLD = {"audience": 0.85}
MIN_WORN_THRESHOLD = {"pattern": 0.6, "neckline": 0.6, "length": 0.7}
"""Higher, as close calls on these are mostly wrong outside the sets that the heads learnt from."""
FOLDS = 4
MIN_TO_RECALIBRATE = 50
"""With fewer examples of a value than this, the threshold that it has already is the better one."""
MIN_COUNTEREXAMPLES = 5
FEATURE_SCALE = 20.0
PENALTIES = (10.0, 3.0, 1.0)
"""L2 penalties on the correction. The one that does best on the first fold is used."""
BALANCE = {"category": 0.3, "color": 0.0, "audience": 0.2}
"""How far rare values are weighted up: 1 would make all equal."""


@dataclass
class Cases:
    """The examples that answer one question."""

    vectors: Tensor
    allowed: Tensor
    """[cases, values]: 1 for each value that the label allows."""
    rows: Tensor
    folds: Tensor
    weights: Tensor
    """How many garments each stands for."""
    corrections: Tensor
    sources: Tensor

    @classmethod
    def of(
        cls, name: str, head: Head, examples: Sequence[Example], allowed: Sequence[Sequence[float]]
    ) -> Cases:
        categories = [example.labels.category for example in examples]
        sources = torch.tensor(np.unique([example.source for example in examples], return_inverse=True)[1])
        weights = torch.tensor([example.stands_for.get(name, 1.0) for example in examples])
        # However large a source is, it counts for as many as were taken from it.
        weights *= (sources.bincount() / sources.bincount(weights))[sources]
        return cls(
            torch.tensor(
                np.stack([with_photo(one.vector, one.photo, head.photo_weight) for one in examples])
            ),
            torch.tensor(allowed, dtype=torch.float32),
            torch.tensor(
                [head.categories.index(one) if one in head.categories else -1 for one in categories]
            ),
            torch.tensor([zlib.crc32(example.labels.group.encode()) % FOLDS for example in examples]),
            weights.float(),
            torch.tensor([example.labels.is_correction for example in examples]),
            sources,
        )

    def __getitem__(self, chosen: Tensor) -> Cases:
        return Cases(*(tensor[chosen] for tensor in vars(self).values()))

    def probabilities(self, head: Head) -> Tensor:
        weight, bias = torch.from_numpy(head.weight), torch.from_numpy(head.bias)
        return torch.addmm(bias[self.rows], self.vectors, weight.T).softmax(1)


def fit_head(name: str, start: Head, cases: Cases) -> Head:
    """`start`, corrected by the cases. Thresholds come from each fold as seen by a fit on the others."""
    held_out, penalty = torch.zeros_like(cases.allowed), PENALTIES[0]
    for fold in cases.folds.unique() if len(cases.folds.unique()) > 1 else ():
        own, others = cases[cases.folds == fold], cases[cases.folds != fold]
        choices = PENALTIES if fold == cases.folds.min() and len(own.rows) >= 20 else (penalty,)
        trials = {one: own.probabilities(_corrected(name, start, others, one)) for one in choices}
        penalty = max(
            trials, key=lambda one: float((trials[one] * own.allowed).sum(1).add(0.01).log().mean())
        )
        held_out[cases.folds == fold] = trials[penalty]
    return _calibrated(name, _corrected(name, start, cases, penalty), cases, held_out)


def _corrected(name: str, start: Head, cases: Cases, penalty: float) -> Head:
    """Minimises the cross-entropy with the labels, and a penalty on the change.

    A label that allows several values is shared among them as the exact labels teach. Left free, "women or
    men" on every home snapshot would be learnt as "a home snapshot is of menswear".
    """
    is_exact = cases.allowed.sum(1) == 1
    guide = (
        _corrected(name, start, cases[is_exact], penalty) if is_exact.any() and not is_exact.all() else start
    )
    shares = functional.normalize((cases.probabilities(guide) + 1e-9) * cases.allowed, p=1)
    _, kinds, counts = cases.allowed.unique(dim=0, return_inverse=True, return_counts=True)
    balance = BALANCE.get(name, 0.4)
    weights = cases.weights ** (1 - 2 * balance) * (counts[kinds] + 20.0) ** -balance
    weights /= weights.mean()
    weight, bias, mean = torch.from_numpy(start.weight), torch.from_numpy(start.bias), cases.vectors.mean(0)
    centred = FEATURE_SCALE * (cases.vectors - mean)
    before = torch.addmm(bias[cases.rows], cases.vectors, weight.T)
    # A few corrections say nothing of how common a value is.
    shift_penalty = 0.5 if len(weights) >= 50 else 20.0
    shapes = weight.shape, (len(weight),), bias.shape
    change, shift, row_shift = parts = [torch.zeros(one, requires_grad=True) for one in shapes]

    def loss() -> Tensor:
        optimiser.zero_grad()
        logs = (before + centred @ change.T + shift + row_shift[cases.rows]).log_softmax(1)
        total: Tensor = penalty * change.square().sum() - (shares * logs).sum(1) @ weights
        total += shift_penalty * sum(part.square().sum() for part in parts[1:])
        total.backward()
        return total

    optimiser = torch.optim.LBFGS(parts, max_iter=40, history_size=10, line_search_fn="strong_wolfe")
    optimiser.step(loss)
    with torch.no_grad():
        bias = bias + shift + row_shift - FEATURE_SCALE * change @ mean
        return replace(start, weight=(weight + FEATURE_SCALE * change).numpy(), bias=bias.numpy())


def _calibrated(name: str, head: Head, cases: Cases, held_out: Tensor) -> Head:
    """The head with the lowest threshold for each value at which it is precise enough, if there is one."""
    thresholds, checks = dict(head.thresholds), dict(head.checks)
    chances, best = held_out.max(1)
    is_worn = head.photo_weight > 0
    floor = (MIN_WORN_THRESHOLD if is_worn else MIN_SHOT_THRESHOLD).get(name, MIN_THRESHOLD)
    # A label that allows `none` as well says only what the garment is not.
    is_vague = cases.allowed[:, [value == NONE for value in head.values]].any(1)
    for number, value in enumerate(head.values):
        right = cases.allowed[:, number]
        says = ~(is_vague & (right == 1)) & ~cases.corrections
        is_known = value in thresholds and right[says].sum() < MIN_TO_RECALIBRATE
        if value == NONE or is_known or (1 - right[says]).sum() < MIN_COUNTEREXAMPLES:
            continue
        thresholds.pop(value, None)
        checks.pop(value, None)
        counted = (says & (best == number) & (chances >= floor)).nonzero()[:, 0]
        counted = counted[chances[counted].argsort(descending=True)]
        counts, weights = torch.arange(1, len(counted) + 1), cases.weights[counted]
        precisions = (weights * right[counted]).cumsum(0) / weights.cumsum(0)
        # One more case is taken to be wrong, so that a few lucky ones prove nothing.
        passing = precisions * counts / (counts + 1) >= (
            needed := MIN_PRECISION.get(name, MIN_ATTRIBUTE_PRECISION)
        )
        # A studio's easy photos of worn clothes must not make up for the street's.
        for source in cases.sources[counted].unique() if is_worn else ():
            own = cases.sources[counted] == source
            in_source = (own * weights * right[counted]).cumsum(0) / (own * weights).cumsum(0)
            passing &= (in_source >= needed) | (own.cumsum(0) < MIN_TO_RECALIBRATE)
        if passing.any():
            last = int(passing.nonzero().max())
            lowest = float(chances[counted[last]])
            thresholds[value] = round(lowest if last + 1 < len(counted) else min(lowest, max(floor, 0.5)), 3)
            checks[value] = round(float(precisions[last]), 3), last + 1
    return replace(head, thresholds=thresholds, checks=checks)
