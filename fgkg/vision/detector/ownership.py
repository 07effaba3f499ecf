"""Which garment a part belongs to: a relation model after RelDN (Zhang et al. 2019)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

FEATURES = 16
"""The size of a region's feature vector."""


class Regions(NamedTuple):
    boxes: Tensor
    """[..., n, 4] as xyxy."""
    classes: Tensor
    """[..., n]"""
    features: Tensor
    """[..., n, FEATURES], from the detector."""


def coverage(inner: Tensor, outer: Tensor) -> Tensor:
    """The share of `inner` inside `outer`, for xyxy boxes that broadcast."""
    sides = torch.minimum(inner[..., 2:], outer[..., 2:]) - torch.maximum(inner[..., :2], outer[..., :2])
    return sides.clamp(min=0).prod(-1) / (inner[..., 2:] - inner[..., :2]).prod(-1).clamp(min=1e-6)


def jittered(boxes: Tensor, share: float) -> Tensor:
    """The boxes with each edge moved at random, by about this share of the box's side."""
    return boxes + share * (boxes[..., 2:] - boxes[..., :2]).tile(2) * torch.randn_like(boxes)


class OwnershipModel(nn.Module):
    """logit = visual + spatial + class prior, for every part and garment: [..., parts, garments].

    A softmax over the garments makes it contrastive: a part must prefer its owner to the neighbours.
    """

    def __init__(self, parts: int, garments: int) -> None:
        super().__init__()
        self.visual = nn.Linear(FEATURES, FEATURES, bias=False)
        self.part_kind = nn.Embedding(parts, 32)
        self.garment_kind = nn.Embedding(garments, 32)
        self.geometry = nn.Linear(7, 32)
        self.spatial = nn.Sequential(nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1))
        self.prior = nn.Parameter(torch.zeros(parts, garments))

    def forward(self, parts: Regions, garments: Regions) -> Tensor:
        part, garment = torch.broadcast_tensors(parts.boxes.unsqueeze(-2), garments.boxes.unsqueeze(-3))
        size = (garment[..., 2:] - garment[..., :2]).clamp(min=1)
        corners = (part - garment[..., :2].tile(2)) / size.tile(2) - 0.5
        scale = ((part[..., 2:] - part[..., :2]).clamp(min=1) / size).log()
        layout = torch.cat([corners.clamp(-2, 2) * 2, scale / 2, 4 * coverage(part, garment)[..., None]], -1)
        part_class, garment_class = parts.classes.unsqueeze(-1), garments.classes.unsqueeze(-2)
        kinds = self.part_kind(part_class) + self.garment_kind(garment_class)
        spatial: Tensor = self.spatial(self.geometry(layout) + 0.3 * kinds).squeeze(-1)
        visual: Tensor = self.visual(parts.features) @ garments.features.mT / FEATURES
        return visual + spatial + 5 * self.prior[part_class, garment_class]
