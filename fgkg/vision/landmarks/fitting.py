"""Trains MDDNet, with batch-level online hard keypoint mining (B-OHKM)."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.utils.data import DataLoader

from fgkg.domain.arguments import Report
from fgkg.domain.landmarks import LabelledGarment
from fgkg.vision.landmarks.crops import AugmentedCrops, LoadPhoto
from fgkg.vision.landmarks.heatmaps import cell_centres, crop, frame_of
from fgkg.vision.landmarks.mddnet import ADAPTER, HEATMAP_SIDE, Backbone, Blocks, MddNet, load_mddnet
from fgkg.vision.runtime.compiling import calibrate
from fgkg.weights.files import pack, write_weights

Mining = Literal["none", "ohkm", "b-ohkm"]

HARD_SHARE = 0.7
"""Mining trains on this share of the labelled points."""

RANK = 48
TARGET_SPREAD = 0.04
DISTANCE_WEIGHT = 10.0


@dataclass(frozen=True)
class LandmarkTraining:
    blocks: Blocks = "mdd"
    mining: Mining = "b-ohkm"
    epochs: int = 10
    seed: int = 0


class LowRankChange(nn.Module):
    """LoRA (Hu et al. 2022): the backbone adapts, and what it learns still fits in a few megabytes."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(RANK, layer.in_features) / math.sqrt(layer.in_features))
        self.up = nn.Parameter(torch.zeros(layer.out_features, RANK))

    def forward(self, weight: Tensor) -> Tensor:
        return weight + (self.up @ self.down).float()


def keypoint_losses(logits: Tensor, points: Tensor, cells: Tensor) -> Tensor:
    """[batch, 8]: each heatmap's divergence from a Gaussian on its point, plus its mean's distance."""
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


def optimise(
    outputs: Iterable[tuple[Tensor, Tensor]],
    steps: int,
    groups: list[dict[str, Any]],
    mining: Mining,
    report: Report,
) -> None:
    """Takes one step on the parameter `groups` for each batch of heatmap logits and true points."""
    parameters = [parameter for group in groups for parameter in group["params"]]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)

    def warm_then_cosine(step: int) -> float:
        return min(1, (step + 1) / (0.05 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2

    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, warm_then_cosine)
    cells = torch.tensor(cell_centres(HEATMAP_SIDE), dtype=torch.float32, device=parameters[0].device)
    for step, (logits, points) in enumerate(outputs, 1):
        optimiser.zero_grad()
        losses = keypoint_losses(logits, points.nan_to_num(), cells)
        mined_loss(losses, ~points[..., 0].isnan(), mining).backward()
        nn.utils.clip_grad_norm_(parameters, 2.0)
        optimiser.step()
        schedule.step()
        report("training", step, steps)


def int8_calibration(
    backbone: nn.Module, garments: Sequence[LabelledGarment], load_photo: LoadPhoto, within: str
) -> dict[str, Tensor]:
    crops = (crop(load_photo(one.path), frame_of(one.view)) for one in garments[:12])
    return calibrate(backbone.eval(), (torch.tensor(pixels)[None] for pixels in crops), within)


def save_mddnet(
    tensors: dict[str, Tensor],
    garments: Sequence[LabelledGarment],
    load_photo: LoadPhoto,
    out: Path,
    run: LandmarkTraining,
) -> None:
    packed = pack(tensors, Backbone().state_dict(prefix="backbone."))
    write_weights(out, "landmarks", packed, asdict(run))
    calibration = int8_calibration(load_mddnet(out), garments, load_photo, "backbone")
    write_weights(out, "landmarks", packed | calibration, asdict(run))


def train_adapted(
    garments: Sequence[LabelledGarment],
    load_photo: LoadPhoto,
    out: Path,
    run: LandmarkTraining,
    device: str,
    report: Report,
) -> None:
    """Trains the head and adapts the backbone, on new crops in every epoch. This needs a GPU's speed."""
    torch.manual_seed(run.seed)
    on_gpu = device != "cpu"
    network = MddNet(run.blocks, drop_rate=0.1)
    for parameter in network.backbone.parameters():
        parameter.requires_grad = parameter.ndim == 1
    layers = {name: one for name, one in network.backbone.named_modules() if isinstance(one, nn.Linear)}
    adapters = {name: LowRankChange(layer) for name, layer in layers.items()}
    for name, layer in layers.items():
        parametrize.register_parametrization(layer, "weight", adapters[name])
    network.to(device).train()

    shuffler = np.random.default_rng(run.seed)
    order = [garments[at] for _ in range(run.epochs) for at in shuffler.permutation(len(garments))]
    workers = min(4, os.cpu_count() or 1) if on_gpu else 0
    loader = DataLoader(
        AugmentedCrops(order, load_photo, run.seed), 64, num_workers=workers, pin_memory=on_gpu
    )

    def forward(batch: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        pixels, points = (tensor.to(device, non_blocking=True) for tensor in batch)
        with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu):
            return network(pixels)[0], points

    backbone = [one for one in network.backbone.parameters() if one.requires_grad]
    groups = [
        {"params": list(network.head.parameters()), "lr": 3e-3},
        {"params": [one for one in backbone if one.ndim == 1], "lr": 1e-4, "weight_decay": 0.0},
        {"params": [one for one in backbone if one.ndim > 1], "lr": 4e-4},
    ]
    optimise(map(forward, loader), len(loader), groups, run.mining, report)

    factors: dict[str, Tensor] = {}
    for name, layer in layers.items():
        factors |= adapters[name].state_dict(prefix=f"{ADAPTER}{name}.")
        parametrize.remove_parametrizations(layer, "weight", leave_parametrized=False)
    save_mddnet(network.state_dict() | factors, garments, load_photo, out, run)
