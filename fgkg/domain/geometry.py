"""Boxes and masks."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask as coco_mask


def as_boxes(boxes_xyxy: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(boxes_xyxy, np.float64).reshape(-1, 4)


def box_areas(boxes_xyxy: ArrayLike) -> NDArray[np.float64]:
    boxes = as_boxes(boxes_xyxy)
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def box_intersections(first_xyxy: ArrayLike, second_xyxy: ArrayLike) -> NDArray[np.float64]:
    first, second = as_boxes(first_xyxy)[:, None], as_boxes(second_xyxy)[None]
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    areas: NDArray[np.float64] = sides.clip(min=0).prod(-1)
    return areas


def box_ious(first_xyxy: ArrayLike, second_xyxy: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union of every pair: [first, second]."""
    shared = box_intersections(first_xyxy, second_xyxy)
    unions = box_areas(first_xyxy)[:, None] + box_areas(second_xyxy)[None] - shared
    return np.asarray(shared / unions.clip(min=1e-9))


def box_coverage(inner_xyxy: ArrayLike, outer_xyxy: ArrayLike) -> NDArray[np.float64]:
    """The share of each inner box that each outer box covers: [inner, outer]."""
    areas = box_areas(inner_xyxy)[:, None].clip(min=1e-9)
    return np.asarray(box_intersections(inner_xyxy, outer_xyxy) / areas)


def encode_mask(mask: NDArray[np.bool_]) -> str:
    counts: bytes = coco_mask.encode(np.asfortranarray(mask).view(np.uint8))["counts"]
    return counts.decode("ascii")


def decode_mask(counts: str, width: int, height: int) -> NDArray[np.bool_]:
    mask: NDArray[np.uint8] = coco_mask.decode({"counts": counts, "size": [height, width]})
    return mask.view(np.bool_)
