"""Bulk reads for exports: tags, and nodes with their edges."""

from collections.abc import Iterator, Sequence
from typing import Literal

from fgkg.graph.database import Database, Row
from fgkg.graph.identity import uid
from fgkg.graph.scenes import id_pages

ITEM_LABELS = ("Image", "Garment", "Part", "Landmark", "Product", "Outfit")
TERM_LABELS = ("Category", "Attribute", "Color")
_PAGE = 1000

_TAGS = """
UNWIND $uids AS uid
MATCH (n:Fgkg {uid: uid})
RETURN n.id AS id, n.title AS title, n.group AS group, coalesce(n.skus, []) AS skus, n.category AS category,
  head([(n)-[fact:IS_A]->() | fact.source]) AS category_source,
  coalesce(head(n.images), head([(i)-[:SHOWS]->(n) | i.path])) AS image,
  COLLECT {
    MATCH (n)-[fact:HAS_COLOR]->(term)
    RETURN fact {name: term.name, .source} ORDER BY fact.source <> 'edited', fact.share DESC, term.name
  } AS colors,
  COLLECT {
    MATCH (n)-[fact:HAS_ATTRIBUTE]->(term) RETURN fact {name: term.name, .source} ORDER BY term.name
  } AS attributes,
  COLLECT {
    MATCH (n)-[:APPEARS_AS*0..1]->()-[:HAS_PART]->(part)
    RETURN part {name: part.category, .source} ORDER BY part.category
  } AS parts
"""
# WORN_WITH is the one edge that starts at a term, and all collections' share those nodes.
_NODES = """
UNWIND $uids AS uid
MATCH (n:Fgkg {uid: uid})
RETURN n {
  .uid, .category, .split, .score, .box, .x, .y, .width, .height, .price, .source, .embedding,
  edges: [(n)-[r]->(end:Fgkg) WHERE coalesce(r.collection, $collection) = $collection |
    [type(r), end.uid, coalesce(r.score, r.share, r.weight, 1.0), coalesce(r.source, n.source)]]
} AS node
"""


def tagged_items(database: Database, collection: str, label: Literal["Product", "Garment"]) -> Iterator[Row]:
    for uids in uid_pages(database, label, collection):
        yield from database.read(_TAGS, uids=uids)


def uid_pages(database: Database, label: str, collection: str) -> Iterator[list[str]]:
    for ids in id_pages(database, label, collection, _PAGE):
        yield [uid(label, collection, name) for name in ids]


def nodes_with_edges(database: Database, collection: str, uids: Sequence[str]) -> Iterator[Row]:
    """Each edge is its type, its end's uid, its weight and its source."""
    for start in range(0, len(uids), _PAGE):
        yield from (
            row["node"]
            for row in database.read(_NODES, uids=uids[start : start + _PAGE], collection=collection)
        )
