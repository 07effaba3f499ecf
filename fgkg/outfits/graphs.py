"""The tensors that outfit networks take: items, their history, and outfits over them."""

from collections.abc import Iterator, Sequence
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
PADDING = -1
_PAIRS_PER_BATCH = 40_000


@dataclass(frozen=True)
class Items:
    """A missing photo or title is a row of zeros; an unknown category is 0."""

    image: Tensor
    text: Tensor
    category: Tensor

    def __len__(self) -> int:
        return len(self.category)

    def __getitem__(self, rows: Tensor) -> "Items":
        return Items(self.image[rows], self.text[rows], self.category[rows])

    def to(self, device: torch.device | str) -> "Items":
        return Items(self.image.to(device), self.text.to(device), self.category.to(device))


class History:
    """Which items were worn together in training outfits, and how often."""

    def __init__(self, outfits: Sequence[Sequence[int]], size: int) -> None:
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

    def companions(self, rows: Rows) -> Rows:
        found: Rows = np.unique(self.together[rows].indices).astype(np.int64)
        return found


@dataclass(frozen=True)
class ItemGraph:
    """Encoded items, with the messages from the training outfits that they are in."""

    content: Tensor
    """[items, width], from a network's `encode`."""
    category: Tensor
    wears: Tensor
    """How many training outfits hold each item."""
    company: Tensor
    """[items, width]: the mean content of the items that it was worn with, or zeros."""
    pair_keys: Tensor
    """`a * items + b` for each two items worn together, ascending, and then a sentinel."""
    pair_counts: Tensor

    @classmethod
    def without_history(cls, content: Tensor, category: Tensor) -> "ItemGraph":
        count, nothing = len(content), content.new_zeros(1)
        sentinel = category.new_full((1,), count**2)
        return cls(content, category, nothing.expand(count), nothing.expand_as(content), sentinel, nothing)

    @classmethod
    def of(cls, content: Tensor, category: Tensor, history: History, rows: Rows) -> "ItemGraph":
        """The subgraph of `rows`. `content` and `category` cover them and their companions."""

        def tensor(values: NDArray[np.generic], dtype: torch.dtype = torch.long) -> Tensor:
            return torch.as_tensor(values, dtype=dtype, device=content.device)

        worn = history.together[rows]
        totals = np.repeat(worn.sum(1), np.diff(worn.indptr))
        company = functional.embedding_bag(
            tensor(worn.indices),
            content,
            tensor(worn.indptr),
            mode="sum",
            per_sample_weights=tensor(worn.data / totals, content.dtype),
            include_last_offset=True,
        )
        among = worn[:, rows].sorted_indices().tocoo()
        keys = np.append(among.row.astype(np.int64) * len(rows) + among.col, len(rows) ** 2)
        return cls(
            content[tensor(rows)],
            category[tensor(rows)],
            tensor(history.wears[rows], content.dtype),
            company,
            tensor(keys),
            tensor(np.append(among.data, 0), content.dtype),
        )

    @classmethod
    def joined(cls, graphs: Sequence["ItemGraph"]) -> "ItemGraph":
        """Their items one after another."""
        total = sum(len(graph.content) for graph in graphs)
        keys, start = [], 0
        for graph in graphs:
            count, own = len(graph.content), graph.pair_keys[:-1]
            keys.append((start + own // count) * total + start + own % count)
            start += count
        return cls(
            torch.cat([graph.content for graph in graphs]),
            torch.cat([graph.category for graph in graphs]),
            torch.cat([graph.wears for graph in graphs]),
            torch.cat([graph.company for graph in graphs]),
            functional.pad(torch.cat(keys), (0, 1), value=total**2),
            functional.pad(torch.cat([graph.pair_counts[:-1] for graph in graphs]), (0, 1)),
        )

    def times_together(self, a: Tensor, b: Tensor) -> Tensor:
        keys = a * len(self.content) + b
        found = torch.searchsorted(self.pair_keys, keys)
        return self.pair_counts[found] * (self.pair_keys[found] == keys)


class OutfitBatch:
    """Outfits as one disjoint graph, with a node for each member."""

    def __init__(self, members: Tensor) -> None:
        """`members` is [outfits, longest]: rows of an `ItemGraph`, then `PADDING`."""
        self.members = members
        self.present = members != PADDING
        self.outfit = self.present.nonzero()[:, 0]
        self.item = members[self.present]
        self.node = self.present.flatten().cumsum(0).view_as(members) - 1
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


def flattened(outfits: Sequence[Sequence[int]]) -> tuple[Rows, Rows]:
    """All members in one array, and each outfit's size."""
    sizes = np.fromiter(map(len, outfits), np.int64, len(outfits))
    return np.fromiter(chain.from_iterable(outfits), np.int64, sizes.sum()), sizes


def padded(outfits: Sequence[Sequence[int]]) -> Rows:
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
