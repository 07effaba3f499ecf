"""Who wears what, and how one person's garments lie: ABOVE and OVER."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fgkg.domain.geometry import as_boxes, box_coverage
from fgkg.domain.ontology import slot_of
from fgkg.domain.scene import Garment, Relation
from fgkg.vision.detector.matching import box_nesting

NOBODY = -1
TORSO_LAYERS = {
    "shirt": 0, "top": 0, "dress": 0, "jumpsuit": 0, "tie": 1, "sweater": 2, "vest": 3, "cardigan": 4,
    "jacket": 5, "coat": 6, "cape": 7,
}  # fmt: skip
OVER_TIGHTS = ("dress", "skirt", "shorts")
STANDS_ABOVE = {
    "hat": ("top", "outerwear", "full body"),
    "top": ("bottom",),
    "outerwear": ("bottom",),
    "full body": ("bottom", "shoes"),
    "bottom": ("shoes",),
}


def wearer_numbers(garments_xyxy: ArrayLike, wearers_xyxy: ArrayLike) -> NDArray[np.int_]:
    """Each garment's wearer, counted from the left, or `NOBODY` if it is far from everyone."""
    boxes, wearers = as_boxes(garments_xyxy), as_boxes(wearers_xyxy)
    if not len(boxes) or not len(wearers):
        return np.full(len(boxes), NOBODY)
    wearers = wearers[np.argsort(wearers[:, 0] + wearers[:, 2])]
    sides = np.tile(wearers[:, 2:] - wearers[:, :2], 2)
    near = box_coverage(boxes, wearers + sides * [-0.2, -0.25, 0.2, 0.25])
    centres, wearer_centres = ((one[:, 0] + one[:, 2]) / 2 for one in (boxes, wearers))
    offset = np.abs(centres[:, None] - wearer_centres) / (sides[:, 0] + 1e-3)
    return np.where(near.max(1) > 0.3, (near + box_coverage(boxes, wearers) - offset).argmax(1), NOBODY)


def relate(outfit: Sequence[Garment]) -> list[Relation]:
    return [
        Relation(subject=a.id, predicate=predicate, object=b.id, score=round(a.score * b.score, 3))
        for a, b in permutations(outfit, 2)
        for predicate, holds in (("over", _is_over), ("above", _is_above))
        if holds(a, b)
    ]


def _is_over(first: Garment, second: Garment) -> bool:
    if second.category == "tights":
        return first.category in OVER_TIGHTS
    layers = [TORSO_LAYERS.get(garment.category) for garment in (first, second)]
    if layers[0] is None or layers[1] is None or layers[0] <= layers[1]:
        return False
    return bool(box_nesting(first.box, second.box).item() > 0.15)


def _is_above(first: Garment, second: Garment) -> bool:
    lower_slots = STANDS_ABOVE.get("hat" if first.category == "hat" else slot_of(first.category), ())
    return slot_of(second.category) in lower_slots and first.box[1] < second.box[1]
