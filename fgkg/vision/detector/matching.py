"""Compares boxes, and matches predicted ones to true ones."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fgkg.domain.geometry import box_coverage, box_ious

MIN_IOU = 0.5


def box_nesting(first_xyxy: ArrayLike, second_xyxy: ArrayLike) -> NDArray[np.float64]:
    """[first, second]: the share of the smaller box of each pair that lies inside the larger."""
    return np.maximum(box_coverage(first_xyxy, second_xyxy), box_coverage(second_xyxy, first_xyxy).T)


def agreeing_ious(
    boxes: ArrayLike, labels: Sequence[Hashable], true_boxes: ArrayLike, true_labels: Sequence[Hashable]
) -> NDArray[np.float64]:
    """[predicted, true]: the IoU where the labels agree and it is at least 0.5, else 0."""
    ious = box_ious(boxes, true_boxes)
    same = np.array([[label == other for other in true_labels] for label in labels], bool).reshape(ious.shape)
    return np.where(same & (ious >= MIN_IOU), ious, 0)


def match_greedily(fits: NDArray[np.float64]) -> NDArray[np.int_]:
    """Each row in turn takes the free column that it fits best, or -1."""
    fits = fits.copy()
    matches = np.full(len(fits), -1)
    for index, row in enumerate(fits):
        if row.any():
            matches[index] = row.argmax()
            fits[:, matches[index]] = 0
    return matches


def match_boxes(
    boxes: ArrayLike, labels: Sequence[Hashable], true_boxes: ArrayLike, true_labels: Sequence[Hashable]
) -> NDArray[np.int_]:
    """One to one, for predictions that come best first: the index of each one's true box, or -1."""
    return match_greedily(agreeing_ious(boxes, labels, true_boxes, true_labels))
