"""The picture of one garment whose embedding the tagger reads."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageFilter

from fgkg.domain.ontology import slot_of
from fgkg.vision.encoder.model import SIDE
from fgkg.vision.masks import Mask

BACKDROP = (240, 240, 240)
LIGHT_BACKDROP = 170
CONTEXT_OPACITY = 0.3
CROP_SIZE = (240, 320)
SMALL_CROP_SIDE = 160
"""Shoes and accessories have few pixels to begin with, and this halves their cost."""


def crop_side(category: str) -> int:
    """The side of the square at which a worn garment's crop is embedded."""
    return SMALL_CROP_SIDE if slot_of(category) in ("shoes", "accessory") else SIDE


def garment_crop(picture: Image.Image, box_xyxy: ArrayLike, mask: Mask | None) -> Image.Image:
    """The garment framed like a product shot. The rest is only faded, since limbs show its length."""
    box = np.asarray(box_xyxy, float)
    reach = np.max(1.12 * (box[2:] - box[:2]).clip(min=2) / CROP_SIZE) * np.array(CROP_SIZE) / 2
    centre = (box[:2] + box[2:]) / 2
    left, top, right, bottom = np.concatenate([centre - reach, centre + reach]).round().astype(int).tolist()
    inner = (max(left, 0), max(top, 0), min(right, picture.width), min(bottom, picture.height))
    scale = CROP_SIZE[0] / (right - left)
    size = (max(1, round(scale * (inner[2] - inner[0]))), max(1, round(scale * (inner[3] - inner[1]))))
    opacity = None
    if mask is not None:
        # The mask may be at another resolution than the picture.
        corners = np.reshape(inner, (2, 2)) * mask.shape[::-1] / picture.size
        (x1, y1), (x2, y2) = np.floor(corners[0]).astype(int), np.ceil(corners[1]).astype(int)
        shown = Image.fromarray(mask[y1:y2, x1:x2].astype(np.uint8) * 255)
        shown = shown.resize(size, Image.Resampling.BILINEAR).filter(ImageFilter.BoxBlur(2))
        opacity = shown.point([round(min(255, 255 * CONTEXT_OPACITY + 2 * level)) for level in range(256)])
    crop = Image.new("RGB", CROP_SIZE, BACKDROP)
    corner = (round(scale * (inner[0] - left)), round(scale * (inner[1] - top)))
    crop.paste(picture.resize(size, Image.Resampling.BICUBIC, inner, reducing_gap=3), corner, opacity)
    return crop


def has_plain_backdrop(picture: Image.Image, mask: Mask) -> bool:
    """Whether all but the item is a studio's light backdrop, or there is hardly anything but the item."""
    small = np.asarray(picture.convert("L").resize((48, 48), Image.Resampling.BOX))
    covered = np.asarray(Image.fromarray(mask).convert("L").resize((48, 48), Image.Resampling.BOX))
    backdrop = small[covered == 0]
    return backdrop.size < 0.25 * small.size or bool(np.quantile(backdrop, 0.15) > LIGHT_BACKDROP)
