"""Gives a garment its colours and their shades, from its pixels and, for close calls, its vector."""

import tomllib
from functools import cache
from importlib.resources import files

import cv2
import numpy as np
from PIL import ImageColor

from fgkg.domain.kinds import color_of
from fgkg.domain.ontology import slot_of
from fgkg.domain.scene import Color, Garment
from fgkg.vision.colors import Shade
from fgkg.vision.detector.detections import Floats
from fgkg.vision.tagger.model import Tagger, View

SWATCHES = tomllib.loads(files(__package__).joinpath("swatches.toml").read_text("utf-8"))
SMALL_ITEM_HINT_WEIGHT = 0.3
"""A worn shoe or accessory covers a patch or two, so its vector says little of its colour."""
SHOT_HINT_WEIGHT = 1.5
"""The head learnt its colours from product shots of one shade, and names those better than pixels do."""


def color_garment(garment: Garment, clusters: list[Shade], tagger: Tagger, view: View) -> None:
    assert garment.embedding is not None
    if view == "shot":
        weight = 1 + SHOT_HINT_WEIGHT * clusters[0].share ** 2
    else:
        weight = SMALL_ITEM_HINT_WEIGHT if slot_of(garment.category) in ("shoes", "accessory") else 1.0
    hint = tagger.heads_for(view)["color"].logits(garment.embedding)
    garment.colors, garment.color_probabilities = tagger.colors.name(clusters, hint, weight)
    for color in garment.colors:
        color.shade = nearest_shade(color)
    # Metal mirrors its surroundings, so pixels cannot name it.
    if metal := tagger.answer("metal", garment.embedding, view):
        garment.colors = [Color(name=color_of(metal), shade=metal, hex=garment.colors[0].hex)]
        garment.color_probabilities = {color_of(metal): 1.0}


def nearest_shade(color: Color) -> str | None:
    if not color.hex or color.name not in SWATCHES["shades"]:
        return None
    names, swatches = _swatches_of(color.name)
    nearest = names[np.linalg.norm(swatches - as_lab([color.hex]), axis=1).argmin()]
    return None if nearest == color.name else nearest


@cache
def _swatches_of(color: str) -> tuple[list[str], Floats]:
    named = [
        (shade, one) for shade, swatches in SWATCHES["shades"][color].items() for one in swatches.split()
    ]
    return [shade for shade, _ in named], as_lab([swatch for _, swatch in named])


def as_lab(hexes: list[str]) -> Floats:
    rgb = np.array([[ImageColor.getrgb(one) for one in hexes]], np.float32) / 255
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)[0], np.float32)
