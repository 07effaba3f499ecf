"""Trains MDDNet: its head alone, on features that are computed once, or with an adapted backbone."""

import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from fgkg.datasets.deepfashion import read_landmarks
from fgkg.domain.arguments import Report
from fgkg.domain.errors import InputError
from fgkg.domain.landmarks import LabelledGarment
from fgkg.domain.machine import usable_cores
from fgkg.readers.photos import load_photo
from fgkg.vision.landmarks.crops import AugmentedCrops
from fgkg.vision.landmarks.evaluate import LandmarkError, measure_landmarks
from fgkg.vision.landmarks.heatmaps import SIDE, crop, frame_of
from fgkg.vision.landmarks.loss import Mining, keypoint_losses, mined_loss
from fgkg.vision.landmarks.mddnet import ADAPTER, TAPS, Blocks, MddNet, load_mddnet
from fgkg.vision.landmarks.model import LandmarkReader
from fgkg.vision.options import VisionOptions
from fgkg.vision.runtime.compiling import calibrate
from fgkg.vision.runtime.dino import PATCH, WIDTH
from fgkg.vision.runtime.runner import Runner, resolve_device
from fgkg.vision.training import data_loader, frozen_backbone, optimise
from fgkg.weights.files import Tensors, pack, write_weights

VALIDATION_EVERY = 10
RANK = 48
HEAD_BATCH = 16
HEAD_AUGMENTATION = 0.3
"""Mild, since the head sees each garment in one crop only."""

Garments = Sequence[LabelledGarment]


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


def train_landmarks(
    folder: Path, out: Path, run: LandmarkTraining, adapt: bool, options: VisionOptions, report: Report
) -> list[LandmarkError]:
    """Writes a model to `out`, and returns its error on every tenth photo, which it is not trained on."""
    garments = read_landmarks(folder, "train")
    # By photo, so that two garments of one person never fall on both sides.
    held_out = set(list(dict.fromkeys(one.path for one in garments))[::VALIDATION_EVERY])
    training = [one for one in garments if one.path not in held_out]
    if not training:
        raise InputError(f"{folder} has one labelled photo; training needs at least two")
    out.parent.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(run.seed)
    network = MddNet(run.blocks, drop_rate=0.1)
    pretrained = deepcopy(network.backbone.state_dict(prefix="backbone."))
    typical = [crop(load_photo(one.path), frame_of(one.view)) for one in training[:12]]
    factors: Tensors = {}
    if adapt:
        factors = _fit_adapted(network, training, run, resolve_device(options.device), report)
    else:
        # Beside the output, because the system's temporary folder is often held in memory.
        with tempfile.TemporaryDirectory(dir=out.parent) as name:
            backbone = frozen_backbone(network.backbone, typical, Path(name), options.device, options.runtime)
            _fit_head(network.head, backbone, Path(name) / "features.npy", training, run, report)
    packed = pack({**network.state_dict(), **factors}, pretrained)
    write_weights(out, "landmarks", packed, asdict(run))
    write_weights(out, "landmarks", packed | calibrate(load_mddnet(out), typical, "backbone"), asdict(run))
    validation = [one for one in garments if one.path in held_out]
    return measure_landmarks(LandmarkReader(options, out), validation, training, report)


def _fit_head(
    head: nn.Module, backbone: Runner, file: Path, garments: Garments, run: LandmarkTraining, report: Report
) -> None:
    """Trains the head alone. The backbone's features, 0.4 MB a garment, are kept in `file`."""
    crops = AugmentedCrops(garments, run.seed, HEAD_AUGMENTATION)
    shape = (len(crops), SIDE // PATCH, SIDE // PATCH, len(TAPS) * WIDTH)
    features = np.lib.format.open_memmap(file, "w+", np.float16, shape)
    points = np.empty((len(crops), 8, 2), np.float32)
    for index in range(len(crops)):
        pixels, points[index] = crops[index]
        features[index] = np.moveaxis(backbone(pixels[None])[0][0], 0, -1)
        report("reading photos", index + 1, len(crops))

    head.train().to(memory_format=torch.channels_last)
    batches = [one.numpy() for _ in range(run.epochs) for one in torch.randperm(len(crops)).split(HEAD_BATCH)]

    def outputs() -> Iterator[tuple[Tensor, Tensor]]:
        for batch in batches:
            maps = torch.from_numpy(features[batch]).float().permute(0, 3, 1, 2)
            yield head(maps), torch.from_numpy(points[batch])

    _fit(outputs(), len(batches), [{"params": list(head.parameters()), "lr": 5e-3}], run.mining, report)


def _fit_adapted(
    network: MddNet, garments: Garments, run: LandmarkTraining, device: str, report: Report
) -> Tensors:
    """Trains the head and adapts the backbone, on new crops in every epoch. Returns the adapters' factors."""
    on_gpu = device != "cpu"
    for parameter in network.backbone.parameters():
        parameter.requires_grad = parameter.ndim == 1
    layers = {name: one for name, one in network.backbone.named_modules() if isinstance(one, nn.Linear)}
    adapters = {name: LowRankChange(layer) for name, layer in layers.items()}
    for name, layer in layers.items():
        parametrize.register_parametrization(layer, "weight", adapters[name])
    network.to(device).train()

    shuffler = np.random.default_rng(run.seed)
    order = [garments[at] for _ in range(run.epochs) for at in shuffler.permutation(len(garments)).tolist()]
    workers = min(4, usable_cores()) if on_gpu else 0
    loader = data_loader(AugmentedCrops(order, run.seed), 64, workers, pin_memory=on_gpu)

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
    _fit(map(forward, loader), len(loader), groups, run.mining, report)

    factors: dict[str, Tensor] = {}
    for name, layer in layers.items():
        factors |= adapters[name].state_dict(prefix=f"{ADAPTER}{name}.")
        parametrize.remove_parametrizations(layer, "weight", leave_parametrized=False)
    return factors


def _fit(
    outputs: Iterable[tuple[Tensor, Tensor]],
    steps: int,
    groups: list[dict[str, Any]],
    mining: Mining,
    report: Report,
) -> None:
    """Takes one step on the parameter `groups` for each batch of heatmap logits and true points."""
    losses = (
        {"points": mined_loss(keypoint_losses(logits, points.nan_to_num()), ~points[..., 0].isnan(), mining)}
        for logits, points in outputs
    )
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    for done, _ in optimise(losses, [optimiser], range(steps), max_norm=2.0):
        report("training", done, steps)
