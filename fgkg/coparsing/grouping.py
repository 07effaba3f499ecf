"""Groups superpixels into regions: a multicut, with a merge variable per edge and no set count."""

import heapq

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from fgkg.coparsing.model import Floats, Indices
from fgkg.coparsing.mosaic import Mosaic
from fgkg.coparsing.settings import Settings


def color_gaps(mosaic: Mosaic) -> Floats:
    """The CIE76 distance across each edge."""
    gaps: Floats = np.linalg.norm(np.subtract(*mosaic.colors[mosaic.edges.T]), axis=1)
    return gaps


def merge_rewards(mosaic: Mosaic, scores: Floats, hit_cover: Floats, settings: Settings) -> Floats:
    """What joining each edge's two ends is worth. `hit_cover` is [superpixels, tags], from the exemplars."""
    first, second = mosaic.edges.T
    # Sharpened, or a garment would leak into the next along a gentle slope of probability.
    roots = np.sqrt(softmax(scores * settings.sharpness, 1))
    hellinger = np.linalg.norm(roots[first] - roots[second], axis=1) / 2**0.5
    # Positive inside a hit, negative across its outline.
    agreement = np.minimum(hit_cover[first], hit_cover[second]) - np.abs(hit_cover[first] - hit_cover[second])
    rewards: Floats = mosaic.borders * (
        settings.merge_bias
        - settings.color_contrast * color_gaps(mosaic)
        - settings.label_contrast * hellinger
        + settings.hit_agreement * agreement.sum(1)
    )
    return rewards


def multicut(count: int, edges: NDArray[np.integer], rewards: Floats) -> Indices:
    """Each node's group, by greedy additive edge contraction (Keuper et al. 2015).

    The two groups whose joint border is worth most are merged, until no border is worth anything.
    """
    borders: list[dict[int, float]] = [{} for _ in range(count)]
    queue = []
    for (first, second), reward in zip(edges.tolist(), rewards.tolist(), strict=True):
        borders[first][second] = borders[second][first] = reward
        if reward > 0:
            queue.append((-reward, first, second))
    heapq.heapify(queue)
    merged_into = list(range(count))
    while queue:
        cost, kept, gone = heapq.heappop(queue)
        if borders[kept].get(gone) != -cost:
            continue
        if len(borders[kept]) < len(borders[gone]):
            kept, gone = gone, kept
        merged_into[gone] = kept
        del borders[kept][gone], borders[gone][kept]
        for other, reward in borders[gone].items():
            del borders[other][gone]
            total = borders[kept][other] = borders[other][kept] = borders[kept].get(other, 0) + reward
            if total > 0:
                heapq.heappush(queue, (-total, kept, other))
        borders[gone] = {}
    forest = coo_array((np.ones(count), (np.arange(count), merged_into)), shape=(count, count))
    groups: Indices = connected_components(forest, directed=False)[1]
    return groups
