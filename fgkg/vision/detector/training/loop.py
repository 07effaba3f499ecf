"""The detector's training loop, which resumes from its checkpoint."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from fgkg.domain.errors import InputError
from fgkg.domain.files import atomic_write
from fgkg.domain.machine import usable_cores
from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.detector.training.batches import Batch, Batches
from fgkg.vision.detector.training.frozen import CachedPicture, augmented, shuffled
from fgkg.vision.detector.training.loss import detector_losses
from fgkg.vision.detector.training.muon import Muon
from fgkg.vision.runtime.dino import DEPTH
from fgkg.vision.training import Losses, data_loader, optimise, warm_up_then_cosine

log = logging.getLogger(__name__)
LAYER_DECAY = 0.8
FIRST_AND_LAST_LAYERS = (
    "fine_pixels", "naming.1", "placing.2", "prototypes", "parsing", "ownership",
    "renaming", "moving", "meanings",
)  # fmt: skip
"""These learn with AdamW, and the hidden layers with Muon."""


@dataclass(frozen=True)
class Schedule:
    steps: int = 6000
    batch_size: int = 4
    head_rate: float = 1e-3
    backbone_rate: float = 1e-4
    seed: int = 0
    save_every: int = 200


def fit_detector(
    network: DetectorNetwork,
    batches: Batches,
    cached: Sequence[CachedPicture],
    schedule: Schedule,
    device: str,
    file: Path,
) -> DetectorNetwork:
    """Trains the heads on the `cached` pictures or, with none, the whole network on fresh `batches`.

    It goes on from the checkpoint in `file`. A whole network is returned as its weights' running average.
    """
    torch.manual_seed(schedule.seed)
    network.to(device).train()
    optimisers = _head_optimisers(network) if cached else [_optimiser(network, schedule)]
    decay = 0 if cached else 1 - min(1, 48 / schedule.steps)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay))
    stateful: list[Any] = [network, average, *optimisers]
    run, steps = [asdict(schedule), len(batches.samples), len(cached)], range(schedule.steps)
    if file.exists():
        saved = torch.load(file, "cpu", weights_only=True)
        if saved["run"] != run:
            raise InputError(
                f"{file.parent} is from a run with other data or settings; delete it to start afresh"
            )
        for one, state in zip(stateful, saved["states"], strict=True):
            one.load_state_dict(state)
        steps = steps[saved["done"] :]
        log.info("resuming after step %d", steps.start)

    def batch_losses() -> Iterator[Losses]:
        on_gpu = device != "cpu"
        if cached:
            order = islice(shuffled(cached, schedule.batch_size, schedule.seed), steps.start, steps.stop)
            for batch, maps in map(augmented, order):
                yield detector_losses(network, network.dense(batch.pixels, maps), batch)
            return
        workers = min(usable_cores() - 1, 15) if on_gpu else 0
        for loaded in data_loader(batches, None, workers, sampler=steps, pin_memory=on_gpu):
            batch = Batch(*(tensor.to(device, non_blocking=True) for tensor in loaded))
            with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu):
                dense = network.dense(batch.pixels)
            yield detector_losses(network, dense, batch)

    recent, rate = [], _hold_then_fall if cached else warm_up_then_cosine
    for done, losses in optimise(batch_losses(), optimisers, steps, 5.0, rate):
        if done % 4 == 0 or done == schedule.steps:
            average.update_parameters(network)
        recent.append(torch.stack(list(losses.values())).detach())
        if done % 50 == 1:
            means = zip(losses, torch.stack(recent).mean(0), strict=True)
            log.info("step %d: %s", done, ", ".join(f"{name} {mean:.3f}" for name, mean in means))
            recent.clear()
        if done % schedule.save_every == 0:
            states = [one.state_dict() for one in stateful]
            with atomic_write(file) as draft:
                torch.save({"run": run, "done": done, "states": states}, draft)
    assert isinstance(average.module, DetectorNetwork)
    return average.module.eval()


def _hold_then_fall(step: int, steps: int) -> float:
    return min(1, (step + 1) / 40, 1.4 * (1.01 - step / steps))


def _head_optimisers(network: DetectorNetwork) -> list[torch.optim.Optimizer]:
    hidden: list[torch.Tensor] = []
    others: list[torch.Tensor] = []
    for name, weight in network.to(memory_format=torch.channels_last).named_parameters():
        if not name.startswith("backbone."):
            large = weight.ndim > 1 and min(weight.shape[:2]) > 16
            outer = any(part in name for part in FIRST_AND_LAST_LAYERS)
            (hidden if large and not outer else others).append(weight)
    return [Muon(hidden, 2.5e-3), torch.optim.AdamW(others, 3e-3, (0.9, 0.99))]


def _optimiser(network: DetectorNetwork, schedule: Schedule) -> torch.optim.Optimizer:
    """Earlier blocks of the backbone learn more slowly, and its embeddings not at all."""
    network.backbone.embeddings.requires_grad_(False)
    groups: dict[tuple[float, float], list[torch.Tensor]] = {}
    for name, parameter in network.named_parameters():
        rate = schedule.backbone_rate if name.startswith("backbone.") else schedule.head_rate
        if name.startswith("backbone.blocks."):
            rate *= LAYER_DECAY ** (DEPTH - 1 - int(name.split(".")[2]))
        if parameter.requires_grad:
            groups.setdefault((rate, 0.05 if parameter.ndim > 1 else 0), []).append(parameter)
    return torch.optim.AdamW(
        [{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()],
        betas=(0.9, 0.99),
        fused=True,
    )
