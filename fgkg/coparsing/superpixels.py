"""A photo cut into superpixels, with all that the later steps need to know about it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.sparse import coo_array
from scipy.special import softmax
from skimage.segmentation import slic

from fgkg.coparsing.appearance import Appearance, compact, lab_colors
from fgkg.coparsing.model import BODY, CoparsingModel, Floats, Indices, LabelMap
from fgkg.domain.photo import Photo

LONGEST_SIDE = 840
MAX_SUPERPIXELS = 1800
BACKGROUND_TILE = 70


@dataclass
class SuperpixelGraph:
    tags: list[str]
    """The first is the background. Scores and labels are by position in this list."""
    photo_size: tuple[int, int]
    map_shape: tuple[int, int]
    compressed_map: bytes
    """The superpixel of each pixel of a scaled copy. Compressed, because a run holds every photo's."""
    areas: Floats
    """[superpixels], as shares of the photo."""
    centres: Floats
    """[superpixels, 2]: x and y, from 0 to 1 over the photo."""
    on_person: Floats
    """The centres, from 0 to 1 over the person's box."""
    colors: Floats
    edges: Indices
    """[edges, 2]: superpixels that touch."""
    border_lengths: Floats
    """[edges], where the photo's area is 1."""
    probabilities: Floats
    """[superpixels, tags]: from the appearance model; 0 for a tag that it does not know."""
    untagged: Floats
    """[superpixels]: the probability of garments that no tag names."""
    features: Floats
    """[rows, columns, width]"""

    @property
    def foreground(self) -> Floats:
        return 1 - self.probabilities[:, 0]

    @property
    def cells(self) -> Indices:
        """The feature cell under each superpixel's centre, counted row by row."""
        rows, columns = self.features.shape[:2]
        x, y = (self.centres * (columns, rows)).astype(np.intp).T
        cells: Indices = y * columns + x
        return cells

    def cell_features(self) -> Floats:
        return self.features.reshape(-1, self.features.shape[-1]).astype(np.float32)

    def color_distances(self) -> Floats:
        """The CIE76 distance across each edge."""
        distances: Floats = np.linalg.norm(np.subtract(*self.colors[self.edges.T]), axis=1)
        return distances

    def paint(self, labels: Indices) -> LabelMap:
        """Turns the superpixels' labels into a map of the photo's size, with smoothed borders."""
        superpixels = np.frombuffer(zlib.decompress(self.compressed_map), np.uint16).reshape(self.map_shape)
        small = labels.astype(np.uint8)[superpixels]
        painted = np.zeros(self.photo_size[::-1], np.uint8)
        strongest = np.zeros_like(painted)
        for label in np.unique(labels):
            strength = cv2.resize(cv2.blur((small == label) * np.uint8(255), (5, 5)), self.photo_size)
            painted[strength > strongest] = label
            np.maximum(strongest, strength, out=strongest)
        return painted

    def integrate(self, values: Floats, regions: Indices) -> Floats:
        """Sums `values` [superpixels, tags] over the area of each region: [regions, tags]."""
        return np.stack([np.bincount(regions, one * self.areas) for one in values.T], 1, dtype=np.float32)


def person_box(foreground: NDArray[np.bool_], margin: float = 0.003) -> Floats:
    """[[x1, y1], [x2, y2]] from 0 to 1, around all but a `margin` of the foreground on each side."""
    sides = []
    for profile in (foreground.sum(0), foreground.sum(1)):
        running = np.cumsum(profile + 1e-6)
        first, last = np.searchsorted(running / running[-1], [margin, 1 - margin])
        sides.append(np.array([first, last + 1]) / len(profile))
    return np.stack(sides, 1, dtype=np.float32)


def _tag_probabilities(logits: Floats, tags: Sequence[str], model: CoparsingModel) -> Floats:
    """[height, width, tags + 1]. The last column is for the garments that no tag names."""
    members = np.zeros((len(model.labels), len(tags) + 1), np.float32)
    for column, tag in enumerate(tags):
        members[model.labels_for(tag), column] = 1
    unclaimed = members.sum(1) == 0
    for column, tag in enumerate(tags):
        members[[row for row in model.labels_in_category(tag) if unclaimed[row]], column] = 1
    for row, label in enumerate(model.labels):
        if not members[row].any():
            members[row, 0 if label in BODY else -1] = 1
    probabilities: Floats = softmax(logits, -1) @ (members / members.sum(1, keepdims=True))
    return probabilities


def build_graph(
    photo: Photo, tags: list[str], model: CoparsingModel, appearance: Appearance
) -> SuperpixelGraph:
    logits, features = appearance(photo.picture)
    probabilities = _tag_probabilities(logits, tags, model)
    box = person_box(softmax(logits, -1)[..., 0] < 0.6)
    scale = LONGEST_SIDE / max(photo.picture.size)
    width, height = (max(32, round(side * scale)) for side in photo.picture.size)
    lab = lab_colors(photo.picture.resize((width, height), Image.Resampling.BILINEAR))
    superpixels = _superpixels(lab, box)

    flat = superpixels.ravel()
    counts = np.bincount(flat)
    x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    planes = [x, y, *cv2.split(lab), *(cv2.resize(one, (width, height)) for one in cv2.split(probabilities))]
    means = np.stack([np.bincount(flat, plane.ravel()) / counts for plane in planes], 1, dtype=np.float32)
    # skimage.graph.rag_boundary takes 40 times as long for these edges.
    pixels = np.r_[superpixels[:-1].ravel(), superpixels[:, :-1].ravel()]
    neighbours = np.r_[superpixels[1:].ravel(), superpixels[:, 1:].ravel()]
    edges, lengths = sum_edges(pixels, neighbours, np.ones(len(pixels)))
    return SuperpixelGraph(
        tags=tags,
        photo_size=(photo.width, photo.height),
        map_shape=(height, width),
        compressed_map=zlib.compress(superpixels.astype(np.uint16).tobytes(), 1),
        areas=(counts / flat.size).astype(np.float32),
        centres=means[:, :2],
        on_person=(means[:, :2] - box[0]) / (box[1] - box[0]),
        colors=means[:, 2:5],
        edges=edges,
        border_lengths=(lengths / flat.size**0.5).astype(np.float32),
        probabilities=means[:, 5:-1],
        untagged=means[:, -1],
        features=compact(features),
    )


def _superpixels(lab: Floats, box: Floats) -> Indices:
    """SLIC around the person, small enough for a watch, and plain tiles over the far background."""
    height, width = lab.shape[:2]
    rows, columns = np.ogrid[:height, :width]
    tiles = rows // BACKGROUND_TILE * (width // BACKGROUND_TILE + 1) + columns // BACKGROUND_TILE
    (x1, y1), (x2, y2) = (np.add(box, [[-0.04], [0.04]]).clip(0, 1) * (width, height)).astype(int)
    inside = lab[y1:y2, x1:x2]
    count = min(MAX_SUPERPIXELS, inside[..., 0].size // 36 + 1)
    # SLIC rescales its input to run from 0 to 1, and the compactness must follow.
    compactness = 14 / max(float(np.ptp(inside)), 1)
    segments = slic(inside, count, compactness, max_num_iter=3, convert2lab=False, min_size_factor=0.3)
    tiles[y1:y2, x1:x2] = tiles.max() + segments
    return np.asarray(np.unique_inverse(tiles).inverse_indices, np.int64)


def sum_edges(first: Indices, second: Indices, weights: NDArray[np.floating]) -> tuple[Indices, Floats]:
    """The distinct undirected edges [edges, 2] from `first` to `second`, without loops, and their weights."""
    apart = first != second
    ends = np.sort([first[apart], second[apart]], 0)
    summed = coo_array((weights[apart].astype(float), ends), shape=(ends.max(initial=0) + 1,) * 2)
    summed.sum_duplicates()
    return np.stack(summed.coords, 1, dtype=np.int32), summed.data
