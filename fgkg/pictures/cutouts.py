"""Garments with a transparent background.

A stored mask is only roughly right at its edge. GrabCut settles a band there by colour, a guided filter
(He, Sun and Tang 2013) softens it along the photo's own edges, and soft pixels take the garment's colour.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fgkg.domain.geometry import decode_mask
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Box
from fgkg.pictures.photos import crop_window

Floats = NDArray[np.floating]
_GRABCUT_SIDE = 400
_INSIDE, _OUTSIDE = 0.05, 0.03
"""How far the true edge may be inside or outside the mask's, as shares of the garment's longer side."""
_MIN_ISLAND = 0.03
"""A speck or a hole under this share of the garment's area is a fault of the mask."""


def cut_out(photo: Photo, box: Box, masks: Sequence[str], size: int) -> Image.Image:
    """What the RLE masks cover, as RGBA with a longest side of at most `size`. Without masks, the box."""
    window = crop_window(photo, box)
    picture = photo.picture.crop(window)
    picture.thumbnail((size, size), Image.Resampling.LANCZOS)
    if not masks:
        return picture.convert("RGBA")
    whole = np.logical_or.reduce([decode_mask(counts, photo.width, photo.height) for counts in masks])
    shown = Image.fromarray(whole).convert("L").resize(photo.picture.size, Image.Resampling.BILINEAR)
    pixels = np.asarray(picture)
    mask = _snapped_to_edges(picture, shown.crop(window))
    alpha = _soft_edges(pixels.astype(np.float32) / 255, mask)
    colors = _without_fringe(pixels.astype(np.float32), alpha)
    return Image.fromarray(np.dstack([colors, 255 * alpha]).round().clip(0, 255).astype(np.uint8))


def _snapped_to_edges(picture: Image.Image, mask: Image.Image) -> Floats:
    """The mask at the picture's size, with the band along its edge decided by GrabCut."""
    small = picture.copy()
    small.thumbnail((_GRABCUT_SIDE, _GRABCUT_SIDE))
    inside = (np.asarray(mask.resize(small.size, Image.Resampling.BILINEAR)) > 127).astype(np.uint8)
    band = _INSIDE * max(small.size)
    depth, distance = (cv2.distanceTransform(side, cv2.DIST_L2, 3) for side in (inside, 1 - inside))
    # The middle of a strap or a heel stays certain, however thin it is.
    thickest_near = cv2.dilate(depth, np.ones((2 * round(band) + 1,) * 2, np.uint8))
    labels = np.where(inside, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    labels[depth > np.minimum(band, 0.5 * thickest_near)] = cv2.GC_FGD
    labels[distance > _OUTSIDE * max(small.size)] = cv2.GC_BGD
    if min(inside.sum(), (1 - inside).sum()) > 20:  # its colour models need samples of both
        cv2.setRNGSeed(0)
        cv2.grabCut(np.asarray(small), labels, None, None, None, 3, cv2.GC_INIT_WITH_MASK)
        inside = np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.uint8)
    inside = _without_specks(inside, _MIN_ISLAND * inside.sum())
    inside = 1 - _without_specks(1 - inside, _MIN_ISLAND**2 * inside.sum())
    smooth = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 1.2)
    return np.asarray(cv2.resize(smooth, picture.size, interpolation=cv2.INTER_CUBIC) > 0.5, np.float32)


def _without_specks(mask: NDArray[np.uint8], min_area: float) -> NDArray[np.uint8]:
    _, components, stats, _ = cv2.connectedComponentsWithStats(mask)
    return np.asarray(mask * (stats[:, cv2.CC_STAT_AREA] >= min_area)[components], np.uint8)


def _soft_edges(colors: Floats, mask: Floats) -> Floats:
    """A guided filter on the grey picture, whose faint tails are then cut so that no halo is left."""
    side = 2 * max(2, round(max(mask.shape) / 200)) + 1

    def mean(values: Floats) -> Floats:
        return np.asarray(cv2.blur(values, (side, side)), np.float32)

    grey = colors.mean(2)
    slope = (mean(grey * mask) - mean(grey) * mean(mask)) / (mean(grey * grey) - mean(grey) ** 2 + 1e-3)
    alpha = mean(slope) * grey + mean(mean(mask) - slope * mean(grey))
    return np.asarray(((alpha - 0.3) / 0.5).clip(0, 1), np.float32)


def _without_fringe(colors: Floats, alpha: Floats) -> Floats:
    """Edge pixels take the colour of the opaque ones near them. Nothing of the background is kept."""
    opaque = (alpha > 0.99).astype(np.float32)
    weight = cv2.GaussianBlur(opaque, (0, 0), 2)[..., None]
    near = cv2.GaussianBlur(colors * opaque[..., None], (0, 0), 2) / weight.clip(1e-6)
    mixed = np.where((opaque[..., None] == 0) & (weight > 1e-3), near, colors)
    return np.asarray(mixed * (alpha[..., None] > 1 / 255), np.float32)
