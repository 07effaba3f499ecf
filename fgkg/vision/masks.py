"""Garment masks at the picture's resolution."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from fgkg.vision.detector.detections import Detection, Floats

Mask = NDArray[np.bool_]
BOX_MARGIN = 0.04


def paint_masks(garments: Sequence[Detection], window: Floats, size_wh: tuple[int, int]) -> list[Mask]:
    """Each pixel goes to the garment that claims it most surely: a top keeps only what its jacket shows."""
    surest = np.zeros(size_wh[::-1], np.float32)
    claims = [_claim(garment, window, size_wh) for garment in garments]
    for region, logits in claims:
        np.maximum(surest[region], logits, out=surest[region])
    masks = []
    for region, logits in claims:
        mask = np.zeros(surest.shape, bool)
        mask[region] = logits >= surest[region]
        if not mask[region].any():
            mask[region] = logits >= np.quantile(logits, 0.7)
        masks.append(mask)
    return masks


def _claim(
    garment: Detection, window: Floats, size_wh: tuple[int, int]
) -> tuple[tuple[slice, slice], Floats]:
    """The pixels around its box, and its logit for each."""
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
