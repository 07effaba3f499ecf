"""The eight fashion landmarks, which garments have which, and how far a prediction is from the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.ontology import slot_of

LANDMARKS = (
    "left collar", "right collar", "left sleeve", "right sleeve",
    "left waistline", "right waistline", "left hem", "right hem",
)  # fmt: skip
"""Left and right are as seen from the front, so they change places in a photo taken from behind."""

MIRRORED = [1, 0, 3, 2, 5, 4, 7, 6]
"""The order of the landmarks in a mirror."""

ClothesType = Literal["top", "bottom", "full body"]
LANDMARKS_OF: dict[ClothesType, list[int]] = {
    "top": [0, 1, 2, 3, 6, 7],
    "bottom": [4, 5, 6, 7],
    "full body": [0, 1, 2, 3, 4, 5, 6, 7],
}

TERMS = "The landmark model was trained on DeepFashion, which is for non-commercial research only."

Points = NDArray[np.float64]


def landmarks_of(category: str) -> list[int]:
    """Indices into `LANDMARKS`. Shoes, bags and accessories have none."""
    slot = slot_of(category)
    if slot == "outerwear":
        return LANDMARKS_OF["top"]
    return next((indices for kind, indices in LANDMARKS_OF.items() if kind == slot), [])


@dataclass(frozen=True)
class LabelledGarment:
    """One garment of a landmark data set."""

    path: Path
    box: tuple[float, float, float, float]
    points: Points
    """[8, 2] in pixels; NaN where there is no label."""
    occluded: NDArray[np.bool_]
    """[8]: labelled, but behind something."""
    tight: bool = False
    """Whether the box touches the garment, as DeepFashion2's do and DeepFashion's do not."""

    @property
    def view(self) -> tuple[float, float, float, float]:
        return loosened(self.box) if self.tight else self.box

    @property
    def points_in_box(self) -> Points:
        """With the box running from 0 to 1 on both axes."""
        return in_box(self.points, self.box)


def loosened(box_xyxy: Sequence[float]) -> tuple[float, float, float, float]:
    """A tight box, with the margin that DeepFashion's boxes leave around a garment."""
    x1, y1, x2, y2 = box_xyxy
    across, down = 0.11 * (x2 - x1), 0.07 * (y2 - y1)
    return x1 - across, y1 - down, x2 + across, y2 + down


def in_box(points: Points, box_xyxy: Sequence[float]) -> Points:
    corner, far_corner = np.reshape(box_xyxy, (2, 2))
    relative: Points = (points - corner) / (far_corner - corner)
    return relative


def normalised_distances(predicted: Points, garments: Sequence[LabelledGarment]) -> Points:
    """From pixels [garments, 8, 2] to distances in box units [garments, 8]; NaN without a label."""
    gaps = [
        in_box(points, one.box) - one.points_in_box for points, one in zip(predicted, garments, strict=True)
    ]
    distances: Points = np.linalg.norm(gaps, axis=-1)
    return distances


def error_by_landmark(distances: Points) -> dict[str, float]:
    labelled = zip(LANDMARKS, (column[~np.isnan(column)] for column in distances.T), strict=True)
    return {name: float(column.mean()) for name, column in labelled if len(column)}


def normalised_error(distances: Points) -> float:
    """Averaged per landmark and then over landmarks, so that rare ones count in full."""
    return float(np.mean(list(error_by_landmark(distances).values())))
