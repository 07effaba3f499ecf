"""Chooses and outlines a catalogue's product shots, to train the detector and the tagger on."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from fgkg.domain.catalogue import Product
from fgkg.domain.ontology import slot_of
from fgkg.vision.masks import Mask, components
from fgkg.vision.runtime.runner import Pixels

HELD_OUT_EVERY = 8
"""One in so many training photos is kept for calibration, by its position in its source."""


def varied_products(products: Sequence[Product], limit: int) -> list[tuple[int, Product]]:
    """Up to `limit` with a photo, and their positions: in turn from each category, colour and pattern."""
    seen: Counter[object] = Counter()
    ranked = []
    for position in np.random.default_rng(0).permutation(len(products)).tolist():
        product = products[position]
        if product.category and product.images and Path(product.images[0]).is_file():
            plain = "plain" in product.attributes
            kinds = [product.category, *product.attributes, *([product.color_name] if plain else [])]
            seen.update(kinds)
            ranked.append((min(seen[kind] for kind in kinds), position))
    return [(position, products[position]) for _, position in sorted(ranked)[:limit]]


def product_outline(photo: Pixels, category: str) -> tuple[Mask, bool] | None:
    """The mask of a lone item on a plain backdrop, and whether it is exact. None for any other photo."""
    pixels = cv2.GaussianBlur(photo, (3, 3), 0).astype(np.float32)
    edge = max(2, pixels.shape[1] // 60)
    left, right = (
        cv2.blur(side.mean(1, keepdims=True), (1, 15)) for side in (pixels[:, :edge], pixels[:, -edge:])
    )
    across = np.linspace(0, 1, pixels.shape[1], dtype=np.float32)[None, :, None]
    difference = np.abs(pixels - (left + (right - left) * across)).max(2)
    frame = np.concatenate([difference[:edge].ravel(), difference[-edge:].ravel()])
    if min(left.min(), right.min()) < 175 or np.percentile(frame, 90) > 14:
        return None
    outline = cv2.Canny(pixels.astype(np.uint8), 14, 36) > 0
    closed = ndimage.binary_closing(outline | (difference > 25), iterations=2)
    parts = components(ndimage.binary_fill_holes(closed), gap=12)
    if not parts:
        return None
    mask = parts[0]
    contrast = float(np.median(difference[mask]))
    # A pale item cannot be told from its shadow well enough for a mask, but its box is still right.
    exact = contrast > 45
    if exact:
        mask = mask & (difference > 0.35 * contrast)
        if slot_of(category) not in ("bag", "shoes", "accessory"):
            mask = ndimage.binary_fill_holes(ndimage.binary_closing(mask, iterations=2))
    return (mask, exact) if mask.sum() >= 60 else None
