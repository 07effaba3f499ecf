"""A garment's colours: its pixels are grouped into shades in CIELAB, and each shade is named."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import softmax

from fgkg.domain.ontology import COLORS
from fgkg.domain.scene import Color
from fgkg.vision.detector.detections import Floats
from fgkg.vision.masks import Mask, mask_box

SAMPLED_PIXELS = 250
SHADE_RADIUS = 15.0
AXIS_WEIGHTS = (0.55, 1, 1)
"""Folds change a fabric's lightness much more than its hue."""
MIN_SHARE = 0.12
MAX_HINT = 5.0
"""In logits: the embedding decides close calls, but cannot make a white stripe blue."""


class Shade(NamedTuple):
    lab: Floats
    share: float


def find_shades(pixels: NDArray[np.uint8], mask: Mask) -> list[Shade]:
    """The densest clusters among the masked pixels, largest first."""
    x1, y1, x2, y2 = mask_box(mask)
    region = np.s_[y1:y2, x1:x2]
    # The rim is where skin and background leak in.
    rim = 2 * round(0.015 * min(x2 - x1, y2 - y1) + 0.5) + 1
    core = cv2.erode(mask[region].astype(np.uint8), np.ones((rim, rim), np.uint8), borderValue=0) > 0
    is_thick = np.count_nonzero(core) > 0.2 * np.count_nonzero(mask[region])
    places = np.flatnonzero(core if is_thick else mask[region])
    # Golden-ratio steps spread evenly without falling into step with stripes.
    chosen = (np.arange(SAMPLED_PIXELS) * 0.6180339887 % 1 * len(places)).astype(int)
    rgb = pixels[region][np.unravel_index(places[chosen], core.shape)]
    lab = cv2.cvtColor(rgb[None].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0]
    points = lab * AXIS_WEIGHTS / SHADE_RADIUS
    closeness = (1 - cdist(points, points)).clip(min=0)
    free = np.ones(len(lab), bool)
    shades: list[Shade] = []
    while free.mean() > 0.03 and len(shades) < 6:
        members = free & (closeness[((closeness @ free) * free).argmax()] > 0)
        shades.append(Shade(np.median(lab[members], axis=0), float(members.mean())))
        free &= ~members
    return sorted(shades, key=lambda shade: -shade.share)


def shade_features(lab: Floats) -> Floats:
    """[n, 3] to [n, 6]. Faint tints decide between white, beige and pink, so they are magnified."""
    tint = lab[:, 1:]
    chroma = np.linalg.norm(tint, axis=1, keepdims=True)
    return np.hstack(
        [lab[:, :1] / 25 - 2, tint / 25, 2 * tint / (chroma + 6), np.log(chroma + 4) - 2.5], dtype=np.float32
    )


class ColorNamer:
    """Names shades with a small network. The tagger's logits help it tell white in shadow from grey."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self.weights = weights

    def name(
        self, shades: list[Shade], hint_logits: Floats, hint_weight: float = 1.0
    ) -> tuple[list[Color], dict[str, float]]:
        """The colours, largest first, and the probability of each name for the main one."""
        features = shade_features(np.stack([shade.lab for shade in shades]))
        hidden = np.tanh(features @ self.weights["0.weight"].T + self.weights["0.bias"])
        logits = hidden @ self.weights["2.weight"].T + self.weights["2.bias"]
        shares = np.array([shade.share for shade in shades])
        # The embedding describes the whole garment, so its weight for a shade is that shade's share.
        weights = hint_weight * shares[:, None]
        hint = (hint_logits - hint_logits.max()).clip(min=-MAX_HINT)
        probabilities = softmax((logits + weights * hint) / (1 + weights / 2), axis=1)
        names = probabilities.argmax(1)
        totals = np.bincount(names, shares / shares.sum(), len(COLORS))
        order = [index for index in np.argsort(-totals, kind="stable") if totals[index] >= MIN_SHARE]
        hexes = {index: _hex(shades[list(names).index(index)].lab) for index in order}
        colors = [
            Color(name=COLORS[index], hex=hexes[index], share=round(totals[index], 3)) for index in order
        ]
        main = shares**2 @ probabilities / (shares**2).sum()
        likely = [index for index in np.argsort(-main) if main[index] >= 0.01]
        return colors, {COLORS[index]: round(float(main[index]), 3) for index in likely}


def _hex(lab: Floats) -> str:
    rgb = cv2.cvtColor(lab[None, None], cv2.COLOR_Lab2RGB)[0, 0]
    return "#" + bytes((rgb * 255).round().clip(0, 255).astype(np.uint8)).hex()
