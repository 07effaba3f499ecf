"""Trains only MDDNet's head, on backbone features that are computed once. A CPU is enough for that."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file
from torch import Tensor

from fgkg.domain.arguments import Report
from fgkg.domain.landmarks import LabelledGarment
from fgkg.readers.photos import load_photo
from fgkg.vision.landmarks.crops import AugmentedCrops
from fgkg.vision.landmarks.fitting import LandmarkTraining, int8_calibration, optimise, save_mddnet
from fgkg.vision.landmarks.heatmaps import SIDE
from fgkg.vision.landmarks.mddnet import FEATURES, Backbone, MddNet
from fgkg.vision.options import VisionOptions
from fgkg.vision.runtime.dino import PATCH
from fgkg.vision.runtime.runner import Network, load_runner

BATCH = 16
AUGMENTATION = 0.3
"""Mild, since each garment is seen in one crop only."""

Examples = tuple[NDArray[np.float16], NDArray[np.float32]]
"""Features [garments, rows, columns, FEATURES] and points [garments, 8, 2]."""


def backbone_features(
    crops: AugmentedCrops, scratch: Path, options: VisionOptions, report: Report
) -> Examples:
    """The features are kept in a file in `scratch`: they take 0.4 MB a garment."""
    calibration = scratch / "calibration.safetensors"
    save_file(int8_calibration(Backbone(), crops.garments, load_photo, "dino"), calibration)
    run = load_runner(
        Network("landmark-backbone", Backbone, calibration, PATCH), options.device, options.runtime
    )
    shape = (len(crops), SIDE // PATCH, SIDE // PATCH, FEATURES)
    features = np.lib.format.open_memmap(scratch / "features.npy", "w+", np.float16, shape)
    points = np.empty((len(crops), 8, 2), np.float32)
    for index in range(len(crops)):
        pixels, points[index] = crops[index]
        features[index] = torch.from_numpy(run(pixels[None])[0][0]).half().permute(1, 2, 0).numpy()
        report("reading photos", index + 1, len(crops))
    return features, points


def fit_head(examples: Examples, run: LandmarkTraining, report: Report) -> MddNet:
    torch.manual_seed(run.seed)
    network = MddNet(run.blocks)
    head = network.head.train().to(memory_format=torch.channels_last)
    features, points = examples
    batches = [batch.numpy() for _ in range(run.epochs) for batch in torch.randperm(len(points)).split(BATCH)]

    def outputs() -> Iterator[tuple[Tensor, Tensor]]:
        for batch in batches:
            maps = torch.from_numpy(features[batch]).float().permute(0, 3, 1, 2)
            yield head(maps), torch.from_numpy(points[batch])

    optimise(outputs(), len(batches), [{"params": list(head.parameters()), "lr": 5e-3}], run.mining, report)
    return network.eval()


def train_head(
    garments: Sequence[LabelledGarment],
    out: Path,
    run: LandmarkTraining,
    options: VisionOptions,
    report: Report,
) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    crops = AugmentedCrops(garments, load_photo, run.seed, AUGMENTATION)
    # Beside the output, because the system's temporary folder is often held in memory.
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        network = fit_head(backbone_features(crops, Path(scratch), options, report), run, report)
    save_mddnet(network.state_dict(), garments, load_photo, out, run)
