"""Reads photos and products as evidence for search, and keeps their `search_terms` in step."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from fgkg.graph.corrections import read_edits
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid, uid_prefix
from fgkg.graph.scenes import id_pages, scenes_in
from fgkg.search.evidence import Evidence, Listing, SceneObject, photo_evidence, product_evidence
from fgkg.search.matrices import Matrices, matrices_of
from fgkg.search.terms import search_terms

_LABELS = ["brand", "material", "color", "shop_category", "audience"]
_LISTINGS = """
UNWIND $uids AS uid
MATCH (p:Fgkg {uid: uid})
RETURN uid,
  p {
    kind: 'product', .id, .title, .category, .price, .currency, .in_stock, .description, .group,
    labels: [name IN $labels WHERE p[name] IS :: STRING NOT NULL | p[name]], skus: coalesce(p.skus, []),
    category_source: coalesce([(p)-[e:IS_A]->() | coalesce(e.source, 'edited')][0], 'predicted'),
    colors: COLLECT {
      MATCH (p)-[e:HAS_COLOR]->(c)
      WITH c {.name, share: coalesce(e.share, 1.0), source: coalesce(e.source, 'edited')} AS color
      RETURN color ORDER BY color.source <> 'edited', color.share DESC, color.name
    },
    attributes: [(p)-[e:HAS_ATTRIBUTE]->(a) |
      a {.name, group: '', score: coalesce(e.score, 1.0), source: coalesce(e.source, 'edited')}]
  } AS listing,
  COLLECT {
    MATCH (p)-[e:PICTURED_IN]->(i)
    WITH i, e, [(p)-[:APPEARS_AS]->(g) WHERE (i)-[:SHOWS]->(g) | g.id][0] AS garment
    RETURN [i.id, garment] ORDER BY garment IS NULL, e.position, i.id LIMIT 1
  }[0] AS photo
"""
_PICTURED = (
    "UNWIND $uids AS uid MATCH (:Fgkg {uid: uid})<-[:PICTURED_IN]-(p:Fgkg) RETURN DISTINCT p.uid AS uid"
)
_SET_TERMS = """
UNWIND $nodes AS node
MATCH (n:Fgkg {uid: node[0]}) WHERE n.search_terms IS NULL OR n.search_terms <> node[1]
SET n.search_terms = node[1]
"""
_TERMS = "UNWIND $uids AS uid MATCH (n:Fgkg {uid: uid}) RETURN uid, coalesce(n.search_terms, '') AS terms"
# Terms that another writer has changed since they were read are newer, and stay.
_REPLACE_TERMS = """
UNWIND $nodes AS node
MATCH (n:Fgkg {uid: node[0]}) WHERE coalesce(n.search_terms, '') = node[2]
SET n.search_terms = node[1]
"""
_SHOWN_IN = (
    "UNWIND $uids AS uid MATCH (g:Fgkg {uid: uid})<-[:SHOWS]-(i) RETURN uid, g.id AS id, i.uid AS image"
)
_GARMENT = """
MATCH (g:Fgkg {uid: uid})
RETURN uid, g.category AS category,
  [(g)-[e:HAS_ATTRIBUTE]->(a) | [a.name, coalesce(e.score, 1.0)]] AS attributes,
  [(g)-[e:HAS_COLOR]->(c) | [c.name, coalesce(e.share, 1.0)]] AS colors,
  [(g)-[e:HAS_PART]->(p) | [p.category, coalesce(e.score * p.score, 1.0)]] AS parts
"""


def read_evidence(tx: Transaction, collection: str, uids: Sequence[str]) -> dict[str, Evidence]:
    """The evidence for each uid of an image or product. Those that no longer exist are left out."""
    prefix = uid_prefix("Image", collection)
    photos = {one: one.removeprefix(prefix) for one in uids if one.startswith(prefix)}
    others = [one for one in uids if one not in photos]
    listings = rows(tx, _LISTINGS, uids=others, labels=_LABELS) if others else []
    edits = read_edits(tx, others) if others else {}
    ids = dict.fromkeys([*photos.values(), *(row["photo"][0] for row in listings if row["photo"])])
    scenes = {
        scene.id: scene for scene in scenes_in(tx, collection, list(ids), masks=False, embeddings=False)
    }
    found = {one: photo_evidence(scenes[id]) for one, id in photos.items() if id in scenes}
    for row in listings:
        image, garment = row["photo"] or ("", None)
        edited = edits[row["uid"]].attributes if row["uid"] in edits else {}
        removed = [name for name, present in edited.items() if not present]
        listing = Listing(**row["listing"], removed_attributes=removed, garment=garment)
        found[row["uid"]] = product_evidence(listing, scenes.get(image))
    return found


def evidence_of_garments(
    database: Database, collection: str, uids: Sequence[str]
) -> dict[str, tuple[str, Evidence]]:
    """For each garment's uid, its id and the evidence of its photo."""

    def work(tx: Transaction) -> dict[str, tuple[str, Evidence]]:
        shown = rows(tx, _SHOWN_IN, uids=uids)
        photos = read_evidence(tx, collection, [row["image"] for row in shown])
        return {row["uid"]: (row["id"], photos[row["image"]]) for row in shown if row["image"] in photos}

    return database.read_with(work)


def matrices_of_garments(database: Database, uids: Sequence[str]) -> dict[str, Matrices]:
    """Much quicker than reading their photos, but without the attributes that are no edge of the garment."""
    matrices = {}
    for row in database.read_each(_GARMENT, uids):
        garment = SceneObject(None, row["category"], {row["category"]: 1.0}, shares=dict(row["colors"]))
        garment.attributes = dict(row["attributes"])
        evidence = Evidence(None, objects=[garment])
        for category, score in row["parts"]:
            evidence.add_part(0, SceneObject(None, category, {category: score}, is_part=True), 1.0)
        matrices[row["uid"]] = matrices_of(evidence)
    return matrices


def index_for_search(tx: Transaction, uids: Iterable[str]) -> None:
    """Updates the terms of these images or products, and of the images' products. Call it last."""
    changed = list(uids)
    changed += [row["uid"] for row in rows(tx, _PICTURED, uids=changed)] if changed else []
    by_collection = defaultdict(list)
    for one in dict.fromkeys(changed):
        by_collection[one.split("/")[1]].append(one)
    for collection, members in by_collection.items():
        found = read_evidence(tx, collection, members)
        rows(tx, _SET_TERMS, nodes=[[one, search_terms(collection, found[one])] for one in found])


def reindex(database: Database, collection: str) -> int:
    """Brings all terms up to date after the graph was changed in Cypher. Returns the number of nodes.

    Only the terms that differ are written, and other writers wait only for those.
    """

    def changed_terms(tx: Transaction, uids: list[str]) -> list[list[str]]:
        old = {row["uid"]: row["terms"] for row in rows(tx, _TERMS, uids=uids)}
        new = {
            one: search_terms(collection, found) for one, found in read_evidence(tx, collection, uids).items()
        }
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
