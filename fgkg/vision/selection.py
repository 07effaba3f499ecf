"""Chooses which of the detector's candidates are written, and settles their categories with the tagger."""

import math
from dataclasses import replace

import torch

from fgkg.domain.geometry import box_areas, box_coverage
from fgkg.domain.ontology import slot_of
from fgkg.vision.detector.detections import WHOLE_PICTURE, Detection, Detections, Floats
from fgkg.vision.detector.matching import box_nesting
from fgkg.vision.tagger.model import Head, Tagger

NESTED = 0.7
"""The share of a box inside another from which the two may be one garment."""
SAME_LEGS = 0.3
"""From this share, trousers and tights are on one pair of legs, of which only one can be seen."""
SURE_OF_BOTH = 0.7
"""From this score, a garment stays even inside one that it is seldom worn with."""
SELDOM_TOGETHER = ({"outerwear"}, {"bottom"}, {"full body"}, {"full body", "top"}, {"full body", "bottom"})
WORN_TAGGER_EXPONENT = 0.3
LONE_DETECTOR_EXPONENT = 0.25
MIN_LONE_ITEM_SCORE = 0.1
CLOSE_UP = 0.5
"""The share of the frame from which a box is what the photo is of."""
SURELY_FASHION = 0.995
LIKELY_FASHION = 0.9
SURELY_NOT_FASHION = 0.02


def choose_garments(detections: Detections, threshold: float) -> dict[int, Detection]:
    """The garments to write, by their index among the candidates, best first.

    One that may be a sweater or a cardigan is there either way, so its `presence` decides.
    """
    chosen: dict[int, Detection] = {}
    for index, found in sorted(enumerate(detections.garments), key=lambda pair: -pair[1].score):
        if found.presence >= threshold and not any(_repeats(found, other) for other in chosen.values()):
            chosen[index] = found
    return chosen


def _repeats(found: Detection, surer: Detection) -> bool:
    """Whether it is more likely another reading of the surer garment than a second one."""
    if {found.category, surer.category} == {"pants", "tights"}:
        return box_nesting(found.box, surer.box).item() > SAME_LEGS
    is_unlikely = {slot_of(found.category), slot_of(surer.category)} in SELDOM_TOGETHER
    return is_unlikely and found.score < SURE_OF_BOTH and box_nesting(found.box, surer.box).item() > NESTED


def reweighted(garment: Detection, vector: Floats, head: Head) -> Detection:
    """The garment with its detected categories reweighted by the tagger's probabilities."""
    tagged = head.probabilities(vector)
    if not garment.probabilities.keys() <= tagged.keys():
        return garment
    weights = {
        name: p * (tagged[name] + 0.02) ** WORN_TAGGER_EXPONENT for name, p in garment.probabilities.items()
    }
    return replace(garment, probabilities=_best_few(weights, garment.presence))


def lone_item(
    detections: Detections, photo_vector: Floats, tagger: Tagger, threshold: float
) -> Detection | None:
    """The one item of a product shot, named mostly by the tagger. None for any other photo."""
    if detections.wearers:
        return None
    fashion = tagger.shows_fashion(photo_vector)
    tagged = tagger.heads["category"].probabilities(photo_vector)
    candidates = [found for found in detections.garments if found.score >= MIN_LONE_ITEM_SCORE]
    if not candidates:
        # A close-up of the cloth has no outline to detect.
        frame = Detection(WHOLE_PICTURE, _best_few(tagged, fashion), torch.ones(2, 2))
        return frame if fashion > SURELY_FASHION else None
    item, *others = candidates
    if any(other.score >= threshold and box_coverage(other.box, item.box).item() < 0.7 for other in others):
        return None
    named = _named_by_photo(item, tagged, fashion)
    return named if named is item or named.presence >= threshold else None


def with_close_up_named(detections: Detections, photo_vector: Floats, tagger: Tagger) -> Detections:
    """The detector is unsure of clothes that fill the frame, but then the photo's vector is of them."""
    tagged, fashion = tagger.heads["category"].probabilities(photo_vector), tagger.shows_fashion(photo_vector)
    large = {
        index: _named_by_photo(found, tagged, fashion)
        for index, found in enumerate(detections.garments)
        if found.score >= MIN_LONE_ITEM_SCORE and box_areas(found.box).item() >= CLOSE_UP
    }
    garments = list(detections.garments)
    # The box that the detector itself gave that name, so that a jacket stays a jacket over its dress.
    index = max(large, key=lambda at: garments[at].probabilities.get(large[at].category, 0), default=None)
    if index is not None and large[index].score > garments[index].score:
        garments[index] = large[index]
    return replace(detections, garments=garments)


def _named_by_photo(item: Detection, tagged: dict[str, float], fashion: float) -> Detection:
    if not item.probabilities.keys() <= tagged.keys():
        return item
    seen = item.presence
    weights = {
        name: p * (item.probabilities.get(name, 0) / seen + 0.03) ** LONE_DETECTOR_EXPONENT
        for name, p in tagged.items()
    }
    present = 1 - (1 - seen) * (1 - fashion) if fashion > LIKELY_FASHION else seen
    return replace(item, probabilities=_best_few(weights, present))


def min_unworn_score(fashion: float) -> float:
    """The score that a garment needs in a photo of nobody, given the probability that it shows fashion."""
    return 0 if fashion > LIKELY_FASHION else 0.7 if fashion > SURELY_NOT_FASHION else math.inf


def _best_few(weights: dict[str, float], total: float) -> dict[str, float]:
    scale = total / sum(weights.values())
    best, *others = sorted(weights, key=weights.__getitem__, reverse=True)[:4]
    return {
        name: weights[name] * scale
        for name in (best, *others)
        if name == best or weights[name] * scale >= 0.01
    }
