"""The tensors that outfit networks take: items, their history, and outfits over them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor
from torch.nn import functional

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

    def __len__(self) -> int:
        return len(self.category)

    def __getitem__(self, rows: Rows) -> "Features":
        return Features(self.image[rows], self.text[rows], self.category[rows])


class History:
    """How many training outfits hold each item (`wears`), and each two items (`together`)."""

    def __init__(self, outfits: OutfitRows, size: int) -> None:
        items, sizes = flattened(outfits)
        owners = np.repeat(np.arange(len(outfits)), sizes)
        contains = sparse.csr_array((np.ones(len(items), np.float32), (owners, items)), (len(outfits), size))
        self.wears = contains.sum(0)
        self.together = (contains.T @ contains - sparse.diags_array(self.wears)).tocsr()
        self.together.eliminate_zeros()

    def grow(self, size: int) -> None:
        """Makes room for items that are in no training outfit."""
        if size > len(self.wears):
            self.wears = np.pad(self.wears, (0, size - len(self.wears)))
            self.together.resize((size, size))


@dataclass(frozen=True)
class ItemGraph:
    """Encoded items, with the messages from the training outfits that they are in."""

    content: Tensor
    """[items, width], from a network's `encode`."""
    category: Tensor
    wears: Tensor
    """How many training outfits hold each item."""
    neighbours: Tensor
    """[items, width]: the mean content of the items that it was worn with, or zeros."""
    together: sparse.csr_array
    """[items, items]: how many training outfits hold both."""

    @classmethod
    def without_history(cls, content: Tensor, category: Tensor) -> "ItemGraph":
        count, zero = len(content), content.new_zeros(1)
        together = sparse.csr_array((count, count), dtype=np.float32)
        return cls(content, category, zero.expand(count), zero.expand_as(content), together)

    @classmethod
    def of(cls, content: Tensor, category: Tensor, history: History, rows: Rows) -> "ItemGraph":
        """The subgraph of `rows`. `content` and `category` cover them and all that they were worn with."""
        worn = history.together[rows]
        shares = worn.data / np.repeat(worn.sum(1), np.diff(worn.indptr))
        neighbours = functional.embedding_bag(
            category.new_tensor(worn.indices),
            content,
            category.new_tensor(worn.indptr[:-1]),
            mode="sum",
            per_sample_weights=content.new_tensor(shares),
        )
        wears = content.new_tensor(history.wears[rows])
        return cls(content[rows], category[rows], wears, neighbours, worn[:, rows].sorted_indices())

    @classmethod
    def joined(cls, graphs: Sequence["ItemGraph"]) -> "ItemGraph":
        """Their items one after another."""
        return cls(
            torch.cat([graph.content for graph in graphs]),
            torch.cat([graph.category for graph in graphs]),
            torch.cat([graph.wears for graph in graphs]),
            torch.cat([graph.neighbours for graph in graphs]),
            sparse.block_diag([graph.together for graph in graphs], "csr"),
        )

    def times_together(self, a: Tensor, b: Tensor) -> Tensor:
        return self.content.new_tensor(self.together[a.cpu().numpy().copy(), b.cpu().numpy().copy()])


class OutfitBatch:
    """Outfits as one disjoint graph, with a node for each member."""

    def __init__(self, members: Rows, device: torch.device) -> None:
        """The last axis of `members` is one outfit: rows of an `ItemGraph`, then `PADDING`."""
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
