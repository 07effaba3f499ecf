"""Which parts of co-parsing run, and their weights, which were chosen on CCP's validation photos."""

from dataclasses import dataclass
from typing import Literal

Features = Literal["deep", "hog"]


@dataclass(frozen=True)
class Settings:
    grouping: bool = True
    """Phase one. Without it, each superpixel is a region."""
    exemplars: bool = True
    graph_cuts: bool = True
    """Phase two. Without it, each region takes its likeliest tag."""
    cross_photo: bool = True

    # The unary terms.
    location: float = 0.3
    stand_in: float = 0.5
    """How far a garment that was taken for an untagged one still counts as a tagged one."""
    small_item_boost: float = 0.3
    presence: float = 2.0
    """How hard a tag that covers less than its usual area is pushed up."""
    hit_vote: float = 0.5

    # Grouping.
    merge_bias: float = 1.0
    color_contrast: float = 0.02
    label_contrast: float = 4.0
    sharpness: float = 5.0
    hit_agreement: float = 0.2

    # The edges.
    smoothness: float = 0.012
    look_alike: float = 0.5

    # Tags that the appearance model does not know.
    distinctness: float = 20.0
    vouch: float = 0.3
    """Added to their logits, for the same reason as the boost above."""
    self_training: float = 0.7
