"""Trains MDDNet, with batch-level online hard keypoint mining (B-OHKM)."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.utils.data import DataLoader, Dataset

from fgkg.domain.landmarks import MIRRORED, LabelledGarment
from fgkg.domain.photo import Photo
from fgkg.vision.compiling import calibrate
from fgkg.vision.dino import pretrained_state
from fgkg.vision.heatmaps import SIDE, cell_centres, crop, frame_of
from fgkg.vision.mddnet import ADAPTER, Blocks, MddNet, load_mddnet
from fgkg.vision.weight_files import pack, write_weights

Mining = Literal["none", "ohkm", "b-ohkm"]
LoadPhoto = Callable[[Path], Photo]

HARD_SHARE = 0.7
"""Mining trains on this share of the labelled points."""

RANK = 32
TARGET_SPREAD = 0.03
DISTANCE_WEIGHT = 10.0


@dataclass(frozen=True)
class LandmarkTraining:
    blocks: Blocks = "mdd"
    mining: Mining = "b-ohkm"
    epochs: int = 30
    batch_size: int = 64
    seed: int = 0


class LowRankChange(nn.Module):
    """LoRA (Hu et al. 2022): the backbone adapts, and what it learns still fits in a few megabytes."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(RANK, layer.in_features) / math.sqrt(layer.in_features))
        self.up = nn.Parameter(torch.zeros(layer.out_features, RANK))

    def forward(self, weight: Tensor) -> Tensor:
        return weight + (self.up @ self.down).float()


class AugmentedCrops(Dataset[tuple[NDArray[np.uint8], NDArray[np.float32]]]):
    """Every epoch's crops in one sequence, each with its points in the crop's frame."""

    def __init__(self, garments: Sequence[LabelledGarment], load_photo: LoadPhoto, run: LandmarkTraining):
        self.garments, self.load_photo, self.seed = garments, load_photo, run.seed
        shuffler = np.random.default_rng(run.seed)
        self.order = np.concatenate([shuffler.permutation(len(garments)) for _ in range(run.epochs)])

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, index: int) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        random = np.random.default_rng([self.seed, index])
        garment = self.garments[self.order[index]]
        mirrored = random.random() < 0.5
        # DeepFashion's boxes are loose and a detector's are tight, so the crop zooms in more than out.
        zoom = random.uniform(0.76, 1.14, 2) * (-1 if mirrored else 1, 1)
        turn = random.normal(0, 0.12) * (random.random() < 0.6)
        frame = frame_of(garment.box)
        frame[:, 2] += frame[:, :2] @ random.normal(0, 0.05, 2)
        frame[:, :2] = [[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]] @ (
            frame[:, :2] * zoom
        )
        points = (garment.points - frame[:, 2]) @ np.linalg.inv(frame[:, :2]).T
        points[(np.abs(points) > 1).any(1)] = np.nan
        pixels = _recolour(crop(self.load_photo(garment.path), frame), random)
        # Covered points keep their labels: that is how the network learns to place hidden ones.
        for _ in range(random.integers(3)):
            (x, y), (width, height) = random.integers(SIDE - 20, size=2), random.integers(20, 80, 2)
            pixels[y : y + height, x : x + width] = random.integers(256, size=3)
        return pixels, (points[MIRRORED] if mirrored else points).astype(np.float32)


def _recolour(pixels: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    mix = np.eye(3) * random.uniform(0.6, 1.2) + random.normal(0, 0.025, (3, 3))
    recoloured: NDArray[np.uint8] = cv2.transform(pixels, np.c_[mix, np.full(3, random.normal(0, 12))])
    return recoloured


def keypoint_losses(logits: Tensor, points: Tensor, cells: Tensor) -> Tensor:
    """[batch, 8]: each heatmap's divergence from a Gaussian on its point, plus its mean's distance."""
    log_heat = logits.float().flatten(2).log_softmax(-1)
    log_target = (-(cells - points[:, :, None]).square().sum(-1) / (2 * TARGET_SPREAD**2)).log_softmax(-1)
    divergence = (log_target.exp() * (log_target - log_heat)).sum(-1)
    distance: Tensor = (log_heat.exp() @ cells - points).norm(dim=-1)
    return divergence + DISTANCE_WEIGHT * distance


def mined_loss(losses: Tensor, labelled: Tensor, mining: Mining) -> Tensor:
    """The mean of the hardest labelled losses [batch, points]: per photo in OHKM, over the batch in B-OHKM."""
    if mining != "ohkm":
        losses, labelled = losses.reshape(1, -1), labelled.reshape(1, -1)
    quota = (labelled.sum(1, keepdim=True) * (1 if mining == "none" else HARD_SHARE)).round()
    hardest_first = losses.masked_fill(~labelled, -1).sort(1, descending=True).values
    kept = torch.arange(losses.shape[1], device=losses.device) < quota
    return (hardest_first * kept).sum() / kept.sum().clamp(min=1)


def train_mddnet(
    garments: Sequence[LabelledGarment],
    load_photo: LoadPhoto,
    out: Path,
    run: LandmarkTraining,
    device: str,
    report: Callable[[str, int, int], None],
) -> None:
    torch.manual_seed(run.seed)
    on_gpu = device != "cpu"
    network, pretrained = MddNet(run.blocks, drop_rate=0.1), pretrained_state("backbone.")
    network.load_state_dict(pretrained, strict=False)
    adapters = _adapt(network.backbone)
    network.to(device).train()
    loader = DataLoader(
        AugmentedCrops(garments, load_photo, run),
        run.batch_size,
        num_workers=min(4, os.cpu_count() or 1) if on_gpu else 0,
        pin_memory=on_gpu,
    )
    optimiser, schedule = _optimiser(network, len(loader), fused=on_gpu)
    cells = torch.tensor(cell_centres(64), dtype=torch.float32, device=device)
    for step, batch in enumerate(loader, 1):
        pixels, points = (tensor.to(device, non_blocking=True) for tensor in batch)
        with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu):
            (logits,) = network(pixels)
        losses = keypoint_losses(logits, points.nan_to_num(), cells)
        optimiser.zero_grad()
        mined_loss(losses, ~points[..., 0].isnan(), run.mining).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        report("training", step, len(loader))

    factors: dict[str, Tensor] = {}
    for name, adapter in adapters.items():
        factors |= adapter.state_dict(prefix=f"{ADAPTER}{name}.")
        parametrize.remove_parametrizations(network.backbone.get_submodule(name), "weight", False)
    tensors = pack(network.state_dict() | factors, pretrained)
    write_weights(out, "landmarks", tensors, asdict(run))
    samples = (torch.tensor(crop(load_photo(one.path), frame_of(one.box)))[None] for one in garments[:12])
    write_weights(out, "landmarks", tensors | calibrate(load_mddnet(out), samples, "backbone"), asdict(run))


def _adapt(backbone: nn.Module) -> dict[str, LowRankChange]:
    """Freezes the backbone's matrices, and gives each linear layer a low-rank change to learn."""
    for parameter in backbone.parameters():
        parameter.requires_grad = parameter.ndim == 1
    adapters = {}
    for name, layer in list(backbone.named_modules()):
        if isinstance(layer, nn.Linear):
            adapters[name] = LowRankChange(layer)
            parametrize.register_parametrization(layer, "weight", adapters[name])
    return adapters


def _optimiser(
    network: MddNet, steps: int, fused: bool
) -> tuple[torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler]:
    backbone = [one for one in network.backbone.parameters() if one.requires_grad]
    head = [one for name, one in network.named_parameters() if not name.startswith("backbone.")]
    groups = [
        {"params": [one for one in backbone if one.ndim == 1], "lr": 1e-4, "weight_decay": 0.0},
        {"params": [one for one in backbone if one.ndim > 1], "lr": 4e-4},
        {"params": head, "lr": 2e-3},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=fused)

    def warm_then_cosine(step: int) -> float:
        return min(1, (step + 1) / (0.05 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2

    return optimiser, torch.optim.lr_scheduler.LambdaLR(optimiser, warm_then_cosine)
