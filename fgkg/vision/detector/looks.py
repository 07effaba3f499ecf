"""Which part of a picture the detector looks at, and how finely."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from fgkg.vision.backdrops import has_light_sides
from fgkg.vision.detector.detections import WHOLE_PICTURE, Floats
from fgkg.vision.pixels import cropped, pixel_box, scaled, size_of
from fgkg.vision.runtime.dino import PATCH

STEP = 2 * PATCH
SHOT_PATCHES = 280
WHOLE_PATCHES = 384
CLOSE_PATCHES = 800
MAX_ENLARGEMENT = 1.7


class Look(NamedTuple):
    window: Floats
    """A box, in shares of the picture."""
    patches: int
    """About how many the window is cut into. A small picture gets fewer."""

    def input_size(self, picture_wh: tuple[int, int]) -> tuple[int, int]:
        """In pixels. Sides come in few sizes, so that a GPU can batch them."""
        width, height = (self.window[2:] - self.window[:2]) * picture_wh
        area = min(max(width * height * MAX_ENLARGEMENT**2 / PATCH**2, WHOLE_PATCHES), self.patches) / 4
        columns = int(np.clip(round(np.sqrt(area * width / height)), 5, area // 5))
        rows = int(np.clip(round(area / columns), 5, max(5, 1.3 * columns * height / width)))
        return columns * STEP, rows * STEP

    def pixels(self, picture: Tensor) -> Tensor:
        return scaled(cropped(picture, self.window), self.input_size(size_of(picture)), "bicubic")

    def density(self, picture_wh: tuple[int, int]) -> float:
        """The input's pixels, if all the picture were seen as finely as the window."""
        return float(np.prod(self.input_size(picture_wh) / (self.window[2:] - self.window[:2])))


WHOLE = Look(WHOLE_PICTURE, WHOLE_PATCHES)
PRODUCT_SHOT = Look(WHOLE_PICTURE, SHOT_PATCHES)


def look_for(wearers: Floats, picture: Tensor, shot: Look = PRODUCT_SHOT) -> Look:
    """People are seen up close, with room for what lies outside their boxes, such as a hat or a bag."""
    if not len(wearers):
        return shot if has_light_sides(picture) else WHOLE
    low, high = wearers[:, :2].min(0), wearers[:, 2:].max(0)
    width, height = np.median(wearers[:, 2:] - wearers[:, :2], axis=0)
    height_as_width = height * picture.shape[0] / picture.shape[1]
    side = max(0.12 * width, (0.36 * height_as_width - (high[0] - low[0])) / 2)
    window = np.concatenate([low - [side, 0.13 * height], np.add(high, [side, 0.05 * height])])
    size = size_of(picture)
    return Look(np.divide(pixel_box(window, size), np.tile(size, 2), dtype=np.float32), CLOSE_PATCHES)
