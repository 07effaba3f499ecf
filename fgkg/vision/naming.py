"""Settles a garment's category between the detector, which sees its place, and the encoder."""

import math
from dataclasses import replace

import numpy as np

from fgkg.domain.geometry import box_coverage
from fgkg.vision.detector.detections import Detection, Detections, Floats
from fgkg.vision.tagger.model import Tagger

WORN_ENCODER_SAY = 0.3
LONE_DETECTOR_SAY = 0.25
FAINTEST_LONE_ITEM = 0.1
SURELY_FASHION = 0.995
LIKELY_FASHION = 0.9
SURELY_NOT_FASHION = 0.02


def renamed(garment: Detection, vector: Floats, tagger: Tagger) -> Detection:
    """The encoder shifts the odds among the detector's own candidates."""
    opinion = tagger.heads["category"].probabilities(vector)
    if not garment.probabilities.keys() <= opinion.keys():
        return garment
    weights = {
        name: p * (opinion[name] + 0.02) ** WORN_ENCODER_SAY for name, p in garment.probabilities.items()
    }
    return replace(garment, probabilities=_best_few(weights, sum(garment.probabilities.values())))


def lone_item(
    detections: Detections, photo_vector: Floats, tagger: Tagger, threshold: float
) -> Detection | None:
    """The one item of a product shot, named mostly by the encoder. None for any other photo."""
    if detections.wearers:
        return None
    fashion = tagger.shows_fashion(photo_vector)
    opinion = tagger.heads["category"].probabilities(photo_vector)
    candidates = [found for found in detections.garments if found.score >= FAINTEST_LONE_ITEM]
    if not candidates:
        # A close-up of the cloth has no outline to detect.
        frame = Detection(
            np.array([0, 0, 1, 1], np.float32), _best_few(opinion, fashion), np.ones((2, 2), np.float32)
        )
        return frame if fashion > SURELY_FASHION else None
    item, *others = candidates
    if any(other.score >= threshold and box_coverage(other.box, item.box).item() < 0.7 for other in others):
        return None
    if not item.probabilities.keys() <= opinion.keys():
        return item
    seen = sum(item.probabilities.values())
    weights = {
        name: p * (item.probabilities.get(name, 0) / seen + 0.03) ** LONE_DETECTOR_SAY
        for name, p in opinion.items()
    }
    present = 1 - (1 - seen) * (1 - fashion) if fashion > LIKELY_FASHION else seen
    return replace(item, probabilities=_best_few(weights, present)) if present >= threshold else None


def least_unworn_score(fashion: float) -> float:
    """With nobody in a photo that may not be of clothes at all, the detector must be sure."""
    return 0 if fashion > LIKELY_FASHION else 0.7 if fashion > SURELY_NOT_FASHION else math.inf


def _best_few(weights: dict[str, float], total: float) -> dict[str, float]:
    scale = total / sum(weights.values())
    best, *others = sorted(weights, key=weights.__getitem__, reverse=True)[:4]
    return {
        name: weights[name] * scale
        for name in (best, *others)
        if name == best or weights[name] * scale >= 0.01
    }
