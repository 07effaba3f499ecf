"""Single masks as arrays: their boxes, their pieces, and their run lengths at a photo's full size."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as coco_mask

Mask = NDArray[np.bool_]
MIN_WORKING_SIDE = 768
"""Four times the resolution of the detector's mask logits, on a person who fills the photo."""


def working_size(picture_wh: tuple[int, int]) -> tuple[int, int]:
    """The size at which masks are painted. A large picture's is smaller by a whole factor."""
    factor = max(1, max(picture_wh) // MIN_WORKING_SIDE)
    return -(-picture_wh[0] // factor), -(-picture_wh[1] // factor)


def components(mask: Mask, gap: int) -> list[Mask]:
    """The sizeable groups of pixels within `gap` of each other, largest first; as one from a gap of 10."""
    count, labels = cv2.connectedComponents(cv2.dilate(mask.view(np.uint8), np.ones((gap, gap), np.uint8)))
    groups = sorted((mask & (labels == label) for label in range(1, count)), key=np.sum, reverse=True)
    groups = [group for group in groups if group.sum() > max(30, 0.08 * mask.sum())]
    return groups if gap < 10 or not groups else [np.any(groups, axis=0)]


def mask_box(mask: Mask) -> tuple[int, int, int, int]:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return x, y, x + width, y + height


def resized(mask: Mask, size_wh: tuple[int, int]) -> Mask:
    if mask.shape == size_wh[::-1]:
        return mask
    return np.asarray(Image.fromarray(mask).resize(size_wh, Image.Resampling.NEAREST)) > 0


def encode_at_size(mask: Mask, size_wh: tuple[int, int]) -> str:
    """COCO's run lengths for the mask enlarged to `size_wh`, found without making that bitmap."""
    width, height = size_wh
    left, top, right, bottom = mask_box(mask)
    columns, rows = np.nonzero(np.diff(mask[top:bottom, left:right].T, prepend=False, append=False))
    # The first pixel of the photo that each row and column of the mask covers.
    first_row, first_column = (
        (2 * np.arange(small + 1) * large + small - 1) // (2 * small)
        for small, large in zip(mask.shape, (height, width), strict=True)
    )
    start, stop = first_column[left + columns], first_column[left + columns + 1]
    edges = [np.empty(0, int)]
    for offset in range((stop - start).max(initial=0)):
        edges.append(((start + offset) * height + first_row[top + rows])[start + offset < stop])
    # A run that ends where the next begins, as from one column's foot to the next one's head, goes on.
    places, counts = np.unique(np.concatenate(edges), return_counts=True)
    runs = np.diff(places[(counts % 2 == 1) & (places < width * height)], prepend=0, append=width * height)
    encoded: bytes = coco_mask.frPyObjects({"counts": runs.tolist(), "size": [height, width]}, height, width)[
        "counts"
    ]
    return encoded.decode("ascii")
