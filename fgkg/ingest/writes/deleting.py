"""Removes images, products, outfits and whole collections, with all that belongs to them."""

from collections.abc import Sequence
from functools import partial

from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid, uid_prefix
from fgkg.graph.scenes import id_pages
from fgkg.graph.vocabulary import drop_unused_terms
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
_DELETE_EMPTY_FEEDS = """
MATCH (feed:Fgkg) WHERE feed.uid STARTS WITH $prefix AND NOT EXISTS { (feed)--() }
DELETE feed
"""
_TAKE_RELEASED = """
MATCH (:Fgkg {uid: $collection_uid})-[mark:RELEASED]->(i)
WITH mark, i LIMIT $limit
DELETE mark
RETURN i.id AS id, EXISTS { (i)<-[:PICTURED_IN]-() } OR EXISTS { (i)<-[:HOLDS]-() } AND (
  EXISTS { (i)<-[:LISTS]-() } OR
  EXISTS { (i)-[:SHOWS]->()<-[:CONTAINS]-(o) WHERE NOT o.source IN ['predicted', 'annotated'] }
) AS wanted
"""
_DELETE_WORN_WITH = "MATCH (:Fgkg)-[edge:WORN_WITH {collection: $collection}]->(:Fgkg) DELETE edge"


def delete_images(database: Database, collection: str, ids: Sequence[str]) -> int:
    return _delete_in_batches(database, collection, "Image", ids)


def delete_products(database: Database, collection: str, ids: Sequence[str]) -> int:
    """Their photos are released: `settle` removes those that nothing else wants."""
    return _delete_in_batches(database, collection, "Product", ids)


def delete_outfits(database: Database, collection: str, ids: Sequence[str]) -> int:
    return _delete_in_batches(database, collection, "Outfit", ids)


def delete_released_images(database: Database, collection: str) -> int:
    def work(tx: Transaction) -> tuple[int, int]:
        taken = rows(tx, _TAKE_RELEASED, collection_uid=uid("Collection", collection, ""), limit=_BATCH)
        unwanted = [row["id"] for row in taken if not row["wanted"]]
        return len(taken), _delete(tx, collection, "Image", unwanted) if unwanted else 0

    total, taken = 0, _BATCH
    while taken == _BATCH:
        taken, deleted = database.change(collection, work)
        total += deleted
    return total


def delete_empty_feeds(tx: Transaction, collection: str) -> None:
    rows(tx, _DELETE_EMPTY_FEEDS, prefix=uid_prefix("Feed", collection))


def delete_collection(database: Database, collection: str) -> dict[str, int]:
    """The number of images, products and outfits that it held. If cut short, it can be run again."""
    labels = {row["label"] for row in database.read("CALL db.labels()")} - {"Collection"}
    counted = ("Outfit", "Product", "Image")
    counts = {
        label: sum(
            _delete_in_batches(database, collection, label, ids)
            for ids in id_pages(database, label, collection, _BATCH)
        )
        for label in (*counted, *sorted(labels.difference(counted)))
    }

    def finish(tx: Transaction) -> None:
        rows(tx, _DELETE_WORN_WITH, collection=collection)
        rows(tx, _DELETE_NODES, uids=[uid("Collection", collection, "")])
        drop_unused_terms(tx)

    database.write(finish)
    return {label: counts[label] for label in counted}


def existing_ids(database: Database, collection: str, label: str, ids: Sequence[str]) -> set[str]:
    uids = [uid(label, collection, id) for id in ids]
    return {
        row["id"] for row in database.read("MATCH (n:Fgkg) WHERE n.uid IN $uids RETURN n.id AS id", uids=uids)
    }


def _delete_in_batches(database: Database, collection: str, label: str, ids: Sequence[str]) -> int:
    ids = list(dict.fromkeys(ids))
    return sum(
        database.change(
            collection, partial(_delete, collection=collection, label=label, ids=ids[at : at + _BATCH])
        )
        for at in range(0, len(ids), _BATCH)
    )


def _delete(tx: Transaction, collection: str, label: str, ids: Sequence[str]) -> int:
    uids = [uid(label, collection, id) for id in ids]
    found = rows(tx, _AFFECTED, uids=uids)
    rows(tx, _DELETE.get(label, _DELETE_NODES), uids=uids, collection_uid=uid("Collection", collection, ""))
    rows(tx, _DELETE_EMPTY_OUTFITS, uids=sorted({outfit for row in found for outfit in row["outfits"]}))
    refresh_products(tx, collection, sorted({product for row in found for product in row["products"]}))
    return len(found)
