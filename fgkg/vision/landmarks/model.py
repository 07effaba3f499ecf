"""Finds the collar, sleeve, waistline and hem points of garments."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from fgkg.domain.errors import ModelError
from fgkg.domain.landmarks import LANDMARKS, MIRRORED, Points, landmarks_of, loosened
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Box, Landmark, SceneGraph
from fgkg.vision.landmarks.heatmaps import crop, decode, frame_of
from fgkg.vision.landmarks.mddnet import load_mddnet
from fgkg.vision.options import VisionOptions
from fgkg.vision.runtime.dino import PATCH
from fgkg.vision.runtime.runner import Network
from fgkg.vision.runtime.versions import fingerprint
from fgkg.weights import shipped


class LandmarkReader:
    """`weights` is a file from `fgkg train landmarks`. The shipped one is for non-commercial research."""

    def __init__(self, options: VisionOptions, weights: Path | None = None) -> None:
        weights = weights or shipped("landmarks")
        if not weights.is_file():
            raise ModelError(f"no landmark weights at {weights}")
        self.model = f"mddnet-{fingerprint(weights)}"
        build = partial(load_mddnet, weights)
        self.runner = Network(
            "fgkg.vision.landmarks.mddnet", build, weights, PATCH, options.device, options.runtime
        )

    def locate(self, boxes: Sequence[tuple[Photo, Box]]) -> list[tuple[Points, Points]]:
        """For each loose box, all points [8, 2] in pixels of the full-size photo, and their scores."""
        if not boxes:
            return []
        frames = [frame_of(box) for _, box in boxes]
        crops = np.stack([crop(photo, frame) for (photo, _), frame in zip(boxes, frames, strict=True)])
        # Averaging with the mirror image takes 3% off the error.
        as_seen, mirrored = np.split(self.runner(np.concatenate([crops, crops[:, :, ::-1]]))[0], 2)
        return list(map(decode, (as_seen + mirrored[:, MIRRORED, :, ::-1]) / 2, frames, strict=True))

    def add(self, photos: Sequence[Photo], scenes: Sequence[SceneGraph]) -> None:
        """Gives each garment the landmarks that its category has, in place of any that it had."""
        wanted = []
        for photo, scene in zip(photos, scenes, strict=True):
            for garment in scene.garments:
                garment.landmarks = []
                if landmarks_of(garment.category):
                    wanted.append((photo, garment))
        located = self.locate([(photo, loosened(garment.box)) for photo, garment in wanted])
        for (photo, garment), (points, scores) in zip(wanted, located, strict=True):
            inside = points.clip(0, (photo.width, photo.height)).round(1)
            garment.landmarks = [
                Landmark(name=LANDMARKS[at], x=inside[at, 0], y=inside[at, 1], score=round(scores[at], 3))
                for at in landmarks_of(garment.category)
            ]
