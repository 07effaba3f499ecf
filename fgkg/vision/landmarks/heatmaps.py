"""From a garment's box to the landmark network's input, and from its heatmaps back to the photo."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from fgkg.domain.landmarks import Points
from fgkg.domain.photo import Photo

SIDE = 224
CONTEXT = 1.05
"""The crop is this many times the box."""

NEAR = 0.08
"""A landmark's score is the share of its heatmap that lies within this distance, in box units."""

Affine = NDArray[np.float64]
"""[2, 3]: from the crop, which runs from -1 to 1 on both axes, to pixels of the photo."""


def frame_of(box_xyxy: Sequence[float]) -> Affine:
    x1, y1, x2, y2 = box_xyxy
    frame: Affine = np.array([[(x2 - x1) * CONTEXT, 0, x1 + x2], [0, (y2 - y1) * CONTEXT, y1 + y2]]) / 2
    return frame


def crop(photo: Photo, frame: Affine) -> NDArray[np.uint8]:
    """RGB pixels [SIDE, SIDE, 3], grey beyond the photo's edge."""
    picture = photo.picture
    frame = frame * np.divide(picture.size, (photo.width, photo.height))[:, None]
    # Warping samples single pixels, so a large garment is averaged down first.
    shrink = max(1, int(2 * np.linalg.norm(frame[:, :2], axis=0).min() / SIDE))
    from_pixels = np.array([[2 / SIDE, 0, 1 / SIDE - 1], [0, 2 / SIDE, 1 / SIDE - 1], [0, 0, 1]])
    warp = frame @ from_pixels / shrink - [0, 0, 0.5]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    source = np.asarray(picture.reduce(shrink) if shrink > 1 else picture)
    pixels: NDArray[np.uint8] = cv2.warpAffine(
        source, warp, (SIDE, SIDE), flags=flags, borderValue=(128,) * 3
    )
    return pixels


def cell_centres(side: int) -> Points:
    """The x and y of each cell of a heatmap, row by row, from -1 to 1: [side * side, 2]."""
    steps = (np.arange(side) + 0.5) * 2 / side - 1
    return np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)


def decode(logits: NDArray[np.float32], frame: Affine) -> tuple[Points, Points]:
    """Heatmaps [8, side, side] to points in the photo [8, 2] and their scores [8].

    Each point is its heatmap's geometric median, found by Weiszfeld's iteration. That falls between cells,
    has the least expected distance to the truth and, unlike the mean, stays on the heavier of two peaks.
    """
    side = logits.shape[-1]
    cells = cell_centres(side)
    heat = softmax(logits.reshape(len(logits), -1).astype(np.float64), axis=1)
    points = heat @ cells
    for _ in range(8):
        distances = np.hypot(cells[:, 0] - points[:, :1], cells[:, 1] - points[:, 1:])
        # The floor of one cell keeps the point from snapping to a cell's centre.
        weights = heat / np.maximum(distances, 2 / side)
        points = weights @ cells / weights.sum(1, keepdims=True)
    scores = (heat * (distances * CONTEXT / 2 < NEAR)).sum(1)
    return points @ frame[:, :2].T + frame[:, 2], scores
