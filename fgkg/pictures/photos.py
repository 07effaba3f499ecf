"""Finds a stored image's pixels again, and cuts a garment out of them."""

import io
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from PIL import Image

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Box
from fgkg.readers.photos import MIN_SHOWN_SIDE, load_photo

_MARGIN = 0.06


def find_photo(image_id: str | None, paths: Iterable[AnyPath | None]) -> Photo | None:
    """The photo at the first path that still holds that very image. Without an id, any photo will do."""
    for path in filter(None, paths):
        with suppress(InputError):
            photo = load_photo(path, MIN_SHOWN_SIDE)
            if image_id in (None, photo.id):
                return photo
    return None


def require_photo(image_id: str, paths: Sequence[AnyPath]) -> Photo:
    """As `find_photo`, but with an error that names the first path."""
    if photo := find_photo(image_id, paths):
        return photo
    raise InputError(f"{paths[0]}: the photo has moved or changed; ingest it again")


def cropped(photo: Photo, box: Box | None) -> Image.Image:
    """The box with a small margin, or without one the whole picture."""
    return photo.picture if box is None else photo.picture.crop(crop_window(photo, box))


def crop_window(photo: Photo, box: Box) -> tuple[int, int, int, int]:
    """The box with a small margin, in the pixels of `photo.picture`, which may be smaller than the photo."""
    size = photo.picture.size
    corners = np.reshape(box, (2, 2)) * size[0] / photo.width
    margin = 1 + _MARGIN * np.ptp(corners, axis=0).max()
    left, top = (corners[0] - margin).clip(0, np.subtract(size, 1)).astype(int).tolist()
    right, bottom = (corners[1] + margin).clip((left + 1, top + 1), size).astype(int).tolist()
    return left, top, right, bottom


def encoded(picture: Image.Image, image_format: str = "PNG") -> bytes:
    """The picture as a file's bytes, without the photo's metadata, such as where it was taken."""
    file = io.BytesIO()
    picture.save(file, image_format, quality=86)
    return file.getvalue()
