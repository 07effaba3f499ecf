"""Removes images, products, outfits and whole collections, with all that belongs to them."""

from collections.abc import Iterable, Sequence
from functools import partial

from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid, uid_prefix, uids
from fgkg.graph.scenes import id_pages
from fgkg.graph.vocabulary import drop_unused_terms
from fgkg.ingest.overlap import batches
from fgkg.ingest.writes.product_facts import refresh_products

_BATCH = 500

_AFFECTED = """
UNWIND $uids AS uid
MATCH (n:Fgkg {uid: uid})
RETURN [(n)<-[:PICTURED_IN]-(p:Fgkg) | p.id] AS products,
  [(n)-[:SHOWS*0..1]->()<-[:CONTAINS]-(o:Fgkg) | o.uid] AS outfits
"""
_DELETE = {
    "Image": """
        UNWIND $uids AS uid
        MATCH (i:Fgkg {uid: uid})
        CALL (i) { MATCH (i)-[:SHOWS]->(:Fgkg)-[:HAS_PART|HAS_LANDMARK]->(detail:Fgkg) DETACH DELETE detail }
        CALL (i) { MATCH (i)-[:SHOWS]->(g:Fgkg) DETACH DELETE g }
        CALL (i) { MATCH (i)<-[:HOLDS]-(f:Fgkg) DETACH DELETE f }
        DETACH DELETE i
    """,
    "Product": """
        MATCH (c:Fgkg {uid: $collection_uid})
        UNWIND $uids AS uid
        MATCH (p:Fgkg {uid: uid})
        FOREACH (i IN [(p)-[:PICTURED_IN]->(image:Fgkg) | image] | MERGE (c)-[:RELEASED]->(i))
        DETACH DELETE p
    """,
}
_DELETE_NODES = "UNWIND $uids AS uid MATCH (n:Fgkg {uid: uid}) DETACH DELETE n"
_DELETE_EMPTY_OUTFITS = """
UNWIND $uids AS uid
MATCH (o:Fgkg {uid: uid}) WHERE NOT EXISTS { (o)-[:CONTAINS]->() }
DETACH DELETE o
"""
_TAKE_RELEASED = """
MATCH (:Fgkg {uid: $collection_uid})-[mark:RELEASED]->(n) WHERE n.uid STARTS WITH $prefix
WITH mark, n LIMIT $limit
DELETE mark
RETURN n.uid AS uid, EXISTS { (n)<-[:PICTURED_IN]-() } OR (NOT n:Image OR EXISTS { (n)<-[:HOLDS]-() }) AND (
  EXISTS { (n)<-[:LISTS]-() } OR
  EXISTS { (n)-[:SHOWS]->()<-[:CONTAINS]-(o) WHERE NOT o.source IN ['predicted', 'annotated'] }
) AS wanted
"""
_DELETE_WORN_WITH = "MATCH (:Fgkg)-[edge:WORN_WITH {collection: $collection}]->(:Fgkg) DELETE edge"


def delete_nodes(database: Database, collection: str, label: str, ids: Iterable[str]) -> int:
    """Returns how many existed. A product's photos are released: `settle` removes those left unused."""
    pages = batches(uids(label, collection, dict.fromkeys(ids)), _BATCH)
    return sum(
        database.change(collection, partial(_delete, collection=collection, label=label, keys=page))
        for page in pages
    )


def delete_released(database: Database, collection: str) -> int:
    """Removes the released nodes that nothing holds any more. Returns the number of images among them."""

    def work(tx: Transaction, label: str) -> tuple[int, int]:
        taken = rows(
            tx,
            _TAKE_RELEASED,
            collection_uid=uid("Collection", collection),
            prefix=uid_prefix(label, collection),
            limit=_BATCH,
        )
        return len(taken), _delete(tx, collection, label, [row["uid"] for row in taken if not row["wanted"]])

    images = 0
    for label in ("Outfit", "Product", "Image"):  # each may release the next
        taken = _BATCH
        while taken == _BATCH:
            taken, deleted = database.change(collection, partial(work, label=label))
            images += deleted * (label == "Image")
    return images


def delete_collection(database: Database, collection: str) -> dict[str, int]:
    """The number of images, products and outfits that it held. If cut short, it can be run again."""
    labels = {row["label"] for row in database.read("CALL db.labels()")} - {"Collection"}
    counted = ("Outfit", "Product", "Image")
    counts = {
        label: sum(
            delete_nodes(database, collection, label, ids)
            for ids in id_pages(database, label, collection, _BATCH)
        )
        for label in (*counted, *sorted(labels.difference(counted)))
    }

    def finish(tx: Transaction) -> None:
        rows(tx, _DELETE_WORN_WITH, collection=collection)
        rows(tx, _DELETE_NODES, uids=[uid("Collection", collection)])
        drop_unused_terms(tx)

    database.write(finish)
    return {label: counts[label] for label in counted}


def _delete(tx: Transaction, collection: str, label: str, keys: Sequence[str]) -> int:
    found = rows(tx, _AFFECTED, uids=keys)
    rows(tx, _DELETE.get(label, _DELETE_NODES), uids=keys, collection_uid=uid("Collection", collection))
    rows(tx, _DELETE_EMPTY_OUTFITS, uids=sorted({outfit for row in found for outfit in row["outfits"]}))
    refresh_products(tx, collection, sorted({product for row in found for product in row["products"]}))
    return len(found)
