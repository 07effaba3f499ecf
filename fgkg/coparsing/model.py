"""What co-parsing learns from other photos' pixel labels."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from fgkg.coparsing.settings import Features
from fgkg.domain.synonyms import category_in
from fgkg.weights.files import read_weights, write_weights

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]
LabelMap = NDArray[np.uint8]

BACKGROUND = "background"
BODY = ("skin", "hair")
"""Labels that count as background unless a photo is tagged with them."""
_ARRAYS = ("usual_areas", "locations", "adjoining", "hidden_layer", "output_layer")

category_of = lru_cache(maxsize=4096)(category_in)


def is_garment(tag: str) -> bool:
    return tag != BACKGROUND and tag not in BODY


@dataclass(frozen=True)
class CoparsingModel:
    labels: list[str]
    """The first is the background."""
    usual_areas: Floats
    """[labels]: the median share of the person that it covers, where it is present."""
    locations: Floats
    """[labels, rows, columns] over the person's box: the log of its density against a uniform one."""
    adjoining: Floats
    """[labels, labels]: how often two labels touch, of the photos that have both."""
    features: Features
    """What the two layers below read."""
    hidden_layer: Floats
    output_layer: Floats
    """A classifier of single cells. The last row of each layer is its bias."""

    def labels_for(self, tag: str) -> list[int]:
        """The labels that a free-text tag stands for; none if it is unknown to the model."""
        return [self.labels.index(tag)] if tag in self.labels else self.labels_in_category(tag)

    def labels_in_category(self, tag: str) -> list[int]:
        """The labels of the tag's category: boots and sandals, for `shoes` or `red trainers`."""
        category = category_of(tag)
        return [at for at, label in enumerate(self.labels) if category and category_of(label) == category]

    def save(self, path: Path) -> None:
        tensors = {name: torch.tensor(getattr(self, name)).half() for name in _ARRAYS}
        write_weights(path, "coparsing", tensors, {"labels": self.labels, "features": self.features})

    @classmethod
    def load(cls, path: Path) -> CoparsingModel:
        tensors, settings = read_weights(path, "coparsing")
        settings.update({name: tensors[name].float().numpy() for name in _ARRAYS})
        return cls(**settings)
