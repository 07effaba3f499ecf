"""What a detector finds in one picture."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

Floats = NDArray[np.float32]
WHOLE_PICTURE = np.array([0, 0, 1, 1], np.float32)


@dataclass
class Detection:
    box: Floats
    """xyxy, as shares of the picture's width and height."""
    probabilities: dict[str, float]
    """By category: the likeliest few, best first."""
    mask: Tensor | None = None
    """A garment's logits, over `Detections.window`, on the detector's device."""
    owners: Floats | None = None
    """A part's logit for belonging to each of `Detections.garments`."""

    @property
    def category(self) -> str:
        return next(iter(self.probabilities))

    @property
    def presence(self) -> float:
        """The probability that it is there, under any of its names."""
        return sum(self.probabilities.values())

    @property
    def score(self) -> float:
        return self.probabilities[self.category]


@dataclass
class Detections:
    """Candidates, best first, unlikely ones included."""

    garments: list[Detection] = field(default_factory=list)
    parts: list[Detection] = field(default_factory=list)
    wearers: list[Floats] = field(default_factory=list)
    """The box around each dressed person's clothes."""
    window: Floats = field(default_factory=WHOLE_PICTURE.copy)
    """The part of the picture that the masks cover, as a box in shares of it."""
