"""Normalised landmark error, given the true box."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fgkg.datasets.deepfashion import read_landmarks
from fgkg.domain.arguments import AnyPath, Report
from fgkg.domain.landmarks import (
    LANDMARKS,
    TERMS,
    LabelledGarment,
    Points,
    normalised_distances,
    normalised_error,
)
from fgkg.readers.photos import load_photo
from fgkg.vision.landmarks.model import LandmarkReader
from fgkg.vision.options import VisionOptions

BATCH = 32


@dataclass(frozen=True)
class LandmarkError:
    points: str
    """`all`, `visible`, `occluded`, or one landmark's name."""
    count: int
    error: float
    median_position: float
    """The baseline: the error of the landmark's median position in the training boxes."""


def measure_landmarks(
    reader: LandmarkReader,
    garments: Sequence[LabelledGarment],
    training: Sequence[LabelledGarment],
    report: Report,
) -> list[LandmarkError]:
    predicted: list[Points] = []
    for start in range(0, len(garments), BATCH):
        boxes = [(load_photo(one.path), one.view) for one in garments[start : start + BATCH]]
        predicted += [points for points, _ in reader.locate(boxes)]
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
    folder: Path, weights: AnyPath | None, limit: int | None, options: VisionOptions, report: Report
) -> list[LandmarkError]:
    test, training = read_landmarks(folder, "test"), read_landmarks(folder, "train")
    if weights is None:
        logging.getLogger(__name__).info(TERMS)
    reader = LandmarkReader(options, None if weights is None else Path(weights))
    return measure_landmarks(reader, test[:limit], training, report)
