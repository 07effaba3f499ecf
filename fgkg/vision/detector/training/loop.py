"""Runs the detector's training resumably, and fine-tunes the whole network on a GPU."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader

from fgkg.domain.errors import InputError
from fgkg.domain.files import atomic_write
from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.detector.training.batches import Batch, Batches
from fgkg.vision.detector.training.loss import detector_losses
from fgkg.vision.detector.training.samples import Sample
from fgkg.vision.runtime.dino import DEPTH
from fgkg.vision.training import Losses, Rate, optimise, warm_up_then_cosine

log = logging.getLogger(__name__)
LAYER_DECAY = 0.8


@dataclass(frozen=True)
class Schedule:
    steps: int = 6000
    batch_size: int = 4
    head_rate: float = 1e-3
    backbone_rate: float = 1e-4
    seed: int = 0
    save_every: int = 200


def resumable_steps(
    losses_of: Callable[[range], Iterable[Losses]],
    stateful: Sequence[Any],
    rate: Rate,
    schedule: Schedule,
    samples: int,
    file: Path,
) -> Iterator[int]:
    """Trains, and yields the number of steps done after each. It goes on from the checkpoint in `file`.

    `losses_of` gives the losses of a range of steps. `stateful` holds the networks and their optimisers.
    """
    run, start = (
        {**asdict(schedule), "samples": samples, "types": [type(one).__name__ for one in stateful]},
        0,
    )
    if file.exists():
        saved = torch.load(file, "cpu", weights_only=True)
        if saved["run"] != run:
            raise InputError(
                f"{file.parent} is from a run with other data or settings; delete it to start afresh"
            )
        for one, state in zip(stateful, saved["states"], strict=True):
            one.load_state_dict(state)
        start = saved["done"]
        log.info("resuming after step %d", start)
    optimisers = [one for one in stateful if isinstance(one, torch.optim.Optimizer)]
    recent = []
    for done, losses in optimise(losses_of(range(start, schedule.steps)), optimisers, rate, 5.0, start):
        yield done
        recent.append(torch.stack(list(losses.values())).detach())
        if done % 50 == 1:
            means = zip(losses, torch.stack(recent).mean(0), strict=True)
            log.info("step %d: %s", done, ", ".join(f"{name} {mean:.3f}" for name, mean in means))
            recent.clear()
        if done % schedule.save_every == 0:
            with atomic_write(file) as draft:
                torch.save(
                    {"run": run, "done": done, "states": [one.state_dict() for one in stateful]}, draft
                )


def fit_detector(
    network: DetectorNetwork, samples: Sequence[Sample], schedule: Schedule, device: str, file: Path
) -> DetectorNetwork:
    """Trains the backbone and the heads, and returns the running average of their weights."""
    torch.manual_seed(schedule.seed)
    on_gpu = device != "cpu"
    optimiser = _optimiser(network.to(device).train(), schedule)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - min(1, 48 / schedule.steps)))
    batches = Batches(samples, network.garments, network.parts, schedule.batch_size, schedule.seed)
    workers = min((os.cpu_count() or 1) - 1, 15) if on_gpu else 0

    def losses_of(steps: range) -> Iterator[Losses]:
        for loaded in DataLoader(batches, None, sampler=steps, num_workers=workers, pin_memory=on_gpu):
            batch = Batch(*(tensor.to(device, non_blocking=True) for tensor in loaded))
            with torch.autocast(torch.device(device).type, torch.bfloat16, enabled=on_gpu):
                dense = network.dense(batch.pixels)
            yield detector_losses(network, dense, batch)

    rate = warm_up_then_cosine(schedule.steps, floor=0.02)
    for done in resumable_steps(losses_of, [network, average, optimiser], rate, schedule, len(samples), file):
        if done % 4 == 0 or done == schedule.steps:
            average.update_parameters(network)
    assert isinstance(average.module, DetectorNetwork)
    return average.module.eval()


def _optimiser(network: DetectorNetwork, schedule: Schedule) -> torch.optim.Optimizer:
    """Earlier blocks of the backbone learn more slowly, and its patch embedding not at all."""
    network.backbone.patches.requires_grad_(False)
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
