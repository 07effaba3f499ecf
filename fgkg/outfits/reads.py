"""Bulk reads of the subgraphs that outfit models are trained and scored on. Items are named by uid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fgkg.graph.database import Database, Row
from fgkg.graph.identity import uid_prefix
from fgkg.outfits.results import Piece

ItemLabel = Literal["Product", "Garment"]
_PAGE = 2000

_BY_UID = "UNWIND $uids AS uid MATCH (n:Fgkg {uid: uid})"
_BY_PREFIX = "MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix"
_FACTS = """
RETURN n.uid AS uid, n.id AS id, n.category AS category, n.title AS title,
       head([(n)-[e:HAS_COLOR]->(c) WHERE e.source <> 'predicted' | c.name]) AS color,
       n.price AS price, n.in_stock AS in_stock, n.embedding[0] + 2 * n.embedding[1] AS stamp, n.box AS box,
       CASE WHEN n:Garment THEN head([(i)-[:SHOWS]->(n) | i.id]) END AS image_id
"""
_PHOTOS = f"""
{_BY_UID}
MATCH (n)-[e:PICTURED_IN|SHOWS]-(i:Image)
WITH uid, i, e ORDER BY e.position
WITH uid, head(collect(i)) AS i
RETURN uid, i.id AS image_id, i.path AS path
"""
_OUTFITS = """
MATCH (o:Fgkg) WHERE o.uid STARTS WITH $prefix AND coalesce(o.split, '') IN $splits
RETURN [(o)-[:CONTAINS]->(n) | n.uid] AS members ORDER BY o.uid
"""
_WORN_WITH = """
MATCH (a:Fgkg) WHERE a.uid STARTS WITH $categories
MATCH (a)-[w:WORN_WITH]->(b) WHERE w.collection IN $collections
RETURN a.name AS source, b.name AS target, sum(w.count) AS count
"""


@dataclass(frozen=True, slots=True)
class StoredItem:
    uid: str
    piece: Piece
    text: str | None
    """Its title, with its colour where the title leaves that out."""
    stamp: float | None
    """Changes with its embedding, and is far cheaper to read. None if it has no photo."""


def read_items(database: Database, uids: Sequence[str]) -> list[StoredItem]:
    """Those of `uids` that exist."""
    return [_item(row) for page in _pages(uids) for row in database.read(_BY_UID + _FACTS, uids=page)]


def read_all_items(database: Database, collection: str, label: ItemLabel) -> list[StoredItem]:
    return [_item(row) for row in database.read(_BY_PREFIX + _FACTS, prefix=uid_prefix(label, collection))]


def read_embeddings(database: Database, items: Sequence[StoredItem], size: int) -> NDArray[np.float32]:
    """[items, size], with zeros for an item without a photo."""
    vectors = np.zeros((len(items), size), np.float32)
    positions = {item.uid: position for position, item in enumerate(items) if item.stamp is not None}
    for page in _pages(list(positions)):
        for row in database.read(f"{_BY_UID} RETURN uid, n.embedding AS embedding", uids=page):
            vectors[positions[row["uid"]]] = row["embedding"] or 0
    return vectors


def read_pictured(database: Database, items: Sequence[StoredItem]) -> dict[str, Piece]:
    """Each item's piece by uid, with its main photo where it has one."""
    pieces = {item.uid: item.piece for item in items}
    for page in _pages(list(pieces)):
        for row in database.read(_PHOTOS, uids=page):
            pieces[row["uid"]] = replace(pieces[row["uid"]], image_id=row["image_id"], path=row["path"])
    return pieces


def read_properties(database: Database, uids: Sequence[str], names: Sequence[str]) -> dict[str, list[object]]:
    cypher = f"{_BY_UID} RETURN uid, [name IN $names | n[name]] AS values"
    pages = (database.read(cypher, uids=page, names=list(names)) for page in _pages(uids))
    return {row["uid"]: row["values"] for page in pages for row in page}


def read_outfit_members(database: Database, collection: str, splits: Sequence[str | None]) -> list[list[str]]:
    """The members of each outfit of these splits. An outfit seen in a photo has the split None."""
    found = database.read(
        _OUTFITS, prefix=uid_prefix("Outfit", collection), splits=[split or "" for split in splits]
    )
    return [sorted(row["members"]) for row in found]


def read_worn_with(database: Database, collections: Sequence[str]) -> dict[tuple[str, str], int]:
    """The fashion graph: in how many outfits of these collections two categories meet."""
    found = database.read(_WORN_WITH, categories=uid_prefix("Category", ""), collections=list(collections))
    return {(row["source"], row["target"]): row["count"] for row in found}


def _pages(uids: Sequence[str]) -> Iterator[list[str]]:
    return (list(uids[start : start + _PAGE]) for start in range(0, len(uids), _PAGE))


def _item(row: Row) -> StoredItem:
    title, color, category = row["title"], row["color"], row["category"]
    if row["image_id"]:
        piece = Piece("garment", row["id"], category, image_id=row["image_id"], box=tuple(row["box"]))
        return StoredItem(row["uid"], piece, None, row["stamp"])
    text = title or category
    if color and color not in (title or "").lower():
        text = f"{color} {text or ''}"
    piece = Piece("product", row["id"], category, title, row["price"], row["in_stock"])
    return StoredItem(row["uid"], piece, text, row["stamp"])
