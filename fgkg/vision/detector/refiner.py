"""The detector's second stage: each proposal is read as a whole, and weighed against the others.

The dense heads see one location at a time, so they cannot know that a "skirt" is the lower half of the
dress beside it. Attention between proposals, biased by how their boxes overlap, can (Hu et al. 2018).
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou

from fgkg.vision.detector.ownership import coverage
from fgkg.vision.runtime.dino import PATCH

HEADS = 4


class Grid(NamedTuple):
    points: int
    reach: float
    """How far the grid extends from a box's centre, as a share of its side."""


INSIDE = Grid(3, 0.3)
AROUND = Grid(6, 0.7)
"""Reaches outside the box, so that the box can learn to grow."""


class Proposals(NamedTuple):
    boxes: Tensor
    """[batch, n, 4]"""
    features: Tensor
    logits: Tensor
    """[batch, n, the classes of its kind]"""


def propose(boxes: Tensor, features: Tensor, scores: Tensor, considered: int, kept: int) -> Proposals:
    """Cluster-NMS (Zheng et al. 2020), in which the suppressed locations vote on the survivor.

    Unlike `torchvision.ops.nms`, it gives a fixed number of rows for a whole batch, and says who voted.
    """
    best, order = scores.amax(-1).topk(considered)
    table = _rows(torch.cat([boxes, features, scores], -1), order)
    names = table[..., -scores.shape[-1] :].argmax(-1)
    ious = box_iou(table[..., :4], table[..., :4])
    repeats = (ious > torch.where(names[:, :, None] == names[:, None], 0.55, 0.8)).float()
    suppresses = repeats.triu(1)
    survives = 1 - (suppresses * (1 - suppresses.amax(1))[..., None]).amax(1)
    own, chosen = (best * (survives + 0.01)).topk(kept)
    near = _rows(ious * repeats, chosen)
    votes = (best[:, None] * near * (near > 0.6)).square()
    voted = votes @ table / votes.sum(-1, keepdim=True).clamp(min=1e-20)
    boxes, features, scores = voted.split([4, features.shape[-1], scores.shape[-1]], -1)
    scores = (scores * own[..., None] / (scores.amax(-1, keepdim=True) + 1e-9)).clamp(1e-4, 0.99)
    return Proposals(boxes, features, (scores / (1 - scores)).log())


class LayoutAttention(nn.Module):
    """A transformer block whose attention also sees each pair's layout."""

    def __init__(self, width: int, layout: int) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.bias = nn.Linear(layout, HEADS)
        self.project = nn.Linear(width + HEADS * layout, width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor, layout: Tensor, prior: Tensor) -> Tensor:
        query, key, value = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        bias = 2 * self.bias(layout).permute(0, 3, 1, 2) + prior[:, None, None]
        attention = (query @ key.mT / query.shape[-1] ** 0.5 + bias).softmax(-1)
        seen = torch.cat([(attention @ value).transpose(1, 2), attention.transpose(1, 2) @ layout], -1)
        x = x + functional.dropout(self.project(seen.flatten(2)), 0.1, self.training)
        return x + functional.dropout(self.mix(x), 0.1, self.training)


class Refiner(nn.Module):
    """Gives corrections to the proposals' boxes and logits, which start at zero."""

    def __init__(self, class_counts: Sequence[int], coarse: int, middle: int) -> None:
        super().__init__()
        width = coarse
        self.from_coarse = nn.Linear(INSIDE.points**2 * coarse, width)
        self.from_middle = nn.Linear(AROUND.points**2 * middle, width)
        self.from_place = nn.Linear(8, width)
        self.meanings = nn.ParameterList(0.5 * torch.randn(count, width) for count in class_counts)
        self.alone = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width))
        self.layout = nn.Sequential(nn.Linear(9, 16), nn.ReLU())
        self.comparisons = nn.ModuleList(LayoutAttention(width, 16) for _ in range(2))
        self.norm = nn.LayerNorm(width)
        self.moving = nn.ModuleList(nn.Linear(2 * width, 4) for _ in class_counts)
        self.renaming = nn.ModuleList(nn.Linear(width, count) for count in class_counts)
        self.trust = nn.Linear(width, 2)
        for parameter in nn.ModuleList([self.moving, self.renaming, self.trust]).parameters():
            nn.init.zeros_(parameter)

    def forward(self, kinds: Sequence[Proposals], coarse: Tensor, middle: Tensor) -> list[Proposals]:
        counts = [kind.boxes.shape[1] for kind in kinds]
        boxes = torch.cat([kind.boxes for kind in kinds], 1)
        best = torch.cat([kind.logits.amax(-1) for kind in kinds], 1)
        centres, sides = (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]).clamp(min=2)
        extent = _extent(coarse)
        place = [4 * centres / extent - 2, (sides / 60).log(), 4 * sides / extent - 1, best[..., None] / 2]
        named = [
            kind.logits.sigmoid() @ meanings for meanings, kind in zip(self.meanings, kinds, strict=True)
        ]
        inside = _sampled(coarse, INSIDE, centres / extent, sides / extent)
        appearance = self.from_coarse(functional.dropout(inside, 0.2, self.training))
        edges = self.from_middle(_sampled(middle, AROUND, centres / extent, sides / extent))
        x = self.alone(appearance + edges) + torch.cat(named, 1)
        x = x + self.from_place(torch.cat([*place, 2 * best[..., None].sigmoid()], -1))
        layout = self.layout(_layouts(boxes, centres, sides, best))
        for attention in self.comparisons:
            # Unlikely proposals are padding, so they get little attention.
            x = attention(x, layout, functional.logsigmoid(best))
        refined = []
        per_kind = (one.split(counts, 1) for one in (self.norm(x), edges, sides))
        for number, (kind, tokens, around, side) in enumerate(zip(kinds, *per_kind, strict=True)):
            moves = self.moving[number](
                torch.cat([tokens, functional.layer_norm(around, around.shape[-1:]).relu()], -1)
            )
            shared = self.trust(tokens).float()
            logits = (
                kind.logits * (1.6 + 0.1 * shared[..., :1]) + shared[..., 1:] + self.renaming[number](tokens)
            )
            moved = kind.boxes + 0.45 * (0.2 * moves.float()).tanh() * side.tile(2)
            refined.append(Proposals(moved, kind.features, logits))
        return refined


def _rows(table: Tensor, chosen: Tensor) -> Tensor:
    return table.gather(1, chosen[..., None].expand(-1, -1, table.shape[-1]))


def _extent(coarse: Tensor) -> Tensor:
    """The picture's width and height, in a way that a compiled network can follow for any size."""
    ones = torch.ones_like(coarse[0, 0], dtype=torch.float32)
    return PATCH * torch.stack([ones[0].sum(), ones[:, 0].sum()])


def _sampled(maps: Tensor, grid: Grid, centres: Tensor, sides: Tensor) -> Tensor:
    """The maps at a grid on each box, which is in shares of the picture: [batch, n, points * channels]."""
    steps = torch.linspace(-grid.reach, grid.reach, grid.points, device=maps.device)
    offsets = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).flatten(0, 1)
    points = 2 * (centres[:, :, None] + offsets * sides[:, :, None]) - 1
    return functional.grid_sample(maps.float(), points, align_corners=False).permute(0, 2, 3, 1).flatten(2)


def _layouts(boxes: Tensor, centres: Tensor, sides: Tensor, best: Tensor) -> Tensor:
    """The overlap, offset, scale and score difference of each pair of proposals: [batch, n, n, 9]."""
    covered = coverage(boxes[:, :, None], boxes[:, None])
    lead = (2 * (best[:, None] - best[:, :, None])).tanh()
    overlaps = torch.stack([box_iou(boxes, boxes), covered, covered.mT], -1)
    offsets = ((centres[:, None] - centres[:, :, None]) / (sides[:, None] + sides[:, :, None])).tanh()
    scales = (sides[:, None] / sides[:, :, None]).log().tanh()
    return torch.cat([3 * overlaps, 2 * offsets, scales, 2 * lead[..., None], 2 * offsets[..., :1].abs()], -1)
