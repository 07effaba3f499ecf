"""What the networks' trainers share."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from fgkg.vision.options import Runtime
from fgkg.vision.runtime.compiling import calibrate
from fgkg.vision.runtime.dino import PATCH
from fgkg.vision.runtime.runner import Network, Pixels
from fgkg.weights.files import write_weights

Losses = dict[str, torch.Tensor]
"""One batch's losses by name. Their sum is minimised."""


def warm_up_then_cosine(step: int, steps: int) -> float:
    """Rises over the first 5% of the steps, and falls along a cosine."""
    return min(1, (step + 1) / (0.05 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


def data_loader(data: Dataset[Any], batch_size: int | None, workers: int, **options: Any) -> DataLoader[Any]:
    """On Linux its workers are forked, since Python's default would run the caller's script again."""
    start = "fork" if workers and sys.platform == "linux" else None
    return DataLoader(data, batch_size, num_workers=workers, multiprocessing_context=start, **options)


def optimise(
    batches: Iterable[Losses],
    optimisers: Sequence[torch.optim.Optimizer],
    steps: range,
    max_norm: float,
    schedule: Callable[[int, int], float] = warm_up_then_cosine,
) -> Iterator[tuple[int, Losses]]:
    """Takes a step for each batch's losses, and yields them with the number of steps done.

    `schedule` scales the learning rates. To resume, load the optimisers' state and start `steps` later.
    """

    def rate(step: int) -> float:
        return schedule(step, steps.stop)

    parameters = [each for one in optimisers for group in one.param_groups for each in group["params"]]
    schedulers = [torch.optim.lr_scheduler.LambdaLR(one, rate, steps.start - 1) for one in optimisers]
    for done, losses in enumerate(batches, steps.start + 1):
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(parameters, max_norm)
        for optimiser, scheduler in zip(optimisers, schedulers, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            scheduler.step()
        yield done, losses


def frozen_backbone(
    backbone: torch.nn.Module, pictures: Iterable[Pixels], folder: Path, device: str, runtime: Runtime
) -> Network:
    """A copy of the backbone for computing features once. Its int8 calibration is written in `folder`."""
    file = folder / "calibration.safetensors"
    write_weights(file, "calibration", calibrate(backbone, pictures), {})
    return Network(type(backbone).__module__, lambda: deepcopy(backbone), file, PATCH, device, runtime)
