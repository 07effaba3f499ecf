"""Compares boxes, and matches predicted ones to true ones."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fgkg.domain.geometry import box_coverage, box_ious
from fgkg.domain.scene import Box

MIN_IOU = 0.5
Labelled = tuple[Hashable, Box]


def box_nesting(first_xyxy: ArrayLike, second_xyxy: ArrayLike) -> NDArray[np.float64]:
    """[first, second]: the share of the smaller box of each pair that lies inside the larger."""
    return np.maximum(box_coverage(first_xyxy, second_xyxy), box_coverage(second_xyxy, first_xyxy).T)


def agreeing_ious(found: Sequence[Labelled], true: Sequence[Labelled]) -> NDArray[np.float64]:
    """[found, true]: the IoU where the labels agree and it is at least 0.5, else 0."""
    ious = box_ious([box for _, box in found], [box for _, box in true])
    same = np.array([[label == other for other, _ in true] for label, _ in found], bool).reshape(ious.shape)
    return np.where(same & (ious >= MIN_IOU), ious, 0)


def match_greedily(fits: NDArray[np.float64]) -> list[bool]:
    """Whether each row gets a column, when the rows in turn take the free one that they fit best."""
    fits, hits = fits.copy(), []
    for row in fits:
        hits.append(bool(row.any()))
        if hits[-1]:
            fits[:, row.argmax()] = 0
    return hits
