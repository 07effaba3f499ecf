"""Phase one: group superpixels, train exemplars on the surest regions, and regroup by their matches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax
from sklearn.preprocessing import normalize

from fgkg.coparsing.exemplars import Exemplar, best_match, train_exemplar, window_of
from fgkg.coparsing.model import Floats, Indices, is_garment
from fgkg.coparsing.settings import Steps
from fgkg.coparsing.solvers import multicut
from fgkg.coparsing.superpixels import SuperpixelGraph
from fgkg.domain.arguments import Report

Similar = dict[str, list[int]]
"""For each garment tag of one photo: the other photos whose garment looks most like its own."""

SIMILAR_PHOTOS = 5
MAX_CANDIDATES = 500
"""Similar photos are sought among this many at a time, which keeps the time linear."""
MAX_ROUNDS = 4
STABLE = 0.01
"""A photo is stable once a round changes under this share of its merge variables."""
MIN_EXEMPLAR_PROBABILITY = 0.7
MIN_EXEMPLAR_AREA = 0.003

# These weights were chosen on CCP's validation photos.
MATCH_VOTE = 0.5
MATCH_AGREEMENT = 0.2
COLOR_CONTRAST = 0.02
LABEL_CONTRAST = 4.0
SHARPNESS = 5.0


@dataclass
class Segmentation:
    regions: Indices
    """The region of each superpixel."""
    scores: Floats
    """[superpixels, tags]: log probabilities, with the votes of the exemplars' matches."""


def find_similar_photos(photos: Sequence[SuperpixelGraph], scores: Sequence[Floats]) -> list[Similar]:
    vectors: dict[str, dict[int, Floats]] = defaultdict(dict)
    for index, (photo, score) in enumerate(zip(photos, scores, strict=True)):
        pooled = normalize((np.exp(score).T * photo.areas) @ photo.cell_features()[photo.cells])
        for tag in filter(is_garment, photo.tags):
            vectors[tag][index] = pooled[photo.tags.index(tag)]
    similar: list[Similar] = [{} for _ in photos]
    for tag, by_photo in vectors.items():
        batches = ceil(len(by_photo) / MAX_CANDIDATES)
        for batch in (list(by_photo)[start::batches] for start in range(batches)):
            stacked = np.stack([by_photo[index] for index in batch])
            nearest = np.argsort(-stacked @ stacked.T)[:, : SIMILAR_PHOTOS + 1]
            for index, ranked in zip(batch, nearest, strict=True):
                similar[index][tag] = [batch[at] for at in ranked if batch[at] != index][:SIMILAR_PHOTOS]
    return similar


def _confident_regions(
    photo: SuperpixelGraph, current: Segmentation
) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """For each garment tag, the largest region that is surely that garment, if it is large enough."""
    areas = np.bincount(current.regions, photo.areas)
    for tag, mass in zip(photo.tags, photo.integrate(np.exp(current.scores), current.regions).T, strict=True):
        sure = mass * (mass > MIN_EXEMPLAR_PROBABILITY * areas)
        if is_garment(tag) and sure.max() > MIN_EXEMPLAR_AREA:
            yield tag, current.regions == sure.argmax()


def _match_cover(photo: SuperpixelGraph, similar: Similar, exemplars: list[dict[str, Exemplar]]) -> Floats:
    """[superpixels, tags]: the mean of the best matches of the similar photos' exemplars."""
    cover = np.zeros_like(photo.probabilities)
    features = photo.features.astype(np.float32)
    for tag, others in similar.items():
        matches = [best_match(exemplars[at][tag], photo, features) for at in others if tag in exemplars[at]]
        if matches:
            cover[:, photo.tags.index(tag)] = np.mean(matches, 0)
    return cover


def _group(photo: SuperpixelGraph, scores: Floats, cover: Floats) -> Segmentation:
    """Joins neighbours that are alike in colour and labels, or that lie inside one exemplar's match."""
    scores = log_softmax(scores + MATCH_VOTE * cover, 1)
    first, second = photo.edges.T
    # Sharpened, or a garment would leak into the next along a gentle slope of probability.
    roots = np.sqrt(softmax(scores * SHARPNESS, 1))
    hellinger = np.linalg.norm(roots[first] - roots[second], axis=1) / 2**0.5
    # Positive inside a match, negative across its outline.
    agreement = (np.minimum(cover[first], cover[second]) - np.abs(cover[first] - cover[second])).sum(1)
    similarity = 1 - COLOR_CONTRAST * photo.color_distances() - LABEL_CONTRAST * hellinger
    rewards = photo.border_lengths * (similarity + MATCH_AGREEMENT * agreement)
    return Segmentation(multicut(len(scores), photo.edges, rewards), scores)


def cosegment(
    photos: Sequence[SuperpixelGraph],
    scores: Sequence[Floats],
    similar: list[Similar],
    steps: Steps,
    report: Report,
) -> list[Segmentation]:
    if not steps.grouping:
        return [Segmentation(np.arange(len(score)), score) for score in scores]
    current = []
    for photo, score in zip(photos, scores, strict=True):
        current.append(_group(photo, score, np.zeros_like(score)))
        report("grouping", len(current), len(photos))

    exemplars: list[dict[str, Exemplar]] = [{} for _ in photos]
    windows: dict[tuple[int, str], tuple[int, ...]] = {}
    unstable = list(range(len(photos))) if steps.exemplars else []
    for round_number in range(2, MAX_ROUNDS + 1):
        for index in unstable:
            for tag, members in _confident_regions(photos[index], current[index]):
                window = window_of(photos[index], members)
                if similar[index][tag] and windows.get((index, tag)) != window:
                    windows[index, tag] = window
                    if exemplar := train_exemplar(photos[index], members):
                        exemplars[index][tag] = exemplar
        changed = []
        for done, index in enumerate(unstable, 1):
            photo, before = photos[index], current[index]
            current[index] = _group(photo, scores[index], _match_cover(photo, similar[index], exemplars))
            merged = [np.equal(*one.regions[photo.edges.T]) for one in (before, current[index])]
            if np.not_equal(*merged).sum() > STABLE * len(photo.edges):
                changed.append(index)
            report(f"grouping, round {round_number}", done, len(unstable))
        unstable = changed
    return current
