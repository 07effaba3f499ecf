"""A photo cut into superpixels, with all that the later steps need to know about it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.special import softmax
from skimage.segmentation import slic

from fgkg.coparsing.appearance import Appearance, compact, lab_colors
from fgkg.coparsing.model import BODY, CoparsingModel, Floats, Indices

LONGEST_SIDE = 840
SUPERPIXELS = 1800
OUTER_TILE = 70


@dataclass
class Mosaic:
    tags: list[str]
    """The first is the background. Scores and labels are by position in this list."""
    size: tuple[int, int]
    """The width and height of the superpixel map."""
    packed_map: bytes
    areas: Floats
    """[superpixels], as shares of the photo."""
    centres: Floats
    """[superpixels, 2]: x and y, from 0 to 1 over the photo."""
    places: Floats
    """The same over the person's box."""
    colors: Floats
    edges: NDArray[np.int32]
    """[edges, 2]: superpixels that touch."""
    borders: Floats
    """[edges]: the length that they share, where the photo's area is 1."""
    looks: Floats
    """[superpixels, tags]: the appearance model's probabilities; 0 for a tag that it does not know."""
    spare: Floats
    """[superpixels]: its probability of garments that no tag names."""
    features: Floats
    """[rows, columns, width]"""

    @property
    def foreground(self) -> Floats:
        return 1 - self.looks[:, 0]

    @property
    def cells(self) -> Indices:
        """The feature cell under each superpixel's centre, counted row by row."""
        rows, columns = self.features.shape[:2]
        x, y = (self.centres * (columns, rows)).astype(np.intp).T
        cells: Indices = y * columns + x
        return cells

    def cell_features(self) -> Floats:
        return self.features.reshape(-1, self.features.shape[-1]).astype(np.float32)

    def superpixel_map(self) -> NDArray[np.uint16]:
        return np.frombuffer(zlib.decompress(self.packed_map), np.uint16).reshape(self.size[::-1])

    def paint(self, labels: Indices, size: tuple[int, int]) -> NDArray[np.uint8]:
        """One label per superpixel to one per pixel at `size`, with the staircase edges smoothed."""
        small = labels.astype(np.uint8)[self.superpixel_map()]
        painted, strongest = np.zeros((2, *size[::-1]), np.uint8)
        for label in np.unique(labels):
            strength = cv2.resize(cv2.blur((small == label) * np.uint8(255), (5, 5)), size)
            painted[strength > strongest] = label
            np.maximum(strongest, strength, out=strongest)
        result: NDArray[np.uint8] = painted
        return result


def sum_by(groups: NDArray[np.integer], values: NDArray[np.floating], count: int) -> Floats:
    """The sums of the rows of `values` [rows, columns] in each group: [count, columns]."""
    return np.stack([np.bincount(groups, column, count) for column in values.T], 1, dtype=np.float32)


def person_box(foreground: NDArray[np.bool_], margin: float = 0.003) -> Floats:
    """[[x1, y1], [x2, y2]] from 0 to 1, around all but a `margin` of the foreground on each side."""
    sides = []
    for profile in (foreground.sum(0), foreground.sum(1)):
        running = np.cumsum(profile + 1e-6)
        first, last = np.searchsorted(running / running[-1], [margin, 1 - margin])
        sides.append(np.array([first, last + 1]) / len(profile))
    return np.stack(sides, 1, dtype=np.float32)


def tag_probabilities(logits: Floats, tags: Sequence[str], model: CoparsingModel) -> Floats:
    """[height, width, tags + 1]. The last is of the garments that no tag names."""
    members = np.zeros((len(model.labels), len(tags) + 1), np.float32)
    for column, tag in enumerate(tags):
        members[model.labels_for(tag), column] = 1
    unclaimed = members.sum(1) == 0
    for column, tag in enumerate(tags):
        members[[row for row in model.labels_like(tag) if unclaimed[row]], column] = 1
    for row, label in enumerate(model.labels):
        if not members[row].any():
            members[row, 0 if label in BODY else -1] = 1
    probabilities: Floats = softmax(logits, -1) @ (members / members.sum(1, keepdims=True))
    return probabilities


def make_mosaic(
    picture: Image.Image, tags: list[str], model: CoparsingModel, appearance: Appearance
) -> Mosaic:
    logits, features = appearance(picture)
    probabilities = tag_probabilities(logits, tags, model)
    box = person_box(softmax(logits, -1)[..., 0] < 0.6)
    scale = LONGEST_SIDE / max(picture.size)
    width, height = (max(32, round(side * scale)) for side in picture.size)
    lab = lab_colors(picture.resize((width, height), Image.Resampling.BILINEAR))
    superpixels = _superpixels(lab, box)

    flat = superpixels.ravel()
    counts = np.bincount(flat)
    x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    planes = [x, y, *cv2.split(lab), *(cv2.resize(one, (width, height)) for one in cv2.split(probabilities))]
    means = np.stack([np.bincount(flat, plane.ravel()) / counts for plane in planes], 1, dtype=np.float32)
    edges, lengths = _touching(superpixels, len(counts))
    return Mosaic(
        tags=tags,
        size=(width, height),
        packed_map=zlib.compress(superpixels.astype(np.uint16).tobytes(), 1),
        areas=(counts / flat.size).astype(np.float32),
        centres=means[:, :2],
        places=(means[:, :2] - box[0]) / (box[1] - box[0]),
        colors=means[:, 2:5],
        edges=edges,
        borders=(lengths / flat.size**0.5).astype(np.float32),
        looks=means[:, 5:-1],
        spare=means[:, -1],
        features=compact(features),
    )


def _superpixels(lab: Floats, box: Floats) -> Indices:
    """SLIC around the person, small enough for a watch, and plain tiles over the far background."""
    height, width = lab.shape[:2]
    rows, columns = np.ogrid[:height, :width]
    tiles = rows // OUTER_TILE * (width // OUTER_TILE + 1) + columns // OUTER_TILE
    (x1, y1), (x2, y2) = (np.add(box, [[-0.04], [0.04]]).clip(0, 1) * (width, height)).astype(int)
    inside = lab[y1:y2, x1:x2]
    count = min(SUPERPIXELS, inside[..., 0].size // 36 + 1)
    # SLIC rescales its input to run from 0 to 1, and the compactness must follow.
    compactness = 14 / max(float(np.ptp(inside)), 1)
    tiles[y1:y2, x1:x2] = tiles.max() + slic(
        inside, count, compactness, 3, convert2lab=False, min_size_factor=0.3
    )
    renumbered: Indices = (np.cumsum(np.bincount(tiles.ravel()) > 0) - 1)[tiles]
    return renumbered


def pair_up(first: NDArray[np.integer], second: NDArray[np.integer], count: int) -> tuple[Indices, Indices]:
    """The distinct unordered pairs [pairs, 2] of numbers under `count`, and which one each given pair is."""
    codes = np.minimum(first, second).astype(np.intp) * count + np.maximum(first, second)
    distinct, which = np.unique(codes, return_inverse=True)
    return np.stack(np.divmod(distinct, count), 1), which


def _touching(superpixels: Indices, count: int) -> tuple[NDArray[np.int32], Indices]:
    first = np.concatenate([superpixels[:-1].ravel(), superpixels[:, :-1].ravel()])
    second = np.concatenate([superpixels[1:].ravel(), superpixels[:, 1:].ravel()])
    differ = first != second
    pairs, which = pair_up(first[differ], second[differ], count)
    return pairs.astype(np.int32), np.bincount(which)
