"""Boxes and masks from the ways that tools write them. Checked here, as pycocotools trusts its input."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from fgkg.domain.geometry import decode_mask, encode_mask
from fgkg.domain.scene import Box

Polygon = NDArray[np.float64]
"""[points, 2]: x and y."""


def polygons_in(segmentation: list[Any]) -> list[Polygon]:
    """From a list of polygons or a single one, with its points flat or in pairs."""
    try:
        pieces = [np.asarray(piece, np.float64) for piece in segmentation]
        if all(piece.shape in ((), (2,)) for piece in pieces):
            pieces = [np.array(pieces)]
        polygons = [piece.reshape(-1, 2) for piece in pieces]
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError("a polygon should be [x1, y1, x2, y2, ...]") from error
    if not all(np.isfinite(polygon).all() for polygon in polygons):
        raise ValueError("a polygon should hold only numbers")
    return [polygon for polygon in polygons if len(polygon) >= 3]


def polygon_mask(polygons: Sequence[Polygon], width: int, height: int) -> str | None:
    """The compressed RLE of the polygons together. None if they cover no pixel."""
    if any(abs(polygon).max() > 10 * max(width, height) for polygon in polygons):
        raise ValueError("a polygon should be in pixels of its image")
    flat = [polygon.ravel().tolist() for polygon in polygons]
    return _counts(coco_mask.merge(coco_mask.frPyObjects(flat, height, width))) if flat else None


def rle_mask(rle: dict[str, Any], width: int, height: int) -> str | None:
    """The compressed form of either kind of RLE. None if it covers no pixel."""
    if rle.get("size") != [height, width]:
        raise ValueError(f"an RLE should have the size [{height}, {width}]")
    counts = rle.get("counts")
    runs = decode_counts(counts) if isinstance(counts, str) else counts
    if not isinstance(runs, list) or not all(type(run) in (int, float) and run % 1 == 0 for run in runs):
        raise ValueError("an RLE's counts should be whole numbers")
    if sum(runs) != width * height or min(runs) < 0:
        raise ValueError(f"an RLE's counts should add up to {width} x {height} pixels")
    return _counts(coco_mask.frPyObjects({"counts": runs, "size": [height, width]}, height, width))


def _counts(rle: Any) -> str | None:
    return str(rle["counts"], "ascii") if coco_mask.area(rle) else None


def decode_counts(counts: str) -> list[int]:
    """COCO's packing: five bits a character, and from the fourth run on, the change from two runs back."""
    runs: list[int] = []
    value = shift = 0
    for character in counts:
        bits = ord(character) - 48
        value |= (bits & 0x1F) << shift
        shift += 5
        if shift > 60:
            raise ValueError("an RLE's counts are damaged")
        if not bits & 0x20:
            value -= (bits & 0x10) << (shift - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def mask_box(mask: str, width: int, height: int) -> Box:
    return corners(coco_mask.toBbox({"counts": mask, "size": [height, width]}).tolist())


def corners(xywh: Sequence[float], degrees: float = 0) -> Box:
    """A box that may have been drawn backwards. If it is rotated about its centre, the box around it."""
    x, y, width, height = xywh
    cosine, sine = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    wider = (abs(width) * cosine + abs(height) * sine - abs(width)) / 2
    taller = (abs(width) * sine + abs(height) * cosine - abs(height)) / 2
    (x1, x2), (y1, y2) = sorted((x, x + width)), sorted((y, y + height))
    return x1 - wider, y1 - taller, x2 + wider, y2 + taller


def clipped(box: Box, width: int, height: int) -> Box:
    x1, y1, x2, y2 = max(box[0], 0.0), max(box[1], 0.0), min(box[2], float(width)), min(box[3], float(height))
    if not (x2 > x1 and y2 > y1 and max(x2 - x1, y2 - y1) >= 1):
        raise ValueError("the box is outside the photo, or smaller than a pixel")
    return x1, y1, x2, y2


def upright(box: Box, mask: str | None, width: int, height: int, orientation: int) -> tuple[Box, str | None]:
    """Turns a shape on a sideways photo as stored, of this size, by its EXIF orientation (5 to 8)."""
    y1, x1, y2, x2 = box
    flip_x, flip_y = orientation in (6, 7), orientation in (7, 8)
    if flip_x:
        x1, x2 = height - x2, height - x1
    if flip_y:
        y1, y2 = width - y2, width - y1
    if mask:
        mask = encode_mask(decode_mask(mask, width, height).T[:: -1 if flip_y else 1, :: -1 if flip_x else 1])
    return (x1, y1, x2, y2), mask
