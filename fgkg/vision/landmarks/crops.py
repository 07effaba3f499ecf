"""Augmented crops of labelled garments."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset

from fgkg.domain.landmarks import MIRRORED, LabelledGarment
from fgkg.readers.photos import load_photo
from fgkg.vision.landmarks.heatmaps import SIDE, crop, frame_of

CropAndPoints = tuple[NDArray[np.uint8], NDArray[np.float32]]


@dataclass
class AugmentedCrops(Dataset[CropAndPoints]):
    """A crop of each garment, with its points in the crop's frame. A garment listed twice gets two crops."""

    garments: Sequence[LabelledGarment]
    seed: int
    strength: float = 1.0

    def __len__(self) -> int:
        return len(self.garments)

    def __getitem__(self, index: int) -> CropAndPoints:
        random, garment = np.random.default_rng([self.seed, index]), self.garments[index]
        mirrored = random.random() < 0.5
        zoom = (1 + self.strength * random.uniform(-0.15, 0.2, 2)) * (-1 if mirrored else 1, 1)
        turn = self.strength * random.normal(0, 0.12) * (random.random() < 0.6)
        frame = frame_of(garment.view)
        frame[:, 2] += frame[:, :2] @ random.normal(0, 0.05 * self.strength, 2)
        rotation = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
        frame[:, :2] = rotation @ (frame[:, :2] * zoom)
        points = (garment.points - frame[:, 2]) @ np.linalg.inv(frame[:, :2]).T
        points[(np.abs(points) > 1).any(1)] = np.nan
        pixels = crop(load_photo(garment.path), frame)
        if random.random() < self.strength:
            pixels = _recolour_and_occlude(pixels, random)
        return pixels, (points[MIRRORED] if mirrored else points).astype(np.float32)


def _recolour_and_occlude(pixels: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    mix = np.eye(3) * random.uniform(0.6, 1.2) + random.normal(0, 0.025, (3, 3))
    pixels = cv2.transform(pixels, np.c_[mix, np.full(3, random.normal(0, 12))])
    # Covered points keep their labels: that is how the network learns to place hidden ones.
    for _ in range(random.integers(3)):
        (x, y), (width, height) = random.integers(SIDE - 20, size=2), random.integers(20, 80, 2)
        pixels[y : y + height, x : x + width] = random.integers(256, size=3)
    return pixels
