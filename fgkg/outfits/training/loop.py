"""The loop and the batches that every outfit model is trained with."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from fgkg.outfits.graphs import PADDING, OutfitBatch, Rows, padded
from fgkg.outfits.questions import Outfits, Rivals

M = TypeVar("M", bound=nn.Module)
_FEWEST_STEPS = 8


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int
    rate: float
    weight_decay: float
    patience: int = 3
    averaging: float = 0.95
    """What is judged and kept is this running average of the weights."""


def fit(
    module: M,
    outfits: Outfits,
    loss: Callable[[Rows], Tensor],
    merit: Callable[[M], float] | None,
    schedule: Schedule,
    random: np.random.Generator,
) -> None:
    """Leaves `module` at its epoch of highest `merit`, or else its last. `loss` takes padded outfits."""
    optimiser = torch.optim.AdamW(
        module.parameters(), schedule.rate, weight_decay=schedule.weight_decay, fused=True
    )
    average = AveragedModel(module, multi_avg_fn=get_ema_multi_avg_fn(schedule.averaging)).eval()
    best, best_epoch, best_state = -np.inf, 0, module.state_dict()
    for epoch in range(schedule.epochs):
        module.train()
        for members in _batches(outfits, schedule.batch, random):
            optimiser.zero_grad()
            loss(members).backward()
            optimiser.step()
            average.update_parameters(module)
        with torch.no_grad():
            value = merit(average.module) if merit else epoch  # type: ignore[arg-type]
        if value > best:
            best, best_epoch, best_state = value, epoch, copy.deepcopy(average.module.state_dict())
        elif epoch - best_epoch >= schedule.patience:
            break
    module.load_state_dict(best_state)
    module.eval()


def _batches(outfits: Outfits, size: int, random: np.random.Generator) -> Iterator[Rows]:
    """A small set is gone through several times, so that an epoch always moves the weights."""
    count = -(-len(outfits) // size)
    for _ in range(-(-_FEWEST_STEPS // count)):
        for positions in np.array_split(random.permutation(len(outfits)), count):
            yield padded([outfits[position] for position in positions])


def with_one_replaced(members: Rows, rivals: list[Rivals], random: np.random.Generator) -> Rows:
    """[rivals, outfits, longest]: each outfit with one and the same place filled by each of `rivals`."""
    places = np.arange(len(members)), random.integers((members != PADDING).sum(1))
    changed = np.repeat(members[None], len(rivals), 0)
    for outfits, source in zip(changed, rivals, strict=True):
        outfits[places] = source.draw(members[places])
    return changed


def with_all_replaced(members: Rows, rivals: Rivals) -> Rows:
    changed = members.copy()
    changed[members != PADDING] = rivals.draw(members[members != PADDING])
    return changed


def as_batch(members: Rows, device: torch.device) -> OutfitBatch:
    """From any number of leading dimensions."""
    return OutfitBatch(torch.as_tensor(members.reshape(-1, members.shape[-1]), device=device))


def dropped(features: Tensor, share: float) -> Tensor:
    """Dropout of single features."""
    return features * (torch.rand_like(features) >= share) / (1 - share)


def with_modalities_hidden(
    image: Tensor, text: Tensor, no_photo: float, no_title: float
) -> tuple[Tensor, Tensor]:
    """Takes the photo from a share of the items that have both, and the title from another share."""
    both = image.any(1, keepdim=True) & text.any(1, keepdim=True)
    chance = torch.rand_like(image[:, :1])
    return image * ~(both & (chance < no_photo)), text * ~(both & (chance > 1 - no_title))
