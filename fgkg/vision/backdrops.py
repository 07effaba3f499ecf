"""Tells a studio's product shot from any other photo of one item."""

import numpy as np
from torch import Tensor

from fgkg.vision.pixels import scaled

LIGHT_BACKDROP = 170
_LUMA = (0.299, 0.587, 0.114)


def has_light_sides(pixels: Tensor) -> bool:
    """Whether its left and right edges could be a studio's backdrop."""
    height, width, _ = pixels.shape
    rows = [[(2 * row + 1) * height // 96] for row in range(48)]
    sides = pixels[rows, [width // 96, 95 * width // 96]]
    return bool(np.quantile(sides.cpu().numpy(), 0.15) > LIGHT_BACKDROP)


def has_plain_backdrop(pixels: Tensor, masks: Tensor) -> bool:
    """Whether all but the item is a studio's light backdrop, or there is hardly anything but the item."""
    item = 255 * masks.byte().amax(0)[..., None]
    small, covered = (scaled(one, (96, 96), "bilinear").cpu().numpy() for one in (pixels, item))
    backdrop = small[covered[..., 0] < 3] @ _LUMA
    return backdrop.size < 0.25 * covered.size or bool(np.quantile(backdrop, 0.15) > LIGHT_BACKDROP)
