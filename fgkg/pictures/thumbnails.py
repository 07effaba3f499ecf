"""Stored photos and masks, in forms that a browser can show."""

import io
import math
from contextlib import suppress
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image

from fgkg.domain.errors import InputError
from fgkg.domain.geometry import decode_mask
from fgkg.domain.scene import Box, SceneGraph
from fgkg.readers.photos import load_photo

Ring = list[tuple[float, float]]
_LARGEST_THUMBNAIL = 640
_OUTLINE_SIDE = 1200
_MARGIN = 0.06


def jpeg_of(image_id: str, paths: tuple[str, ...], size: int, box: Box | None = None) -> bytes | None:
    """From the first path that still holds that very image. Its metadata, such as the place, is left out."""
    for path in paths:
        with suppress(InputError):
            return (_thumbnail if size <= _LARGEST_THUMBNAIL else _encode)(image_id, path, size, box)
    return None


def _encode(image_id: str, path: str, size: int, box: Box | None) -> bytes:
    photo = load_photo(path)
    if photo.id != image_id:
        raise InputError(f"{path} has changed since it was ingested")
    picture = photo.picture
    if box:
        corners = np.reshape(box, (2, 2)) * picture.width / photo.width
        margin = 1 + _MARGIN * np.ptp(corners, axis=0).max()
        left, top = (corners[0] - margin).clip(0, np.subtract(picture.size, 1)).astype(int).tolist()
        right, bottom = (corners[1] + margin).clip((left + 1, top + 1), picture.size).astype(int).tolist()
        picture = picture.crop((left, top, right, bottom))
    picture.thumbnail((size, size), Image.Resampling.LANCZOS)
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=86)
    return file.getvalue()


_thumbnail = lru_cache(maxsize=2048)(_encode)


def outline(counts: str, width: int, height: int) -> list[Ring]:
    step = math.ceil(max(width, height) / _OUTLINE_SIDE)
    mask = np.ascontiguousarray(decode_mask(counts, width, height)[::step, ::step], np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = (cv2.approxPolyDP(contour, 0.8, closed=True)[:, 0] for contour in contours)
    return [[(x, y) for x, y in (ring * step + 0.5).tolist()] for ring in rings if len(ring) > 2]


def outlines(scene: SceneGraph) -> dict[str, list[Ring]]:
    return {one.id: outline(one.mask, scene.width, scene.height) for one in scene.regions() if one.mask}
