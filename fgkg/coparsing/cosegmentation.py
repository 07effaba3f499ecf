"""Phase one: group superpixels, train exemplars on the surest regions, and regroup by their hits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from fgkg.coparsing.appearance import unit
from fgkg.coparsing.exemplars import Exemplar, best_hit, train_exemplar, window_of
from fgkg.coparsing.grouping import merge_rewards, multicut
from fgkg.coparsing.model import Floats, Indices
from fgkg.coparsing.mosaic import Mosaic, sum_by
from fgkg.coparsing.settings import Settings
from fgkg.coparsing.unary import is_garment
from fgkg.domain.arguments import Report

Peers = list[dict[str, list[int]]]
"""For each photo and each of its garment tags: the other photos whose garment looks most like its own."""

PEERS = 5
CANDIDATE_PEERS = 500
"""Peers are sought among this many photos at a time, which keeps the time linear."""

MAX_ROUNDS = 4
STABLE = 0.01
"""A photo is stable once a round changes under this share of its merge variables."""

CONFIDENT = 0.7
SMALLEST_EXEMPLAR = 0.003


@dataclass
class Segmentation:
    regions: Indices
    """The region of each superpixel."""
    scores: Floats
    """[superpixels, tags]: log probabilities, with the hits' votes."""


def find_peers(mosaics: Sequence[Mosaic], scores: Sequence[Floats]) -> Peers:
    garments: dict[str, list[tuple[int, Floats]]] = defaultdict(list)
    for index, (mosaic, score) in enumerate(zip(mosaics, scores, strict=True)):
        vectors = unit((np.exp(score).T * mosaic.areas) @ mosaic.cell_features()[mosaic.cells])
        for tag, vector in zip(mosaic.tags, vectors, strict=True):
            if is_garment(tag):
                garments[tag].append((index, vector))
    peers: Peers = [{} for _ in mosaics]
    for tag, found in garments.items():
        batches = -(-len(found) // CANDIDATE_PEERS)
        for batch in (found[start::batches] for start in range(batches)):
            vectors = np.stack([vector for _, vector in batch])
            for (index, _), nearest in zip(
                batch, np.argsort(-vectors @ vectors.T)[:, : PEERS + 1], strict=True
            ):
                peers[index][tag] = [batch[at][0] for at in nearest if batch[at][0] != index][:PEERS]
    return peers


def _confident_regions(mosaic: Mosaic, found: Segmentation) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """For each garment tag, the largest region that is surely that garment, if it is large enough."""
    areas = np.bincount(found.regions, mosaic.areas)
    masses = sum_by(found.regions, np.exp(found.scores) * mosaic.areas[:, None], len(areas))
    for tag, mass in zip(mosaic.tags, masses.T, strict=True):
        sure = mass * (mass > CONFIDENT * areas)
        if is_garment(tag) and sure.max() > SMALLEST_EXEMPLAR:
            yield tag, found.regions == sure.argmax()


def _hit_cover(mosaic: Mosaic, peers: dict[str, list[int]], exemplars: list[dict[str, Exemplar]]) -> Floats:
    """[superpixels, tags]: the mean of the hits of the peers' exemplars."""
    cover = np.zeros_like(mosaic.looks)
    features = mosaic.features.astype(np.float32)
    for tag, others in peers.items():
        if hits := [best_hit(exemplars[at][tag], mosaic, features) for at in others if tag in exemplars[at]]:
            cover[:, mosaic.tags.index(tag)] = np.mean(hits, 0)
    return cover


def _group(mosaic: Mosaic, scores: Floats, cover: Floats, settings: Settings) -> Segmentation:
    scores = log_softmax(scores + settings.hit_vote * cover, 1)
    rewards = merge_rewards(mosaic, scores, cover, settings)
    return Segmentation(multicut(len(scores), mosaic.edges, rewards), scores)


def cosegment(
    mosaics: Sequence[Mosaic], scores: Sequence[Floats], peers: Peers, settings: Settings, report: Report
) -> list[Segmentation]:
    if not settings.grouping:
        return [Segmentation(np.arange(len(score)), score) for score in scores]
    found = []
    for mosaic, score in zip(mosaics, scores, strict=True):
        found.append(_group(mosaic, score, np.zeros_like(score), settings))
        report("grouping", len(found), len(mosaics))

    exemplars: list[dict[str, Exemplar]] = [{} for _ in mosaics]
    windows: dict[tuple[int, str], tuple[int, ...]] = {}
    unstable = list(range(len(mosaics))) if settings.exemplars else []
    for round_number in range(2, MAX_ROUNDS + 1):
        for index in unstable:
            for tag, members in _confident_regions(mosaics[index], found[index]):
                window = window_of(mosaics[index], members)
                if peers[index][tag] and windows.get((index, tag)) != window:
                    windows[index, tag] = window
                    if exemplar := train_exemplar(mosaics[index], members, tag):
                        exemplars[index][tag] = exemplar
        changed = []
        for done, index in enumerate(unstable, 1):
            mosaic, before = mosaics[index], found[index]
            found[index] = _group(
                mosaic, scores[index], _hit_cover(mosaic, peers[index], exemplars), settings
            )
            merged = [np.equal(*one.regions[mosaic.edges.T]) for one in (before, found[index])]
            if np.not_equal(*merged).sum() > STABLE * len(mosaic.edges):
                changed.append(index)
            report(f"grouping, round {round_number}", done, len(unstable))
        unstable = changed
    return found
