"""Trains the detector's heads alone, on backbone features that are computed once: what a CPU can afford."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch

from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.detector.training.batches import Batch
from fgkg.vision.detector.training.loop import Checkpoint, Schedule
from fgkg.vision.detector.training.loss import detector_losses
from fgkg.vision.detector.training.muon import Muon
from fgkg.vision.detector.training.views import CLOSE_SHAPES, View

FIRST_AND_LAST_LAYERS = (
    "fine_pixels", "naming.1", "placing.2", "prototypes", "parsing", "ownership",
    "renaming", "moving", "meanings",
)  # fmt: skip
RATES = (2.5e-3, 3e-3)
"""Muon's for the hidden layers, and AdamW's for the rest."""


def fit_heads(
    network: DetectorNetwork,
    views: Sequence[View],
    schedule: Schedule,
    file: Path,
    report: Callable[[str], None],
) -> DetectorNetwork:
    torch.manual_seed(schedule.seed)
    network.backbone.requires_grad_(False)
    for weight in (one for one in network.train().parameters() if one.ndim == 4):
        weight.data = weight.data.contiguous(memory_format=torch.channels_last)
    learning = {name: one for name, one in network.named_parameters() if one.requires_grad}
    hidden = {
        name
        for name, one in learning.items()
        if one.ndim > 1
        and min(one.shape[:2]) > 16
        and not any(part in name for part in FIRST_AND_LAST_LAYERS)
    }
    muon = Muon([one for name, one in learning.items() if name in hidden], RATES[0])
    adam = torch.optim.AdamW(
        [one for name, one in learning.items() if name not in hidden], RATES[1], (0.9, 0.99)
    )
    checkpoint = Checkpoint(
        file, schedule, len(views), {"network": network, "muon": muon, "adam": adam}, report
    )
    start = checkpoint.resume()
    for step, chosen in islice(enumerate(_shuffled(views, schedule)), start, schedule.steps):
        batch, maps = _augmented(chosen)
        losses = detector_losses(network, network.dense(batch.pixels, maps), batch)
        network.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(learning.values(), 5.0)
        for optimiser, rate in zip((muon, adam), RATES, strict=True):
            optimiser.param_groups[0]["lr"] = rate * min(
                1, (step + 1) / 40, 1.4 * (1.01 - step / schedule.steps)
            )
            optimiser.step()
        checkpoint.after(step + 1, losses)
    return network.eval()


def _shuffled(views: Sequence[View], schedule: Schedule) -> Iterator[list[View]]:
    """Batches of one shape, without end. Fully labelled views are in every pass, others in two of three."""
    for epoch in count():
        random = np.random.default_rng([schedule.seed, epoch])
        by_shape = defaultdict(list)
        for index in random.permutation(len(views)):
            if views[index]["labelled"].all() or random.random() < 2 / 3:
                by_shape[views[index]["pixels"].shape[:2]].append(views[index])
        batches = [
            group[start : start + size]
            for shape, group in by_shape.items()
            for size in [schedule.batch_size * (1 if shape in CLOSE_SHAPES else 2)]
            for start in range(0, len(group), size)
        ]
        yield from (batches[index] for index in random.permutation(len(batches)))


def _augmented(views: Sequence[View]) -> tuple[Batch, torch.Tensor]:
    """Mirrored features are close enough to the features of the mirrored picture."""
    batch = Batch(*(torch.stack([view[name] for view in views]) for name in Batch._fields))
    maps = torch.stack([view["maps"] for view in views])
    if torch.rand(()) < 0.5:
        maps = maps.flip(3)
        batch = batch._replace(
            pixels=batch.pixels.flip(2),
            instances=batch.instances.flip(2),
            parsing=batch.parsing.flip(2),
            boxes=batch.boxes[..., [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1])
            + torch.tensor([1, 0, 1, 0]) * batch.pixels.shape[2],
        )
    maps = maps.contiguous(memory_format=torch.channels_last).float()
    return batch, torch.nn.functional.dropout2d(maps, 0.1, inplace=True)
