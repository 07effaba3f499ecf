"""A first, coarse reading of a photo, which costs almost nothing beside the encoder's pass."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from scipy import ndimage
from scipy.special import expit

from fgkg.vision.detector.detections import WHOLE_PICTURE, Floats
from fgkg.vision.encoder.model import Encoded
from fgkg.vision.encoder.siglip import GRID
from fgkg.vision.locator.network import LocatorNetwork, box_cells, features_of
from fgkg.vision.runtime.runner import resolve_device

SIDE = 112
"""The map of people is enlarged to this, so that an edge can fall inside a cell."""
SOMEONE = 0.95
"""The map's peak in nearly every photo of a person. A lower one is mostly on a lone garment."""


class Located(NamedTuple):
    wearers: Floats
    """Boxes around people's clothes, in shares of the picture. Neighbours may share one."""
    categories: Sequence[str]
    logits: Floats
    """[categories, rows, columns]"""

    def logits_in(self, boxes: Floats, names: Sequence[str]) -> Floats:
        """[boxes, names]: each category's mean logit in each box; NaN for one that the locator lacks."""
        cells = box_cells(torch.from_numpy(boxes)).flatten(1).numpy() + 1e-9
        means = cells / cells.sum(1, keepdims=True) @ self.logits.reshape(-1, GRID**2).T
        by_name = dict(zip(self.categories, means.T, strict=True))
        unknown = np.full(len(boxes), np.nan, np.float32)
        return np.stack([by_name.get(name, unknown) for name in names], 1)


NOT_LOCATED = Located(WHOLE_PICTURE[None], [], np.empty((0, GRID, GRID), np.float32))
"""For a picture that the encoder has not seen: people may be anywhere."""


class Locator:
    def __init__(self, weights: Path, device: str = "auto") -> None:
        self.device = resolve_device(device)
        self.network = LocatorNetwork.load(weights).to(self.device)

    def locate(self, passes: Sequence[Encoded]) -> list[Located]:
        # A batch's size changes the last digits, and so now and then a window. Only a GPU gains from it.
        groups = [[one] for one in passes] if self.device == "cpu" else [passes]
        maps = (one for group in groups for one in self.maps(group).cpu().numpy())
        return [Located(_blobs(one[-1]), self.network.categories, one[:-1]) for one in maps]

    @torch.inference_mode()
    def maps(self, passes: Sequence[Encoded]) -> torch.Tensor:
        vectors = torch.from_numpy(np.stack([one.vector for one in passes])).to(self.device)
        return self.network.forward(torch.stack(list(map(features_of, passes))), vectors)


def _blobs(logits: Floats) -> Floats:
    chances = expit(logits)
    inside = (cv2.resize(chances, (SIDE, SIDE)) > 0.5) & (chances.max() >= SOMEONE)
    boxes = [
        (columns.start, rows.start, columns.stop, rows.stop)
        for rows, columns in ndimage.find_objects(ndimage.label(inside)[0])
    ]
    return (np.reshape(boxes, (-1, 4)) / SIDE).astype(np.float32)
