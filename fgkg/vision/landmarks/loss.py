"""MDDNet's loss, with batch-level online hard keypoint mining (B-OHKM)."""

from typing import Literal

import torch
from torch import Tensor

from fgkg.vision.landmarks.heatmaps import cell_centres
from fgkg.vision.landmarks.mddnet import HEATMAP_SIDE

Mining = Literal["none", "ohkm", "b-ohkm"]

HARD_SHARE = 0.7
"""Mining trains on this share of the labelled points."""
TARGET_SPREAD = 0.04
DISTANCE_WEIGHT = 10.0
CELLS = torch.tensor(cell_centres(HEATMAP_SIDE), dtype=torch.float32)


def keypoint_losses(logits: Tensor, points: Tensor) -> Tensor:
    """[batch, 8]: each heatmap's divergence from a Gaussian on its point, plus its mean's distance."""
    cells = CELLS.to(points.device)
    log_heat = logits.float().flatten(2).log_softmax(-1)
    # Of the squared distance to the point, only the terms that differ between cells matter.
    log_target = ((points @ cells.T - cells.square().sum(1) / 2) / TARGET_SPREAD**2).log_softmax(-1)
    divergence = (log_target.clamp(min=-30).exp() * (log_target - log_heat)).sum(-1)
    distance: Tensor = (log_heat.exp() @ cells - points).norm(dim=-1)
    return divergence + DISTANCE_WEIGHT * distance


def mined_loss(losses: Tensor, labelled: Tensor, mining: Mining) -> Tensor:
    """The mean of the hardest labelled losses [batch, points]: per photo in OHKM, per batch in B-OHKM."""
    if mining != "ohkm":
        losses, labelled = losses.reshape(1, -1), labelled.reshape(1, -1)
    quota = (labelled.sum(1, keepdim=True) * (1 if mining == "none" else HARD_SHARE)).round()
    hardest_first = losses.masked_fill(~labelled, -1).sort(1, descending=True).values
    kept = torch.arange(losses.shape[1], device=losses.device) < quota
    return (hardest_first * kept).sum() / kept.sum().clamp(min=1)
