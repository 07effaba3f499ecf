"""Fine-tunes the detector, resumably."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader

from fgkg.domain.errors import InputError
from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.detector.training.batches import Batch, Batches
from fgkg.vision.detector.training.loss import detector_losses
from fgkg.vision.detector.training.samples import Sample
from fgkg.vision.runtime.dino import DEPTH

LAYER_DECAY = 0.8


@dataclass(frozen=True)
class Schedule:
    steps: int = 6000
    batch_size: int = 4
    head_rate: float = 1e-3
    backbone_rate: float = 1e-4
    seed: int = 0
    save_every: int = 200


class Checkpoint:
    """Saves a run now and then, and goes on from the last save."""

    def __init__(
        self,
        file: Path,
        schedule: Schedule,
        samples: int,
        stateful: dict[str, Any],
        report: Callable[[str], None],
    ) -> None:
        self.file, self.stateful, self.report = file, stateful, report
        self.save_every = schedule.save_every
        self.run = {**asdict(schedule), "samples": samples, "holders": sorted(stateful)}
        self.losses: list[dict[str, torch.Tensor]] = []

    def resume(self) -> int:
        """The number of steps already done."""
        if not self.file.exists():
            return 0
        saved = torch.load(self.file, "cpu", weights_only=True)
        if saved["run"] != self.run:
            raise InputError(
                f"{self.file.parent} is from a run with other data or settings; delete it to start afresh"
            )
        for name, holder in self.stateful.items():
            holder.load_state_dict(saved[name])
        self.report(f"resuming after step {saved['done']}")
        return int(saved["done"])

    def after(self, done: int, losses: dict[str, torch.Tensor]) -> None:
        self.losses.append({name: loss.detach() for name, loss in losses.items()})
        if done % 50 == 1:
            means = {name: torch.stack([step[name] for step in self.losses]).mean() for name in losses}
            self.report(f"step {done}: " + ", ".join(f"{name} {mean:.3f}" for name, mean in means.items()))
            self.losses.clear()
        if done % self.save_every == 0:
            states = {name: holder.state_dict() for name, holder in self.stateful.items()}
            torch.save({"run": self.run, "done": done, **states}, self.file.with_suffix(".partial"))
            self.file.with_suffix(".partial").replace(self.file)


def fit_detector(
    network: DetectorNetwork,
    samples: Sequence[Sample],
    schedule: Schedule,
    device: str,
    file: Path,
    report: Callable[[str], None],
) -> DetectorNetwork:
    """Gives the running average of the weights."""
    torch.manual_seed(schedule.seed)
    on_gpu = device != "cpu"
    network.to(device).train()
    optimiser = _optimiser(network, schedule)
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _rate(step, schedule.steps))
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - min(1, 48 / schedule.steps)))
    stateful = {"network": network, "optimiser": optimiser, "rates": rates, "average": average}
    checkpoint = Checkpoint(file, schedule, len(samples), stateful, report)
    steps = range(checkpoint.resume(), schedule.steps)
    batches = Batches(samples, network.garments, network.parts, schedule.batch_size, schedule.seed)
    workers = min((os.cpu_count() or 1) - 1, 15) if on_gpu else 0
    loader = DataLoader(batches, None, sampler=steps, num_workers=workers, pin_memory=on_gpu)
    for done, loaded in enumerate(loader, steps.start + 1):
        batch = Batch(*(tensor.to(device, non_blocking=True) for tensor in loaded))
        with torch.autocast(torch.device(device).type, torch.bfloat16, enabled=on_gpu):
            dense = network.dense(batch.pixels)
        losses = detector_losses(network, dense, batch)
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
        rates.step()
        if done % 4 == 0 or done == schedule.steps:
            average.update_parameters(network)
        checkpoint.after(done, losses)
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


def _rate(step: int, steps: int) -> float:
    return min(1, (step + 1) / (0.05 * steps)) * (0.02 + 0.49 * (1 + math.cos(math.pi * step / steps)))
