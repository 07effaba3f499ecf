"""How well each superpixel suits each of its photo's tags, by appearance, location and size."""

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.special import log_softmax, softmax

from fgkg.coparsing.model import BACKGROUND, BODY, CoparsingModel, Floats
from fgkg.coparsing.mosaic import Mosaic
from fgkg.coparsing.settings import Settings

FLOOR = 1e-6
LARGE_GARMENT = 0.3
"""The share of a person from which a garment gets no boost."""


def is_garment(tag: str) -> bool:
    return tag != BACKGROUND and tag not in BODY


def known_scores(mosaic: Mosaic, model: CoparsingModel, settings: Settings) -> tuple[Floats, Floats]:
    """Log probabilities [superpixels, tags], and the share of the person that each tag usually covers.

    A tag that the model does not know gets no probability here, and an area of 0.
    """
    scores = np.log(mosaic.looks + FLOOR)
    usual = np.zeros(len(mosaic.tags), np.float32)
    grid = (mosaic.places[:, ::-1] * model.locations.shape[1:] - 0.5).T
    for column, tag in enumerate(mosaic.tags):
        if is_garment(tag) and (labels := model.labels_for(tag)):
            usual[column] = model.usual_areas[labels].max()
            location = map_coordinates(model.locations[labels].mean(0), grid, order=1, mode="nearest")
            # Appearance models learn to doubt small things, which a tag has just vouched for.
            boost = max(0, np.log(LARGE_GARMENT / usual[column]))
            scores[:, column] += settings.location * location + settings.small_item_boost * boost
    # Clothing that no known tag explains is more likely an unknown tag's than a mistake.
    if all(map(model.labels_for, mosaic.tags)):
        tagged = mosaic.looks[:, usual > 0].sum(1) + FLOOR
        scores[:, usual > 0] += settings.stand_in * np.log1p(mosaic.spare / tagged)[:, None]
    return log_softmax(scores, 1), usual


def with_presence(scores: Floats, mosaic: Mosaic, usual_areas: Floats, strength: float) -> Floats:
    """A tag says that its garment is there: raises those that cover less than they usually do.

    Each bias settles where it equals `strength` times the log of the shortfall. None is ever negative,
    so a close-up of a shoe may fill the photo.
    """
    wanted = np.log(usual_areas * (mosaic.areas @ mosaic.foreground) + 1e-12)
    bias = np.zeros_like(usual_areas)
    for _ in range(12):
        shortfall = wanted - np.log(mosaic.areas @ softmax(scores + bias, 1) + 1e-12)
        bias = (bias + (strength * shortfall - bias) / (1 + strength)).clip(min=0)
    raised: Floats = log_softmax(scores + bias, 1)
    return raised
