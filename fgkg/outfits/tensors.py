"""The tensors that outfit networks take: items' features, and outfits over items."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Rows = NDArray[np.int64]
OutfitRows = Sequence[Sequence[int]]
"""Outfits, each as the rows of its items."""
Scorer = Callable[[OutfitRows], NDArray[np.float64]]
PADDING = -1
_PAIRS_PER_BATCH = 40_000


@dataclass(frozen=True)
class Features:
    """A row for each item. A missing photo or title is a row of zeros; an unknown category is 0."""

    image: Tensor
    text: Tensor
    category: Tensor
    tags: Tensor
    """[items, the network's tags]: 1 for each colour, shade, attribute and part that the item has."""

    def __len__(self) -> int:
        return len(self.category)

    def __getitem__(self, rows: Rows) -> "Features":
        return Features(self.image[rows], self.text[rows], self.category[rows], self.tags[rows])


class OutfitBatch:
    """Outfits to score, as one disjoint graph with a node for each of their items."""

    def __init__(self, members: Rows, device: torch.device) -> None:
        """The last axis of `members` is one outfit: members of a graph, then `PADDING`."""
        self.members = torch.as_tensor(members.reshape(-1, members.shape[-1]), device=device)
        self.present = self.members != PADDING
        self.outfit = self.present.nonzero()[:, 0]
        self.item = self.members[self.present]
        self.node = self.present.flatten().cumsum(0).view_as(self.members) - 1
        """The node at each place of `members`."""

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def pairs(self) -> tuple[Tensor, Tensor, Tensor]:
        """Every two members, once: their outfit, and their two places in it."""
        longest = self.members.shape[1]
        first, second = torch.triu_indices(longest, longest, 1, device=self.members.device)
        outfit, pair = self.present[:, second].nonzero().unbind(1)
        return outfit, first[pair], second[pair]

    @cached_property
    def edge_index(self) -> Tensor:
        """The complete graph of each outfit: `pairs` one way, then the other."""
        outfit, first, second = self.pairs
        one_way = torch.stack([self.node[outfit, first], self.node[outfit, second]])
        return torch.cat([one_way, one_way.flip(0)], 1)


def flattened(outfits: OutfitRows) -> tuple[Rows, Rows]:
    """All members in one array, and each outfit's size."""
    sizes = np.fromiter(map(len, outfits), np.int64, len(outfits))
    return np.fromiter(chain.from_iterable(outfits), np.int64, sizes.sum()), sizes


def padded(outfits: OutfitRows) -> Rows:
    items, sizes = flattened(outfits)
    members = np.full((len(outfits), sizes.max()), PADDING)
    members[np.arange(sizes.max()) < sizes[:, None]] = items
    return members


def batches(items: Rows, sizes: Rows) -> Iterator[tuple[Rows, Rows]]:
    """Outfits of one size at a time, so that none is padded: their positions, and their members."""
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        positions = np.flatnonzero(sizes == size)
        step = max(1, _PAIRS_PER_BATCH // size**2)
        for start in range(0, len(positions), step):
            chosen = positions[start : start + step]
            yield chosen, items[starts[chosen, None] + np.arange(size)]
