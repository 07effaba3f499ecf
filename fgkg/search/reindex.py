"""Keeps the `search_terms` of photos, garments and products in step with what the graph says of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid
from fgkg.graph.scenes import id_pages
from fgkg.search.reads import read_evidence
from fgkg.search.terms import garment_terms, search_terms

_PICTURED = (
    "UNWIND $uids AS uid MATCH (:Fgkg {uid: uid})<-[:PICTURED_IN]-(p:Fgkg) RETURN DISTINCT p.uid AS uid"
)
_SET_TERMS = """
UNWIND $nodes AS node
MATCH (n:Fgkg {uid: node[0]}) WHERE n.search_terms IS NULL OR n.search_terms <> node[1]
SET n.search_terms = node[1]
"""
_TERMS = """
UNWIND $uids AS uid
MATCH (:Fgkg {uid: uid})-[:SHOWS*0..1]->(n)
RETURN collect({uid: n.uid, terms: coalesce(n.search_terms, '')}) AS rows
"""
# Terms that another writer has changed since they were read are newer, and stay.
_REPLACE_TERMS = """
UNWIND $nodes AS node
MATCH (n:Fgkg {uid: node[0]}) WHERE coalesce(n.search_terms, '') = node[2]
SET n.search_terms = node[1]
"""


def index_for_search(tx: Transaction, uids: Iterable[str]) -> None:
    """Updates the terms of these images or products, and of the images' garments and products.

    Call it last, and name them all in the change log.
    """
    changed = list(uids)
    changed += [row["uid"] for row in rows(tx, _PICTURED, uids=changed)] if changed else []
    by_collection = defaultdict(list)
    for one in dict.fromkeys(changed):
        by_collection[one.split("/")[1]].append(one)
    for collection, members in by_collection.items():
        rows(tx, _SET_TERMS, nodes=list(map(list, _terms(tx, collection, members).items())))


def reindex(database: Database, collection: str) -> int:
    """Brings all terms up to date after the graph was changed in Cypher, and counts the photos and products.

    Only the terms that differ are written, and other writers wait only for those. Clear the log afterwards.
    """

    def changed_terms(tx: Transaction, uids: list[str]) -> list[list[object]]:
        old = {row["uid"]: row["terms"] for row in rows(tx, _TERMS, uids=uids)}
        new = _terms(tx, collection, uids)
        return [[one, terms, old.get(one, "")] for one, terms in new.items() if terms != old.get(one)]

    def update(uids: list[str]) -> int:
        if nodes := database.read_with(partial(changed_terms, uids=uids)):
            database.change(collection, lambda tx: rows(tx, _REPLACE_TERMS, nodes=nodes))
        return len(uids)

    pages = (
        [uid(label, collection, id) for id in ids]
        for label in ("Image", "Product")
        for ids in id_pages(database, label, collection)
    )
    # One thread computes terms while the other waits for Neo4j.
    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(update, pages))


def _terms(tx: Transaction, collection: str, uids: Sequence[str]) -> dict[str, bytes]:
    terms = {}
    for key, evidence in read_evidence(tx, collection, uids).items():
        terms[key] = search_terms(evidence)
        for garment in evidence.scene.garments if evidence.scene and not evidence.listing else ():
            terms[uid("Garment", collection, garment.id)] = garment_terms(evidence, garment.id)
    return terms
