"""Phase two: one graph over the regions of all photos, labelled by graph cuts."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csc_array, csr_array
from sklearn.preprocessing import normalize

from fgkg.coparsing.cosegmentation import Segmentation, Similar
from fgkg.coparsing.model import CoparsingModel, Floats, Indices
from fgkg.coparsing.settings import Steps
from fgkg.coparsing.solvers import alpha_expansion
from fgkg.coparsing.superpixels import SuperpixelGraph, sum_edges

# These weights were chosen on CCP's validation photos.
NEIGHBOUR_WEIGHT = 0.012
CROSS_PHOTO_WEIGHT = 0.5
COLOR_SCALE = 20.0

# A region is linked to other photos' if it is among the largest that may be the garment, and looks alike.
MAX_LINKED_REGIONS = 12
MIN_LINKED_PROBABILITY = 0.1
MIN_LINKED_COSINE = 0.6


class _Regions:
    """One photo's regions, as nodes of the graph that are numbered from `first_node`."""

    def __init__(self, photo: SuperpixelGraph, segmentation: Segmentation, first_node: int) -> None:
        regions = segmentation.regions
        self.first_node, self.superpixel_nodes = first_node, first_node + regions
        self.areas = np.bincount(regions, photo.areas).astype(np.float32)
        self.costs = photo.integrate(-segmentation.scores, regions)

        features = photo.cell_features()
        on_cells = csr_array((photo.areas, (regions, photo.cells)), shape=(len(self.areas), len(features)))
        self.linkable: dict[str, tuple[Indices, Floats]] = {}
        """By tag: the regions that may be linked to other photos', and their unit feature vectors."""
        for tag, costs in zip(photo.tags, self.costs.T, strict=True):
            plausible = np.flatnonzero(costs < -np.log(MIN_LINKED_PROBABILITY) * self.areas)
            if len(largest := plausible[np.argsort(-self.areas[plausible])[:MAX_LINKED_REGIONS]]):
                self.linkable[tag] = largest, normalize(on_cells[largest] @ features)


def _cross_photo_edges(photos: list[_Regions], similar: list[Similar]) -> Iterator[tuple[Indices, Floats]]:
    """From each region to its best match in each similar photo, for the tag that the two photos share."""
    for photo, by_tag in zip(photos, similar, strict=True):
        for tag, (regions, vectors) in photo.linkable.items():
            for other in (photos[index] for index in by_tag.get(tag, ()) if tag in photos[index].linkable):
                other_regions, other_vectors = other.linkable[tag]
                cosines = vectors @ other_vectors.T
                matches = other_regions[cosines.argmax(1)]
                likeness = (cosines.max(1) - MIN_LINKED_COSINE) / (1 - MIN_LINKED_COSINE)
                weights = likeness * np.minimum(photo.areas[regions], other.areas[matches]) / len(by_tag[tag])
                pairs = np.c_[regions + photo.first_node, matches + other.first_node]
                yield pairs[likeness > 0], CROSS_PHOTO_WEIGHT * weights[likeness > 0]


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
    photos: Sequence[SuperpixelGraph],
    segmentations: Sequence[Segmentation],
    similar: list[Similar],
    names: Sequence[str],
    model: CoparsingModel,
    steps: Steps,
) -> list[Indices]:
    """For each photo, every superpixel's label as an index into `names`."""
    all_regions, entries, links = [], [], []
    count = 0
    for photo, segmentation in zip(photos, segmentations, strict=True):
        regions = _Regions(photo, segmentation, count)
        nodes, labels = np.meshgrid(count + np.arange(len(regions.areas)), list(map(names.index, photo.tags)))
        entries.append((regions.costs.T.ravel(), nodes.ravel(), labels.ravel()))
        # A border between two regions weighs less where the colour changes across it.
        strength = photo.border_lengths * np.exp(-photo.color_distances() / COLOR_SCALE)
        first, second = regions.superpixel_nodes[photo.edges.T]
        links.append(sum_edges(first, second, NEIGHBOUR_WEIGHT * strength))
        all_regions.append(regions)
        count += len(regions.areas)
    if steps.cross_photo:
        links += _cross_photo_edges(all_regions, similar)

    costs, nodes, labels = map(np.concatenate, zip(*entries, strict=True))
    edges, weights = map(np.concatenate, zip(*links, strict=True))
    unary = csc_array((costs.astype(np.float64), (nodes, labels)), shape=(count, len(names)))
    chosen = alpha_expansion(unary, edges, weights * steps.graph_cuts, label_distances(names, model))
    return [chosen[regions.superpixel_nodes] for regions in all_regions]
