"""Masks, people and false alarms, on CCP's street photos."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fgkg.datasets.ccp import CCP_NAMES, Ccp
from fgkg.domain.geometry import decode_mask
from fgkg.domain.ontology import slot_of
from fgkg.domain.photo import Photo
from fgkg.domain.scene import SceneGraph
from fgkg.readers.photos import load_photo
from fgkg.vision.predictions import Figure, Predictor, share

GROUPS = ("top", "outerwear", "dress", "trousers", "skirt", "shoe", "bag")
IGNORED_LABELS = ("suit", "romper", "bodysuit")


def group_of(category: str) -> str | None:
    name = "trousers" if category in ("pants", "shorts") else category
    return next((group for group in (name, slot_of(category)) if group in GROUPS), None)


def street_figures(ccp: Ccp, names: Sequence[str], predictor: Predictor, max_pairs: int) -> list[Figure]:
    scenes = predictor.files([ccp.photo(name) for name in names])
    groups = np.array([group_of(CCP_NAMES[label][0]) if label in CCP_NAMES else None for label in ccp.labels])
    ignored = np.isin(ccp.labels, IGNORED_LABELS)
    overlaps = np.zeros((len(GROUPS), 2, 2))
    for name, scene in zip(names, scenes, strict=True):
        labels = ccp.label_map(name)
        counted = ~ignored[labels]
        overlaps += [_overlaps(scene, group, (groups == group)[labels], counted) for group in GROUPS]
    ious = overlaps[..., 0] / overlaps[..., 1].clip(min=1)
    figures = [
        Figure(measure=f"mask IoU, {group}", value=ours, baseline=boxes, count=len(names))
        for group, (ours, boxes) in zip(("mean", *GROUPS), (ious.mean(0), *ious), strict=True)
    ]
    pairs = list(zip(names[::2], names[1::2], strict=False))[:max_pairs]
    together = predictor.photos((_side_by_side(ccp, pair) for pair in pairs), len(pairs))
    seams = [ccp.label_map(left).shape[1] for left, _ in pairs]
    owned = [hit for scene, seam in zip(together, seams, strict=True) for hit in _with_own_half(scene, seam)]
    empty = predictor.photos((_background(ccp, name) for name in names), len(names))
    return [
        *figures,
        *share("garments with the right person", owned),
        *share("backgrounds given a garment", [bool(scene.garments) for scene in empty]),
    ]


def _overlaps(
    scene: SceneGraph, group: str, truth: NDArray[np.bool_], counted: NDArray[np.bool_]
) -> list[list[int]]:
    """Intersection and union of the masks, and of the baseline: the same garments' filled boxes."""
    masks, boxes = np.zeros((2, *truth.shape), bool)
    for garment in scene.garments:
        if group_of(garment.category) == group:
            masks |= decode_mask(garment.mask or "", scene.width, scene.height)
            x1, y1, x2, y2 = map(round, garment.box)
            boxes[y1:y2, x1:x2] = True
    return [[int((found & truth).sum()), int(((found | truth) & counted).sum())] for found in (masks, boxes)]


def _with_own_half(scene: SceneGraph, seam: int) -> list[bool]:
    """For each garment, whether it is in its half's main outfit, and that is not the other half's too."""
    halves: list[set[str]] = [set(), set()]
    for garment in scene.garments:
        halves[garment.box[0] + garment.box[2] > 2 * seam].add(garment.id)
    outfits = [
        max(map(set, scene.outfits), key=lambda ids: len(ids & half), default=set()) for half in halves
    ]
    apart = outfits[0] != outfits[1]
    return [apart and one in outfit for half, outfit in zip(halves, outfits, strict=True) for one in half]


def _side_by_side(ccp: Ccp, names: tuple[str, str]) -> Photo:
    left, right = (load_photo(ccp.photo(name)).picture for name in names)
    both = Image.new("RGB", (left.width + right.width, min(left.height, right.height)))
    both.paste(left)
    both.paste(right, (left.width, 0))
    return _photo(both, " and ".join(names))


def _background(ccp: Ccp, name: str) -> Photo:
    box = largest_rectangle(ccp.label_map(name) == 0)
    return _photo(load_photo(ccp.photo(name)).picture.crop(box), f"background of {name}")


def largest_rectangle(free: NDArray[np.bool_]) -> tuple[int, int, int, int]:
    """The largest box that is all true, as xyxy."""
    width = free.shape[1]
    columns = np.arange(width)
    heights, lefts, rights = np.zeros(width, int), np.zeros(width, int), np.full(width, width)
    best = (0, (0, 0, 0, 0))
    for bottom, row in enumerate(free, 1):
        heights = (heights + 1) * row
        lefts = np.maximum(lefts, np.maximum.accumulate(np.where(row, 0, columns + 1))) * row
        run_ends = np.minimum.accumulate(np.where(row, width, columns)[::-1])[::-1]
        rights = np.where(row, np.minimum(rights, run_ends), width)
        areas = heights * (rights - lefts)
        at = areas.argmax()
        best = max(
            best, (int(areas[at]), (int(lefts[at]), bottom - int(heights[at]), int(rights[at]), bottom))
        )
    return best[1]


def _photo(picture: Image.Image, name: str) -> Photo:
    return Photo(hashlib.sha256(picture.tobytes()).hexdigest(), name, *picture.size, picture)
