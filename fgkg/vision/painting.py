"""A photo's masks as one tensor, [garments, height, width], on the device that made their logits."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fgkg.domain.ontology import PAIRED
from fgkg.vision.detector.detections import Detection, Floats
from fgkg.vision.pixels import pixel_box

BOX_MARGIN = 0.08
_BACKGROUND = -0.5
"""Its logit. At 0, a seam that two garments both half claim would go to neither."""
_OUTSIDE = -8.0
"""The logit beyond a garment's box."""
_MIN_CELLS = 3
_KEPT_IF_HIDDEN = 0.7
"""A garment that wins fewer than `_MIN_CELLS` keeps those of its box whose logits are above this quantile."""


def paint_masks(garments: Sequence[Detection], window: Floats, size_wh: tuple[int, int]) -> Tensor:
    """A pixel goes to the highest logit, so a top keeps only its visible part."""
    logits = torch.stack([garment.mask for garment in garments if garment.mask is not None])
    inside = _cells_in_boxes(np.stack([garment.box for garment in garments]), window, logits)
    logits = logits.clamp(min=_OUTSIDE + 1).masked_fill(~inside, _OUTSIDE)
    is_seen = (logits >= logits.amax(0).clamp(min=_BACKGROUND)).sum((1, 2)) >= _MIN_CELLS
    cuts = logits.masked_fill(~inside, torch.nan)[:, ::2, ::2].flatten(1).nanquantile(_KEPT_IF_HIDDEN, 1)
    cuts = cuts.masked_fill(is_seen, torch.inf)[:, None, None]
    left, top, right, bottom = pixel_box(window, size_wh)
    logits = functional.interpolate(logits[None], (bottom - top, right - left), mode="bilinear")[0]
    masks = (logits >= logits.amax(0).clamp(min=_BACKGROUND)) | (logits >= cuts - 1e-3)
    return functional.pad(masks, (left, size_wh[0] - right, top, size_wh[1] - bottom))


def _cells_in_boxes(boxes: Floats, window: Floats, logits: Tensor) -> Tensor:
    """Which of the logits, which cover the window, touch each box and its margin. Some always do."""
    cells = np.array(logits.shape[:0:-1])
    margins = BOX_MARGIN * (boxes[:, 2:] - boxes[:, :2])
    scale = cells / (window[2:] - window[:2])
    low = np.floor((boxes[:, :2] - margins - window[:2]) * scale).clip(0, cells - 2)
    high = np.ceil((boxes[:, 2:] + margins - window[:2]) * scale).clip(low + 2, cells)
    places = np.arange(cells.max())
    spans = torch.from_numpy((low[..., None] <= places) & (places < high[..., None])).to(logits.device)
    return spans[:, 1, : cells[1], None] & spans[:, 0, None, : cells[0]]


def with_pairs_joined(masks: Tensor, categories: Sequence[str]) -> Tensor:
    """Of one person's garments. Two shoes or gloves are one product, so each gets the mask of both."""
    joined = masks.clone()
    for category in PAIRED:
        if len(pair := [number for number, name in enumerate(categories) if name == category]) == 2:
            joined[pair[0]] = joined[pair[1]] = masks[pair[0]] | masks[pair[1]]
    return joined


def mask_boxes(masks: Tensor) -> Tensor:
    """[garments, 4], as xyxy in pixels. An empty mask has the whole picture."""
    columns, rows = (masks.view(torch.uint8).amax(axis) for axis in (1, 2))
    starts = [line.argmax(1) for line in (columns, rows)]
    return torch.stack([*starts, *(line.shape[1] - line.flip(1).argmax(1) for line in (columns, rows))], 1)
