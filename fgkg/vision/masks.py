"""Garment masks: painted at a working resolution, and stored at the photo's own."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as coco_mask

from fgkg.vision.detector.detections import Detection, Floats

Mask = NDArray[np.bool_]
BOX_MARGIN = 0.04
MIN_WORKING_SIDE = 768
"""Four times the resolution of the detector's mask logits, on a person who fills the photo."""


def working_picture(picture: Image.Image) -> Image.Image:
    """The picture for painting masks and reading colours. A large one is reduced by a whole factor."""
    factor = max(picture.size) // MIN_WORKING_SIDE
    return picture.reduce(factor) if factor > 1 else picture


def paint_masks(garments: Sequence[Detection], window: Floats, size_wh: tuple[int, int]) -> list[Mask]:
    """One mask per garment. A pixel goes to the highest logit, so a top keeps only its visible part."""
    highest = np.zeros(size_wh[::-1], np.float32)
    regions = [_box_logits(garment, window, size_wh) for garment in garments]
    for region, logits in regions:
        np.maximum(highest[region], logits, out=highest[region])
    masks = []
    for region, logits in regions:
        mask = np.zeros(highest.shape, bool)
        mask[region] = logits >= highest[region]
        if not mask[region].any():
            mask[region] = logits >= np.quantile(logits, 0.7)
        masks.append(mask)
    return masks


def _box_logits(
    garment: Detection, window: Floats, size_wh: tuple[int, int]
) -> tuple[tuple[slice, slice], Floats]:
    """The region around the garment's box, and its mask logit for each pixel there."""
    assert garment.mask is not None
    size = np.array(size_wh)
    margin = BOX_MARGIN * (garment.box[2:] - garment.box[:2])
    low = np.floor((garment.box[:2] - margin) * size).clip(0, size - 1).astype(int)
    high = np.ceil((garment.box[2:] + margin) * size).clip(low + 1, size).astype(int)
    scale = garment.mask.shape[::-1] / ((window[2:] - window[:2]) * size)
    to_logits = np.column_stack([np.diag(scale), (low + 0.5 - window[:2] * size) * scale - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    extent = (high - low).tolist()
    logits = cv2.warpAffine(garment.mask, to_logits, extent, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return (slice(low[1], high[1]), slice(low[0], high[0])), logits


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
