"""Learns a tag from a few items that have it, among many of which nobody said whether they do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from fgkg.domain.ontology import ATTRIBUTES, GARMENTS, OWN_ATTRIBUTE_GROUP, slot_of
from fgkg.vision.detector.detections import Floats
from fgkg.vision.tagger.model import NONE, PHOTO_WEIGHT, Head

MIN_TAGGED = 5
MIN_UNTAGGED = 10
SHRINKAGE = 2.0
"""Added to each variance of the collection's vectors, as a multiple of the mean one."""
TEXT_WEIGHTS = (0.0, 0.7)
"""Of the tag's own words, beside its examples. A name such as "hero piece" says nothing of a look."""
_SLOPE = 3.0
"""Logits for each deviation of the score."""


@dataclass(frozen=True)
class LearntTag:
    head: Head
    recall: float
    """The share of the tagged items that it finds, each when left out of the examples."""
    share: float
    """Of the untagged items, how many it would tag."""


def is_clothing(category: str) -> bool:
    return slot_of(category) not in ("shoes", "bag", "accessory")


def family_of(categories: Sequence[str]) -> list[str]:
    """What a tag is looked for on. One that was given to a dress suits all clothes, but no shoes."""
    clothes = [name for name in GARMENTS if is_clothing(name)] if any(map(is_clothing, categories)) else []
    return list(dict.fromkeys([*clothes, *categories]))


def learn_tag(
    name: str, categories: list[str], tagged: Floats, refused: Floats, untagged: Floats, words: Floats
) -> LearntTag:
    """A linear discriminant against the collection (Hariharan et al. 2012), helped by the `words`' vector.

    The items are vectors from `with_photo`. `refused` are the items that a person said do not have the tag.
    """
    # The examples count too, or in a small collection they would outscore the items that are like them.
    mean = np.concatenate([untagged, tagged]).mean(0)
    centred, examples = untagged - mean, tagged - mean
    covariance = (centred.T @ centred + examples.T @ examples) / (len(centred) + len(examples))
    mean_variance = np.trace(covariance) / min(centred.shape)  # few items span few directions
    inverse = np.linalg.inv(covariance + SHRINKAGE * mean_variance * np.eye(len(mean)))
    away = (refused - mean).sum(0) / (len(refused) + len(tagged))

    def standard(direction: Floats) -> Floats:
        """Scaled so that the items' scores have a deviation of 1."""
        return np.asarray(direction / np.sqrt(direction @ covariance @ direction + 1e-12))

    def direction(total: Floats, count: int, text_weight: float) -> Floats:
        return standard(standard(inverse @ (total / count - away)) + text_weight * standard(words))

    total = examples.sum(0)
    trials = {
        one: np.array([own @ direction(total - own, len(examples) - 1, one) for own in examples])
        for one in TEXT_WEIGHTS
    }
    text_weight = max(trials, key=lambda one: trials[one].mean())
    left_out, weight = trials[text_weight], direction(total, len(examples), text_weight)
    scores = centred @ weight
    threshold = _threshold(left_out, scores)
    head = Head(
        [name, NONE],
        np.stack([_SLOPE * weight, np.zeros_like(weight)]).astype(np.float32),
        np.tile(np.array([-_SLOPE * (weight @ mean + threshold), 0], np.float32), (len(categories) + 1, 1)),
        categories,
        ATTRIBUTES[name].facet if name in ATTRIBUTES else OWN_ATTRIBUTE_GROUP,
        {name: 0.5},
        photo_weight=PHOTO_WEIGHT,
    )
    return LearntTag(head, float(np.mean(left_out >= threshold)), float(np.mean(scores >= threshold)))


def _threshold(tagged: Floats, untagged: Floats) -> float:
    """Maximises recall² over the share that passes, which grows with F1 (Lee and Liu 2003).

    Ten scores are too few to count on, so a normal curve through them gives the recall.
    """
    ranked = np.sort(untagged)[::-1]
    candidates = (ranked[:-1] + ranked[1:]) / 2
    recalls = norm.sf(candidates, tagged.mean(), tagged.std(ddof=1) + 1e-6)
    return float(candidates[np.argmax(recalls**2 / (np.arange(len(candidates)) + 1 + len(tagged)))])
