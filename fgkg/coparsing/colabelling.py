"""Phase two: one graph over the regions of all photos, labelled by graph cuts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from fgkg.coparsing.appearance import unit
from fgkg.coparsing.cosegmentation import Peers, Segmentation
from fgkg.coparsing.graphcut import Energy, minimise
from fgkg.coparsing.grouping import color_gaps
from fgkg.coparsing.model import CoparsingModel, Floats, Indices
from fgkg.coparsing.mosaic import Mosaic, pair_up, sum_by
from fgkg.coparsing.settings import Settings

COLOR_SCALE = 20.0
PLAUSIBLE = 0.1
"""A region is only linked across photos for a tag that has at least this probability there."""

LINKED_REGIONS = 12
ALIKE = 0.6
"""The cosine from which two regions look alike."""


@dataclass(frozen=True)
class _Regions:
    first_node: int
    areas: Floats
    costs: Floats
    """[regions, tags]: the negative log probability, summed over the region's area."""
    candidates: dict[str, tuple[Indices, Floats]]
    """For each shared tag, the largest regions that may be that garment, and their unit feature vectors."""


def _describe(mosaic: Mosaic, found: Segmentation, shared_tags: list[str], first_node: int) -> _Regions:
    areas = np.bincount(found.regions, mosaic.areas).astype(np.float32)
    costs = sum_by(found.regions, -found.scores * mosaic.areas[:, None], len(areas))
    features = mosaic.cell_features()
    on_cells = csr_array((mosaic.areas, (found.regions, mosaic.cells)), shape=(len(areas), len(features)))
    candidates = {}
    for tag in shared_tags:
        plausible = np.flatnonzero(costs[:, mosaic.tags.index(tag)] < -np.log(PLAUSIBLE) * areas)
        if len(largest := plausible[np.argsort(-areas[plausible])[:LINKED_REGIONS]]):
            candidates[tag] = largest, unit(on_cells[largest] @ features)
    return _Regions(first_node, areas, costs, candidates)


def _neighbour_edges(mosaic: Mosaic, found: Segmentation) -> tuple[Indices, Floats]:
    """Regions that touch, weighted by their border where the colour does not change across it."""
    first, second = found.regions[mosaic.edges.T]
    between = first != second
    pairs, which = pair_up(first[between], second[between], len(found.regions))
    strength = mosaic.borders * np.exp(-color_gaps(mosaic) / COLOR_SCALE)
    return pairs, np.bincount(which, strength[between]).astype(np.float32)


def _look_alike_edges(photos: Sequence[_Regions], peers: Peers) -> Iterator[tuple[Indices, Floats]]:
    """From each region to its best match in each peer photo, for the tag that the two photos share."""
    for photo, by_tag in zip(photos, peers, strict=True):
        for tag, (regions, vectors) in photo.candidates.items():
            for other in (photos[index] for index in by_tag[tag] if tag in photos[index].candidates):
                other_regions, other_vectors = other.candidates[tag]
                cosines = vectors @ other_vectors.T
                matches = other_regions[cosines.argmax(1)]
                likeness = (cosines.max(1) - ALIKE) / (1 - ALIKE)
                weights = likeness * np.minimum(photo.areas[regions], other.areas[matches]) / len(by_tag[tag])
                pairs = np.c_[regions + photo.first_node, matches + other.first_node]
                yield pairs[likeness > 0], weights[likeness > 0]


def label_distances(names: Sequence[str], model: CoparsingModel) -> Floats:
    """A border costs half as much between garments that always adjoin as between those that never do.

    Distances from a half to one always obey the triangle inequality, which alpha-expansion needs.
    """
    members = np.zeros((len(names), len(model.labels)), np.float32)
    for row, name in enumerate(names):
        members[row, model.labels_for(name) or slice(None)] = 1
    members /= members.sum(1, keepdims=True)
    distances: Floats = 1 - (members @ model.adjoining @ members.T).clip(0, 1) / 2
    np.fill_diagonal(distances, 0)
    return distances


def colabel(
    mosaics: Sequence[Mosaic],
    segmentations: Sequence[Segmentation],
    peers: Peers,
    names: Sequence[str],
    model: CoparsingModel,
    settings: Settings,
) -> list[Indices]:
    """For each photo, every superpixel's label as an index into `names`."""
    photos, entries, links = [], [], []
    count = 0
    for mosaic, found, by_tag in zip(mosaics, segmentations, peers, strict=True):
        photo = _describe(mosaic, found, list(by_tag) if settings.cross_photo else [], count)
        nodes, labels = np.meshgrid(count + np.arange(len(photo.areas)), list(map(names.index, mosaic.tags)))
        entries.append((photo.costs.T.ravel(), nodes.ravel(), labels.ravel()))
        pairs, strength = _neighbour_edges(mosaic, found)
        links.append((pairs + count, settings.smoothness * strength))
        photos.append(photo)
        count += len(photo.areas)
    links += [(pairs, settings.look_alike * weights) for pairs, weights in _look_alike_edges(photos, peers)]

    costs, nodes, labels = map(np.concatenate, zip(*entries, strict=True))
    edges, weights = map(np.concatenate, zip(*links, strict=True))
    unary = csc_array((costs.astype(np.float64), (nodes, labels)), shape=(count, len(names)))
    chosen = minimise(Energy(unary, edges, weights * settings.graph_cuts, label_distances(names, model)))
    return [chosen[photo.first_node + one.regions] for photo, one in zip(photos, segmentations, strict=True)]
