"""Removes nodes with all that belongs to them: for good when a person asks, and else sparing their work."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from fgkg.domain.batching import batches
from fgkg.graph.absent import ANY, IS_SAVED, families, set_aside
from fgkg.graph.changes import clear_log, log_changes
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid, uid_prefix, uids
from fgkg.graph.scenes import id_pages
from fgkg.graph.vocabulary import drop_unused_terms
from fgkg.ingest.writes.product_facts import refresh_products
from fgkg.readers.downloads import forget_download

_BATCH = 500

_NEIGHBOURS = f"""
UNWIND $uids AS uid
MATCH (n:{ANY} {{uid: uid}})
RETURN [(n)<-[:PICTURED_IN]-(p:Fgkg) | p.id] AS products,
  [(n)<-[e:CONTAINS|WAS]-(o:Fgkg:Outfit) | o.uid] AS outfits
"""
_RELEASE_PHOTOS = f"""
MATCH (c:Fgkg {{uid: $collection_uid}})
UNWIND $uids AS uid
MATCH (:{ANY} {{uid: uid}})-[e:PICTURED_IN|WAS]->(i)
WHERE coalesce(e.type, type(e)) = 'PICTURED_IN' AND i:{ANY}
MERGE (c)-[mark:RELEASED]->(i)
SET mark.for_good = $for_good OR coalesce(mark.for_good, false)
"""
_DELETE_FILES = """
UNWIND $uids AS uid
MATCH (:Fgkg {uid: uid})<-[:HOLDS]-(f:Fgkg)
WITH f, f.path AS path
DETACH DELETE f
RETURN path
"""
_DELETE_NODES = f"""
UNWIND $uids AS uid
MATCH (n:{ANY} {{uid: uid}})
CALL (n) {{ MATCH (n)<-[:CORRECTS]-(correction:Fgkg) DETACH DELETE correction }}
DETACH DELETE n
"""
_DELETE_EMPTY_OUTFITS = """
UNWIND $uids AS uid
MATCH (o:Fgkg {uid: uid}) WHERE NOT EXISTS { (o)-[:CONTAINS|WAS]->() }
DETACH DELETE o
"""
_TAKE_RELEASED = f"""
MATCH (:Fgkg {{uid: $collection_uid}})-[mark:RELEASED]->(n) WHERE n.uid STARTS WITH $prefix
WITH mark, n, coalesce(mark.for_good, false) AS for_good LIMIT $limit
DELETE mark
RETURN n.uid AS uid, for_good AND NOT EXISTS {{ (n)<-[:WAS {{type: 'PICTURED_IN'}}]-() }} AS for_good,
  EXISTS {{ (n)<-[:PICTURED_IN]-() }} OR (NOT n:Image OR EXISTS {{ (n)<-[:HOLDS]-() }}) AND (
    EXISTS {{ (n)<-[:LISTS]-() }} OR
    EXISTS {{ (n)-[:SHOWS]->()<-[:CONTAINS]-(o) WHERE {IS_SAVED.format("o")} }}
  ) AS wanted
"""
_DELETE_ABSENT = """
MATCH (n:FgkgAbsent {collection: $collection}) WITH n LIMIT $limit DETACH DELETE n RETURN count(*) AS count
"""
_DELETE_WORN_WITH = "MATCH (:Fgkg)-[edge:WORN_WITH {collection: $collection}]->(:Fgkg) DELETE edge"


def delete_nodes(database: Database, collection: str, label: str, ids: Iterable[str]) -> int:
    """Deletes them with their corrections, and returns how many existed.

    A product's photos are released: `settle` removes those that nothing else holds.
    """
    pages = batches(uids(label, collection, dict.fromkeys(ids)), _BATCH)
    return sum(
        database.change(collection, partial(_remove, collection=collection, keys=page)) for page in pages
    )


def remove_released(database: Database, collection: str) -> int:
    """Removes the released nodes that nothing holds any more. Returns the number of images among them."""

    def work(tx: Transaction, label: str) -> tuple[int, int]:
        key, prefix = uid("Collection", collection), uid_prefix(label, collection)
        taken = rows(tx, _TAKE_RELEASED, collection_uid=key, prefix=prefix, limit=_BATCH)
        # A photo that stays without its product can be searched for again.
        log_changes(tx, (row["uid"] for row in taken if row["wanted"] and label == "Image"))
        removed = 0
        for for_good in (True, False):
            keys = [row["uid"] for row in taken if not row["wanted"] and row["for_good"] == for_good]
            removed += _remove(tx, collection, keys, for_good) if keys else 0
        return len(taken), removed

    images = 0
    for label in ("Outfit", "Product", "Image"):  # each may release the next
        taken = _BATCH
        while taken == _BATCH:
            taken, removed = database.change(collection, partial(work, label=label))
            images += removed * (label == "Image")
    return images


def delete_collection(database: Database, collection: str) -> dict[str, int]:
    """Returns the number of images, products and outfits that it held. If cut short, it can be run again."""
    labels = {row["label"] for row in database.read("CALL db.labels()")} - {"Collection"}
    counted = ("Outfit", "Product", "Image")
    counts = {
        label: sum(
            delete_nodes(database, collection, label, ids)
            for ids in id_pages(database, label, collection, _BATCH)
        )
        for label in (*counted, *sorted(labels.difference(counted)))
    }
    while database.write(lambda tx: rows(tx, _DELETE_ABSENT, collection=collection, limit=_BATCH))[0][
        "count"
    ]:
        pass

    def finish(tx: Transaction) -> None:
        rows(tx, _DELETE_WORN_WITH, collection=collection)
        clear_log(tx, collection)
        rows(tx, _DELETE_NODES, uids=[uid("Collection", collection)])
        drop_unused_terms(tx)

    database.write(finish)
    return {label: counts[label] for label in counted}


def _remove(tx: Transaction, collection: str, keys: Sequence[str], for_good: bool = True) -> int:
    """Unless `for_good`, a family that holds a person's work is set aside, and not deleted."""
    family = families(tx, keys)
    kept = set() if for_good else {row["root"] for row in family if row["personal"]}
    neighbours = rows(tx, _NEIGHBOURS, uids=[row["uid"] for row in family])
    rows(tx, _RELEASE_PHOTOS, uids=keys, collection_uid=uid("Collection", collection), for_good=for_good)
    for row in rows(tx, _DELETE_FILES, uids=keys):
        forget_download(Path(row["path"]))
    set_aside(tx, (row["uid"] for row in family if row["root"] in kept))
    deleted = [row["uid"] for row in family if row["root"] not in kept]
    rows(tx, _DELETE_NODES, uids=deleted)
    log_changes(tx, deleted)
    rows(tx, _DELETE_EMPTY_OUTFITS, uids=sorted({outfit for row in neighbours for outfit in row["outfits"]}))
    refresh_products(tx, collection, sorted({product for row in neighbours for product in row["products"]}))
    return len({row["root"] for row in family})
