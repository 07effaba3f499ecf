"""Boxes and masks, on pycocotools rather than torchvision, so that search and writes need no torch."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask as coco_mask


def as_boxes(boxes_xyxy: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(boxes_xyxy, np.float64).reshape(-1, 4)


def box_areas(boxes_xyxy: ArrayLike) -> NDArray[np.float64]:
    boxes = as_boxes(boxes_xyxy)
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def box_ious(first_xyxy: ArrayLike, second_xyxy: ArrayLike, crowd: bool = False) -> NDArray[np.float64]:
    """Intersection over union of every pair: [first, second]. With `crowd`, over the first box alone."""
    first, second = (
        np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        for boxes in map(as_boxes, (first_xyxy, second_xyxy))
    )
    return np.reshape(coco_mask.iou(first, second, [crowd] * len(second)), (len(first), len(second)))


def box_coverage(inner_xyxy: ArrayLike, outer_xyxy: ArrayLike) -> NDArray[np.float64]:
    """The share of each inner box that each outer box covers: [inner, outer]."""
    return box_ious(inner_xyxy, outer_xyxy, crowd=True)


def encode_mask(mask: NDArray[np.bool_]) -> str:
    counts: bytes = coco_mask.encode(np.asfortranarray(mask).view(np.uint8))["counts"]
    return counts.decode("ascii")


def decode_mask(counts: str, width: int, height: int) -> NDArray[np.bool_]:
    mask: NDArray[np.uint8] = coco_mask.decode({"counts": counts, "size": [height, width]})
    return mask.view(np.bool_)
