"""Tells a studio's product shot from any other photo of one item."""

import numpy as np
from PIL import Image

from fgkg.vision.masks import Mask

LIGHT_BACKDROP = 170


def has_light_sides(picture: Image.Image) -> bool:
    """Whether its left and right edges could be a studio's backdrop."""
    small = np.asarray(picture.resize((48, 48), Image.Resampling.NEAREST))
    return bool(np.quantile(small[:, [0, -1]], 0.15) > LIGHT_BACKDROP)


def has_plain_backdrop(picture: Image.Image, mask: Mask) -> bool:
    """Whether all but the item is a studio's light backdrop, or there is hardly anything but the item."""
    small = np.asarray(picture.convert("L").resize((48, 48), Image.Resampling.BOX))
    covered = np.asarray(Image.fromarray(mask).convert("L").resize((48, 48), Image.Resampling.BOX))
    backdrop = small[covered == 0]
    return backdrop.size < 0.25 * small.size or bool(np.quantile(backdrop, 0.15) > LIGHT_BACKDROP)
