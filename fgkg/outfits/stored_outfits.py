"""Stored outfits and the pools that their negatives are drawn from, for training and evaluation."""

from collections.abc import Sequence

import numpy as np

from fgkg.domain.errors import InputError
from fgkg.graph.database import Database
from fgkg.outfits.arrays import Rows
from fgkg.outfits.reads import BY_UID, Facts, read_facts, read_outfit_members
from fgkg.outfits.rules import one_of_each_pair


def read_stored_outfits(
    database: Database, collection: str, splits: Sequence[str | None], items: dict[str, Facts]
) -> list[list[list[int]]]:
    """Each split's outfits of two items or more, as positions in `items`, to which their items are added."""
    found = [read_outfit_members(database, collection, split) for split in splits]
    items |= read_facts(database, sorted({uid for outfits in found for outfit in outfits for uid in outfit}))
    positions = {uid: position for position, uid in enumerate(items)}

    def numbered(outfits: list[dict[str, str]]) -> list[list[int]]:
        paired = (one_of_each_pair(filter(items.get, outfit), items.__getitem__) for outfit in outfits)
        return [[positions[uid] for uid in outfit] for outfit in paired if len(outfit) > 1]

    return [numbered(outfits) for outfits in found]


def read_pools(database: Database, uids: Sequence[str], match: Sequence[str]) -> Rows:
    """Numbers the items so that those alike in every property of `match` share a number.

    An item that has none of them, such as a garment among products, goes by its category.
    """
    cypher = f"OPTIONAL {BY_UID} RETURN [name IN $names | n[name]] AS values, n.category AS category"
    found = list(database.read_each(cypher, uids, names=list(match)))
    for position, name in enumerate(match):
        # A misspelt name would match everything, and quietly make the negatives easier.
        if name != "category" and all(row["values"][position] is None for row in found):
            raise InputError(f"no item has the property {name!r}; a catalogue's own columns start with x_")
    keys = [
        row["values"] if any(one is not None for one in row["values"]) else row["category"] for row in found
    ]
    return np.unique(list(map(repr, keys)), return_inverse=True)[1]
