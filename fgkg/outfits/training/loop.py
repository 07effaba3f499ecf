"""The loop and the batches that every outfit model is trained with."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from fgkg.outfits.arrays import PADDING, OutfitRows, Rows, padded
from fgkg.outfits.models.tensors import Features
from fgkg.outfits.questions import NegativeSampler

_MIN_STEPS = 8


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int
    rate: float
    weight_decay: float
    patience: int = 3
    averaging: float = 0.95
    """The decay of the running average of the weights, which is what is validated and kept."""
    may_stay: bool = False
    """The weights that it starts from are kept if no epoch beats them."""


def fit[M: nn.Module](
    module: M,
    outfits: OutfitRows,
    loss: Callable[[Rows], Tensor],
    validate: Callable[[M], float] | None,
    schedule: Schedule,
    random: np.random.Generator,
) -> None:
    """Leaves `module` at the epoch that `validate` rates best, or its last. `loss` takes padded outfits."""
    optimiser = torch.optim.AdamW(
        [one for one in module.parameters() if one.requires_grad],
        schedule.rate,
        weight_decay=schedule.weight_decay,
        fused=True,
    )
    average = AveragedModel(module, multi_avg_fn=get_ema_multi_avg_fn(schedule.averaging)).eval()
    best, best_epoch, best_state = -np.inf, 0, copy.deepcopy(module.state_dict())
    if validate and schedule.may_stay:
        with torch.no_grad():
            best = validate(module.eval())
    for epoch in range(schedule.epochs):
        module.train()
        for members in _batches(outfits, schedule.batch, random):
            optimiser.zero_grad()
            loss(members).backward()
            optimiser.step()
            average.update_parameters(module)
        with torch.no_grad():
            value = validate(average.module) if validate else epoch  # type: ignore[arg-type]
        if value > best:
            best, best_epoch, best_state = value, epoch, copy.deepcopy(average.module.state_dict())
        elif epoch - best_epoch >= schedule.patience:
            break
    module.load_state_dict(best_state)
    module.eval()


def _batches(outfits: OutfitRows, size: int, random: np.random.Generator) -> Iterator[Rows]:
    """A small set is gone through several times, so that an epoch always moves the weights."""
    count = -(-len(outfits) // size)
    for _ in range(-(-_MIN_STEPS // count)):
        for positions in np.array_split(random.permutation(len(outfits)), count):
            yield padded([outfits[position] for position in positions.tolist()])


def with_one_replaced(members: Rows, samplers: list[NegativeSampler], random: np.random.Generator) -> Rows:
    """[samplers, outfits, longest]: each outfit with one and the same place filled by each sampler."""
    places = np.arange(len(members)), random.integers((members != PADDING).sum(1))
    changed = np.repeat(members[None], len(samplers), 0)
    for outfits, sampler in zip(changed, samplers, strict=True):
        outfits[places] = sampler.draw(members[places])
    return changed


def with_all_replaced(members: Rows, sampler: NegativeSampler) -> Rows:
    changed = members.copy()
    changed[members != PADDING] = sampler.draw(members[members != PADDING])
    return changed


def with_modalities_hidden(items: Features, no_photo: float, no_title: float) -> Features:
    """Takes the photo from a share of the items that have both, and the title from another share."""
    both = items.image.any(1, keepdim=True) & items.text.any(1, keepdim=True)
    chance = torch.rand_like(items.image[:, :1])
    image, text = items.image * ~(both & (chance < no_photo)), items.text * ~(both & (chance > 1 - no_title))
    return replace(items, image=image, text=text)


def with_dropout(items: Features, image: float, text: float) -> Features:
    return replace(items, image=dropout(items.image, image), text=dropout(items.text, text))


def with_tags_hidden(items: Features, is_seen: Tensor, share: float) -> Features:
    """A share of the items keep only what a catalogue states, like products that were only embedded."""
    return replace(items, tags=items.tags * ~(is_seen & (torch.rand_like(items.image[:, :1]) < share)))
