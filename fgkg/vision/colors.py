"""Names a garment's shades, which are clusters of its pixels in CIELAB."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import softmax

from fgkg.domain.ontology import COLORS
from fgkg.domain.scene import Color
from fgkg.vision.detector.detections import Floats

MIN_SHARE = 0.12
MAX_HINT = 5.0
"""In logits: the embedding decides close calls, but cannot make a white stripe blue."""


class Shade(NamedTuple):
    lab: Floats
    share: float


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
