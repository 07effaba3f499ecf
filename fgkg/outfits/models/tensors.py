"""The tensors that outfit networks take."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from fgkg.outfits.arrays import Floats, Rows
from fgkg.outfits.graphs import MemberGraph, OutfitBatch
from fgkg.outfits.models.geometric import HeteroData

type Outfits = OutfitBatch[Tensor, Tensor]


@dataclass(frozen=True)
class Features:
    """A row for each item. A missing photo or title is a row of zeros; an unknown category is 0."""

    image: Tensor
    text: Tensor
    category: Tensor
    tags: Tensor
    """[items, the network's tags]: 1 for each colour, shade, attribute and part that the item has."""

    @classmethod
    def of(cls, arrays: tuple[Floats, Floats, Rows, Floats], device: torch.device) -> Self:
        return cls(*(torch.as_tensor(array, device=device) for array in arrays))

    def __len__(self) -> int:
        return len(self.category)

    def __getitem__(self, rows: Rows) -> Features:
        return Features(self.image[rows], self.text[rows], self.category[rows], self.tags[rows])


def member_data(content: Tensor, category: Tensor, wears: Tensor, neighbours: Tensor) -> HeteroData:
    """A `MemberGraph` for PyG."""
    graph = HeteroData()
    members = graph["member"]
    members.x, members.category, members.wears, members.neighbours = content, category, wears, neighbours
    return graph


def as_data(graph: MemberGraph, device: torch.device) -> HeteroData:
    arrays = graph.content, graph.category, graph.wears, graph.neighbours
    return member_data(*(torch.as_tensor(array, device=device) for array in arrays))


def as_outfits(graph: MemberGraph, members: Rows, device: torch.device) -> Outfits:
    return OutfitBatch(*(torch.as_tensor(array, device=device) for array in graph.batch(members)))
