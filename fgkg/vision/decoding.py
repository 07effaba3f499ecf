"""Turns the detector's raw rows into one candidate per thing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.geometry import box_coverage, box_ious
from fgkg.vision.detections import Floats

LEAST_RAW_SCORE = 0.04
SAME_THING = 0.5
"""The IoU above which two boxes of one class are one thing."""
SAME_OUTLINE = 0.8
"""The IoU above which two garment boxes are one thing, whatever their classes."""


@dataclass(frozen=True)
class Candidates:
    boxes: Floats
    features: Floats
    scores: Floats
    """[n, classes]"""
    evidence: Floats
    """[n, 5]: what calibration weighs to say whether the best class is right."""


def merge_rows(rows: Floats, classes: int, alike: NDArray[np.bool_] | None = None) -> Candidates:
    """Non-maximum suppression in which the suppressed rows vote on the survivor's box and class.

    `alike` marks the pairs of classes that are mistaken for each other rather than worn together.
    """
    rows = rows[rows[:, -classes:].max(1) > LEAST_RAW_SCORE]
    boxes, scores = rows[:, :4], rows[:, -classes:]
    best, names = scores.max(1), scores.argmax(1)
    ious = box_ious(boxes, boxes)
    related = names[:, None] == names
    duplicates = related & (ious > SAME_THING)
    if alike is not None:
        duplicates |= (ious > SAME_OUTLINE) | (alike[names[:, None], names] & (ious > 0.6))
    free = np.ones(len(rows), bool)
    merged: list[Floats] = []
    evidence: list[list[float]] = []
    kept: list[int] = []
    for index in range(len(rows)):
        if not free[index]:
            continue
        voters = free & duplicates[index] & (ious[index] > 0.6)
        weights = (best[voters] * ious[index, voters]) ** 2
        row = weights @ rows[voters] / weights.sum()
        row[-classes:] *= best[index] / row[-classes:].max()
        rivals = [other for other in kept if related[index, other]]
        nested = max(
            box_coverage(boxes[index], boxes[rivals]).max(initial=0),
            box_coverage(boxes[rivals], boxes[index]).max(initial=0),
        )
        share = best[index] / row[-classes:].sum()
        support = np.log(np.sort(best[voters])[-5:].sum() / best[index])
        evidence.append(
            [np.log(best[index] / (1.001 - best[index])), share, support, nested, min(len(rivals), 3)]
        )
        merged.append(row)
        kept.append(index)
        free &= ~duplicates[index]
    table = np.array(merged, np.float32).reshape(-1, rows.shape[1])
    return Candidates(
        table[:, :4], table[:, 4:-classes], table[:, -classes:], np.array(evidence, np.float32).reshape(-1, 5)
    )
