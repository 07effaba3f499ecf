"""Stored items with their raw features, for training and for the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fgkg.domain.errors import InputError
from fgkg.graph.database import Database
from fgkg.outfits import reads as outfit_reads
from fgkg.outfits.graphs import Rows
from fgkg.outfits.reads import StoredItem
from fgkg.outfits.rules import one_of_each_pair
from fgkg.outfits.titles import TitleEncoder
from fgkg.vision.encoder.model import EMBEDDING_SIZE


@dataclass(frozen=True)
class StoredOutfits:
    items: list[StoredItem]
    outfits: dict[str | None, list[list[int]]]
    """By split, as positions in `items`. Each has two items or more."""


def read_stored_outfits(database: Database, collection: str, splits: Sequence[str | None]) -> StoredOutfits:
    members = {split: outfit_reads.read_outfit_members(database, collection, [split]) for split in splits}
    uids = sorted({uid for outfits in members.values() for outfit in outfits for uid in outfit})
    items = outfit_reads.read_items(database, uids)
    found = {item.uid: (position, item.piece) for position, item in enumerate(items)}

    def positions(outfits: list[list[str]]) -> list[list[int]]:
        paired = (one_of_each_pair(found[uid] for uid in outfit if uid in found) for outfit in outfits)
        return [outfit for outfit in paired if len(outfit) > 1]

    return StoredOutfits(items, {split: positions(outfits) for split, outfits in members.items()})


def read_features(
    database: Database, items: Sequence[StoredItem], titles: TitleEncoder
) -> tuple[Tensor, Tensor]:
    """Image and text vectors."""
    images = outfit_reads.read_embeddings(database, items, EMBEDDING_SIZE)
    return torch.from_numpy(images), titles.embed([item.text for item in items])


def read_pools(database: Database, items: Sequence[StoredItem], match: Sequence[str]) -> Rows:
    """Numbers the items so that those alike in every property of `match` share a number."""
    values = outfit_reads.read_properties(database, [item.uid for item in items], match)
    numbers: dict[str, int] = {}
    return np.array(
        [numbers.setdefault(repr(values.get(item.uid)), len(numbers)) for item in items], np.int64
    )


def check_properties(database: Database, items: Sequence[StoredItem], names: Sequence[str]) -> None:
    """A misspelt name would match everything, and quietly make the negatives easier."""
    values = outfit_reads.read_properties(database, [item.uid for item in items], names).values()
    for position, name in enumerate(names):
        if name != "category" and all(own[position] is None for own in values):
            raise InputError(f"no item has the property {name!r}; a catalogue's own columns start with x_")
