"""Normalised landmark error, given the true box or the detector's."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fgkg.datasets.deepfashion import read_landmarks
from fgkg.domain.arguments import AnyPath, Report
from fgkg.domain.geometry import box_ious
from fgkg.domain.landmarks import (
    LANDMARKS,
    TERMS,
    LabelledGarment,
    Points,
    landmarks_of,
    loosened,
    normalised_distances,
    normalised_error,
)
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Box
from fgkg.readers.photos import load_photo
from fgkg.vision.landmarks.model import LandmarkReader
from fgkg.vision.reader import SceneReader

BATCH = 32


@dataclass(frozen=True)
class LandmarkError:
    points: str
    """`all`, `visible`, `occluded`, or one landmark's name."""
    count: int
    error: float
    median_position: float
    """The baseline: the error of the landmark's median position in the training boxes."""


def detected_views(
    garments: Sequence[LabelledGarment], photos: Sequence[Photo], vision: SceneReader
) -> list[Box]:
    """Around the predicted garment that overlaps each one most; or the whole photo, if none was found."""
    views = []
    for garment, scene in zip(garments, vision.read(photos), strict=True):
        boxes = [one.box for one in scene.garments if landmarks_of(one.category)]
        best = max(boxes, key=lambda box: box_ious(box, garment.box).item(), default=None)
        views.append(loosened(best) if best else (0, 0, scene.width, scene.height))
    return views


def measure_landmarks(
    reader: LandmarkReader,
    garments: Sequence[LabelledGarment],
    training: Sequence[LabelledGarment],
    report: Report,
    vision: SceneReader | None = None,
) -> list[LandmarkError]:
    """From the true boxes or, with `vision`, from those that it detects."""
    predicted: list[Points] = []
    for start in range(0, len(garments), BATCH):
        batch = garments[start : start + BATCH]
        photos = [load_photo(one.path) for one in batch]
        views = detected_views(batch, photos, vision) if vision else [one.view for one in batch]
        predicted += [points for points, _ in reader.locate(list(zip(photos, views, strict=True)))]
        report("measuring", len(predicted), len(garments))
    distances = normalised_distances(np.array(predicted), garments)
    # The centre joins the training points, so that a landmark with no label there has a median too.
    usual = np.nanmedian([np.full((8, 2), 0.5), *(one.points_in_box for one in training)], axis=0)
    baseline = np.linalg.norm([one.points_in_box - usual for one in garments], axis=-1)

    labelled, occluded = ~np.isnan(distances), np.array([one.occluded for one in garments])
    groups = {"all": labelled}
    if occluded.any():
        groups |= {"visible": labelled & ~occluded, "occluded": labelled & occluded}
    groups |= {name: labelled & (np.array(LANDMARKS) == name) for name in LANDMARKS}
    return [
        LandmarkError(
            name,
            int(chosen.sum()),
            normalised_error(np.where(chosen, distances, np.nan)),
            normalised_error(np.where(chosen, baseline, np.nan)),
        )
        for name, chosen in groups.items()
        if chosen.any()
    ]


def evaluate_landmarks(
    folder: Path,
    weights: AnyPath | None,
    limit: int | None,
    detected: bool,
    vision: SceneReader,
    report: Report,
) -> list[LandmarkError]:
    test, training = read_landmarks(folder, "test"), read_landmarks(folder, "train")
    if weights is None:
        logging.getLogger(__name__).info(TERMS)
    reader = LandmarkReader(vision.options, None if weights is None else Path(weights))
    return measure_landmarks(reader, test[:limit], training, report, vision if detected else None)
