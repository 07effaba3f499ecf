"""Reads a garment's category, attributes and main colour from its embedding: a linear head per question."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from fgkg.domain.ontology import ATTRIBUTES, FACETS
from fgkg.domain.scene import Attribute
from fgkg.vision.colors import ColorNamer
from fgkg.vision.detector.detections import Floats
from fgkg.weights.files import read_weights

NONE = "none"
"""The answer when none of a head's attributes is there."""
MIN_KEPT = 0.05
"""Lower probabilities are of no use to search."""


@dataclass(frozen=True)
class Head:
    values: list[str]
    weight: Floats
    bias: Floats
    """[categories + 1, values]: one row per category, then one for any other."""
    categories: list[str]
    facet: str | None
    threshold: float
    exceptions: dict[str, float]
    """Other thresholds: by category, and for a "lone" item."""

    def logits(self, vector: Floats, category: str | None = None) -> Floats:
        row = self.categories.index(category) if category in self.categories else -1
        return np.asarray(self.weight @ vector + self.bias[row])

    def probabilities(self, vector: Floats, category: str | None = None) -> dict[str, float]:
        return dict(zip(self.values, softmax(self.logits(vector, category)).tolist(), strict=True))


class Tagger:
    def __init__(self, weights: Path) -> None:
        arrays, settings = read_weights(weights, "attributes", framework="np")
        self.heads = {
            name: Head(weight=arrays[f"{name}.weight"], bias=arrays[f"{name}.bias"], **head)
            for name, head in settings["heads"].items()
        }
        self.colors = ColorNamer(read_weights(weights, "attributes", "shades.", "np")[0])
        self.subjects = arrays["subjects.fashion"], arrays["subjects.other"]

    def shows_fashion(self, vector: Floats) -> float:
        """The zero-shot probability that the photo is of something to wear rather than of anything else."""
        fashion, other = (np.max(prompts @ vector) for prompts in self.subjects)
        return float(expit(100 * (fashion - other)))

    def attributes(
        self, vector: Floats, category: str, part: str | None = None, lone: bool = False
    ) -> tuple[list[Attribute], dict[str, float]]:
        """A garment's or part's attributes that reach their threshold, and all likely ones' probabilities."""
        written = []
        likely: dict[str, float] = {}
        for head in self.heads.values():
            if head.facet is None or (part or category) not in FACETS[head.facet].categories:
                continue
            if category not in head.categories:
                continue
            probabilities = head.probabilities(vector, category)
            probabilities.pop(NONE, None)
            likely |= {name: round(chance, 3) for name, chance in probabilities.items() if chance >= MIN_KEPT}
            best = max(probabilities, key=probabilities.__getitem__)
            threshold = head.exceptions.get("lone", head.threshold) if lone else head.threshold
            if probabilities[best] >= head.exceptions.get(category, threshold):
                written.append(Attribute(name=best, group=ATTRIBUTES[best].group, score=likely[best]))
        return written, likely
