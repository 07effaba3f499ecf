"""Stored photos and masks, in forms that a browser can show."""

import math
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image

from fgkg.domain.geometry import decode_mask
from fgkg.domain.scene import Box, SceneGraph
from fgkg.pictures.photos import cropped, encoded, require_photo

Ring = list[list[float]]
"""A closed polygon's corners, each as x and y."""
_MAX_CACHED_SIDE = 640
_MAX_OUTLINE_SIDE = 1200


def jpeg_of(image_id: str, paths: tuple[str, ...], size: int, box: Box | None) -> bytes:
    """The photo, or the box in it, with a longest side of at most `size`."""
    return (_cached_jpeg if size <= _MAX_CACHED_SIDE else _jpeg)(image_id, paths, size, box)


def _jpeg(image_id: str, paths: tuple[str, ...], size: int, box: Box | None) -> bytes:
    picture = cropped(require_photo(image_id, paths), box)
    picture.thumbnail((size, size), Image.Resampling.LANCZOS)
    return encoded(picture, "JPEG")


_cached_jpeg = lru_cache(maxsize=2048)(_jpeg)


def outlines(scene: SceneGraph) -> dict[str, list[Ring]]:
    """Each mask's polygons, by the id of its garment or part."""
    return {one.id: _outline(one.mask, scene.width, scene.height) for one in scene.regions() if one.mask}


def _outline(counts: str, width: int, height: int) -> list[Ring]:
    step = math.ceil(max(width, height) / _MAX_OUTLINE_SIDE)
    mask = np.ascontiguousarray(decode_mask(counts, width, height)[::step, ::step], np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = (cv2.approxPolyDP(contour, 0.8, closed=True)[:, 0] for contour in contours)
    return [(ring * step + 0.5).tolist() for ring in rings if len(ring) > 2]
