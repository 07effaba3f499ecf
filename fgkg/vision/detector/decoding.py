"""Turns the detector's raw rows into one candidate per object."""

from dataclasses import dataclass

import numpy as np

from fgkg.domain.geometry import box_ious
from fgkg.vision.detector.detections import Floats
from fgkg.vision.detector.matching import box_nesting

MIN_RAW_SCORE = 0.004
DUPLICATE_IOU = 0.5
"""The IoU above which two boxes of one class are one object."""
VOTING_IOU = 0.6
"""The IoU above which boxes vote together."""


@dataclass(frozen=True)
class Candidates:
    boxes: Floats
    features: Floats
    scores: Floats
    """[n, classes]"""
    evidence: Floats
    """[n, any]: the features from which score calibration predicts whether the best class is right."""


def margins(best: Floats, scores: Floats) -> list[Floats]:
    """The best class's logit, and its share of all the classes' scores."""
    return [np.log(best / (1.001 - best)), best / scores.sum(1)]


def merge_rows(rows: Floats, classes: int) -> Candidates:
    """Non-maximum suppression in which the suppressed rows vote on the survivor's box and scores."""
    best = rows[:, -classes:].max(1)
    rows = rows[np.argsort(-best, kind="stable")[: np.count_nonzero(best > MIN_RAW_SCORE)]]
    boxes, scores = rows[:, :4], rows[:, -classes:]
    best, names = scores.max(1), scores.argmax(1)
    ious = box_ious(boxes, boxes)
    same_class = names[:, None] == names
    duplicates = same_class & (ious > DUPLICATE_IOU)
    free, voters = np.ones(len(rows), bool), np.zeros_like(duplicates)
    for index in range(len(rows)):
        if free[index]:
            voters[index] = free & duplicates[index] & (ious[index] > VOTING_IOU)
            free &= ~duplicates[index]
    kept = np.flatnonzero(voters.diagonal())
    weights = (voters * best * ious)[kept] ** 2
    table = (weights @ rows / weights.sum(1, keepdims=True)).astype(np.float32)
    surest, voted = best[kept], table[:, -classes:]
    voted *= surest[:, None] / voted.max(1, keepdims=True)
    surer_of_class = np.tril(same_class[np.ix_(kept, kept)], -1)
    evidence = [
        *margins(surest, voted),
        np.log(voters[kept] @ best / surest),
        (box_nesting(boxes[kept], boxes[kept]) * surer_of_class).max(1, initial=0),
        surer_of_class.sum(1).clip(max=3),
    ]
    return Candidates(table[:, :4], table[:, 4:-classes], voted, np.stack(evidence, 1).astype(np.float32))
