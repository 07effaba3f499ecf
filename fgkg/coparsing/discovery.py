"""Locates a tag that the appearance model does not know, from the photos that share it.

Two clues start the search: clothing that none of a photo's other tags explains, and cells that have close
matches in the other photos with the tag but none in photos without it. A classifier for the tag is then
fitted to the collection's own guesses, and refines them.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax, logit, logsumexp
from sklearn.linear_model import LogisticRegression

from fgkg.coparsing.model import Floats, Indices
from fgkg.coparsing.mosaic import Mosaic
from fgkg.coparsing.settings import Settings
from fgkg.coparsing.unary import with_presence

COMPARED_PHOTOS = 24
TRAINING_PHOTOS = 60
ROUNDS = 2
SMALLEST_AREA = 0.03
"""The least share of the person that such a tag is expected to cover."""


def _spread(indices: Sequence[int], most: int) -> list[int]:
    return [indices[at] for at in np.linspace(0, len(indices), min(most, len(indices)), False, dtype=int)]


def _near_person(mosaic: Mosaic) -> Indices:
    """The feature cells that may hold something worn."""
    return np.unique(mosaic.cells[mosaic.foreground >= min(0.05, mosaic.foreground.max())])


def _distinctness(mosaics: Sequence[Mosaic], tagged: list[int], untagged: list[int]) -> list[Floats]:
    """For each tagged photo's superpixels: how much better they match tagged photos than untagged ones."""
    most = min(COMPARED_PHOTOS, len(tagged) - 1, len(untagged))
    if most < 1:
        return [np.zeros_like(mosaics[index].areas) for index in tagged]
    alike, unlike = _spread(tagged, most + 1), _spread(untagged, most)
    cells = {at: mosaics[at].cell_features()[_near_person(mosaics[at])] for at in alike + unlike}
    results = []
    for index in tagged:
        mosaic = mosaics[index]
        features, near = mosaic.cell_features(), _near_person(mosaic)
        matches = []
        for others in ([at for at in alike if at != index][:most], unlike):
            best = np.sort([(features[near] @ cells[at].T).max(1) for at in others], 0)
            # One garment comes in many cuts, so only the closer half of the photos has a say.
            matches.append(best[most // 2 :].mean(0))
        by_cell = np.zeros(len(features), np.float32)
        lead = matches[0] - matches[1]
        by_cell[near] = lead - np.median(lead)
        results.append(by_cell[mosaic.cells])
    return results


def _inputs(mosaic: Mosaic) -> Floats:
    """Each superpixel's features and its height on the person."""
    heights = np.exp(-(((mosaic.places[:, 1:] - np.linspace(0, 1, 9)) / 0.12) ** 2))
    return np.hstack([mosaic.cell_features()[mosaic.cells], heights / 3], dtype=np.float32)


def _fit(mosaics: Sequence[Mosaic], guesses: Sequence[Floats]) -> LogisticRegression:
    """From each photo's probability of the tag at each superpixel."""
    random = np.random.default_rng(0)
    inputs, targets = [], []
    for mosaic, guess in zip(mosaics, guesses, strict=True):
        rows = _inputs(mosaic)
        for target, weights, count in (
            (1, guess**2, 40),
            (0, (1 - guess) ** 2 * (mosaic.foreground + 0.2), 150),
        ):
            if (total := weights.sum(dtype=np.float64)) > 0:
                inputs.append(rows[random.choice(len(rows), count, p=weights.astype(np.float64) / total)])
                targets += [target] * count
    return LogisticRegression(C=1.0, max_iter=200).fit(np.concatenate(inputs), targets)


def discover(
    mosaics: Sequence[Mosaic], scores: list[Floats], usual: list[Floats], tags: list[str], settings: Settings
) -> None:
    """Fills in the columns of `scores` and `usual` that belong to the unknown `tags`."""
    having = {tag: [at for at, mosaic in enumerate(mosaics) if tag in mosaic.tags] for tag in tags}
    lacking = {tag: sorted(set(range(len(mosaics))) - set(having[tag])) for tag in tags}
    others = {at: logsumexp(scores[at], 1) for tag in tags for at in having[tag]}
    clues = {}
    for tag in tags:
        for at, distinct in zip(having[tag], _distinctness(mosaics, having[tag], lacking[tag]), strict=True):
            column = mosaics[at].tags.index(tag)
            clues[tag, at] = (
                logit(mosaics[at].spare.clip(0.003, 0.97)) + settings.distinctness * distinct + settings.vouch
            )
            scores[at][:, column], usual[at][column] = others[at] + clues[tag, at], SMALLEST_AREA

    for _ in range(ROUNDS):
        beliefs = {
            at: np.exp(with_presence(scores[at], mosaics[at], usual[at], settings.presence)) for at in others
        }
        for tag in (tag for tag in tags if len(having[tag]) > 1):
            guesses = {
                at: beliefs[at][:, mosaics[at].tags.index(tag)]
                for at in _spread(having[tag], TRAINING_PHOTOS)
            }
            shares = [
                (mosaics[at].areas @ guess) / (mosaics[at].areas @ mosaics[at].foreground + 1e-6)
                for at, guess in guesses.items()
            ]
            classifier = _fit([mosaics[at] for at in guesses], list(guesses.values()))
            for at in having[tag]:
                column = mosaics[at].tags.index(tag)
                learnt = classifier.decision_function(_inputs(mosaics[at]))
                mixed = (
                    settings.self_training * (learnt + settings.vouch)
                    + (1 - settings.self_training) * clues[tag, at]
                )
                scores[at][:, column] = others[at] + mixed
                usual[at][column] = np.clip(np.median(shares), SMALLEST_AREA, 0.5)
    for at in others:
        scores[at] = log_softmax(scores[at], 1)
