"""The training loop that the detector and the landmark model share."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import torch

Losses = dict[str, torch.Tensor]
"""One batch's losses by name. Their sum is minimised."""
Rate = Callable[[int], float]
"""From a step's number to the factor on every learning rate."""


def warm_up_then_cosine(steps: int, floor: float = 0.0) -> Rate:
    """Rises over the first 5% of the steps, and falls along a cosine to `floor`."""

    def rate(step: int) -> float:
        cosine = (1 + math.cos(math.pi * step / steps)) / 2
        return min(1, (step + 1) / (0.05 * steps)) * (floor + (1 - floor) * cosine)

    return rate


def optimise(
    batches: Iterable[Losses],
    optimisers: Sequence[torch.optim.Optimizer],
    rate: Rate,
    max_norm: float,
    start: int = 0,
) -> Iterator[tuple[int, Losses]]:
    """Takes a step for each batch's losses, and yields them with the number of steps done.

    To resume, load the optimisers' state first, and give the number of steps already done as `start`.
    """
    parameters = [
        one for optimiser in optimisers for group in optimiser.param_groups for one in group["params"]
    ]
    schedulers = [torch.optim.lr_scheduler.LambdaLR(optimiser, rate, start - 1) for optimiser in optimisers]
    for done, losses in enumerate(batches, start + 1):
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(parameters, max_norm)
        for optimiser, scheduler in zip(optimisers, schedulers, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            scheduler.step()
        yield done, losses
