"""The choices that a caller has. The weights of the terms stand beside the code that uses them."""

from dataclasses import dataclass
from typing import Literal

Features = Literal["deep", "hog"]


@dataclass(frozen=True)
class Steps:
    """Which parts of the method run. Only the evaluation switches any off."""

    grouping: bool = True
    """Phase one. Without it, each superpixel is a region."""
    exemplars: bool = True
    graph_cuts: bool = True
    """Phase two. Without it, each region takes its likeliest tag."""
    cross_photo: bool = True
