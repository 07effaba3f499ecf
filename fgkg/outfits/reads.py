"""Bulk reads of what outfit models are trained and scored on. Items are named by uid."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fgkg.graph.database import Database, Row
from fgkg.graph.identity import uid_prefix

ItemLabel = Literal["Product", "Garment"]

BY_UID = "MATCH (n:Fgkg {uid: uid})"
_BY_PREFIX = "MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix"
_FACTS = """
RETURN n.uid AS uid, n.id AS id, n.category AS category, n.title AS title,
       head([(n)-[e:HAS_COLOR]->(c) WHERE e.source <> 'predicted' | c.name]) AS color,
       n.embedding[0] + 2 * n.embedding[1] AS checksum,
       CASE WHEN n:Garment THEN head([(i)-[:SHOWS]->(n) | i.id]) END AS image_id
"""
_OUTFITS = """
MATCH (o:Fgkg) WHERE o.uid STARTS WITH $prefix AND coalesce(o.split, '') = coalesce($split, '')
RETURN [(o)-[:CONTAINS]->(n) | n.uid] AS members ORDER BY o.uid
"""
_WORN_WITH = """
MATCH (a:Fgkg) WHERE a.uid STARTS WITH $categories
MATCH (a)-[w:WORN_WITH]->(b) WHERE w.collection IN $collections
RETURN a.name AS source, b.name AS target, sum(w.count) AS count
"""


class Facts(NamedTuple):
    """What the models and the rules read of an item: light enough to keep for a whole catalogue."""

    label: str
    """What a message calls it: a stored item's id."""
    category: str | None
    text: str | None
    """Its title, with its colour where the title leaves that out."""
    image_id: str | None
    """The photo that it was found in, for a garment."""
    checksum: float | None = None
    """Changes with a stored embedding, and is far cheaper to read."""


def read_facts(database: Database, uids: Sequence[str]) -> dict[str, Facts]:
    """By uid, for those that exist."""
    return {row["uid"]: _facts(row) for row in database.read_each(BY_UID + _FACTS, uids)}


def read_all_facts(database: Database, collection: str, label: ItemLabel) -> dict[str, Facts]:
    found = database.read(_BY_PREFIX + _FACTS, prefix=uid_prefix(label, collection))
    return {row["uid"]: _facts(row) for row in found}


def read_embeddings(database: Database, uids: Sequence[str], size: int) -> NDArray[np.float32]:
    """[uids, size], with zeros for an item without a photo."""
    vectors = np.zeros((len(uids), size), np.float32)
    positions = {uid: position for position, uid in enumerate(uids)}
    for row in database.read_each(f"{BY_UID} RETURN uid, n.embedding AS embedding", uids):
        vectors[positions[row["uid"]]] = row["embedding"] or 0
    return vectors


def read_outfit_members(database: Database, collection: str, split: str | None) -> list[list[str]]:
    """The members of each outfit of this split. An outfit seen in a photo has the split None."""
    found = database.read(_OUTFITS, prefix=uid_prefix("Outfit", collection), split=split)
    return [sorted(row["members"]) for row in found]


def read_worn_with(database: Database, collections: Sequence[str]) -> dict[tuple[str, str], int]:
    """The fashion graph: in how many outfits of these collections two categories meet."""
    found = database.read(_WORN_WITH, categories=uid_prefix("Category", ""), collections=list(collections))
    return {(row["source"], row["target"]): row["count"] for row in found}


def _facts(row: Row) -> Facts:
    title, color = row["title"], row["color"]
    text = title or row["category"]
    if color and color not in (title or "").lower():
        text = f"{color} {text or ''}"
    is_garment = row["image_id"] is not None
    return Facts(row["id"], row["category"], None if is_garment else text, row["image_id"], row["checksum"])
