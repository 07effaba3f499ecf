"""Reads photos and products as evidence for search, and keeps their `search_terms` in step."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from fgkg.domain.scene import Edits
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid, uid_prefix
from fgkg.graph.scenes import id_pages, scenes_in
from fgkg.search.evidence import Evidence, Listing, SceneObject, photo_evidence, product_evidence
from fgkg.search.matrices import Matrices, matrices_of
from fgkg.search.terms import search_terms

_LISTINGS = """
UNWIND $uids AS uid
MATCH (p:Fgkg {uid: uid})
RETURN uid, p {kind: 'product', .id, .title, .category, .price, .currency, .in_stock} AS item,
  p.edits AS edits,
  any(source IN [(p)-[e:IS_A]->() | e.source] WHERE source <> 'predicted') AS category_stated,
  [(p)-[e:HAS_COLOR]->(c) WHERE e.source <> 'predicted' | [c.name, coalesce(e.share, 1.0)]] AS colors,
  [(p)-[e:HAS_ATTRIBUTE]->(a) WHERE e.source <> 'predicted' | [a.name, coalesce(e.score, 1.0)]] AS attributes,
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
_SHOWN_IN = (
    "UNWIND $uids AS uid MATCH (g:Fgkg {uid: uid})<-[:SHOWS]-(i) RETURN uid, g.id AS id, i.uid AS image"
)
_GARMENT = """
MATCH (g:Fgkg {uid: uid})
RETURN uid, g.category AS category, coalesce(g.attribute_probabilities, '{}') AS likely,
  CASE WHEN g.source <> 'predicted' OR g.edits IS NOT NULL OR g.attribute_probabilities IS NULL
    THEN [(g)-[e:HAS_ATTRIBUTE]->(a) | [a.name, e.score]] ELSE [] END AS attributes,
  [(g)-[e:HAS_COLOR]->(c) | [c.name, e.share]] AS colors,
  [(g)-[e:HAS_PART]->(p) | [p.category, e.score * p.score]] AS parts
"""


def read_evidence(tx: Transaction, collection: str, uids: Sequence[str]) -> dict[str, Evidence]:
    """The evidence for each uid of an image or product. Those that no longer exist are left out."""
    prefix = uid_prefix("Image", collection)
    photos = {one: one.removeprefix(prefix) for one in uids if one.startswith(prefix)}
    others = [one for one in uids if one not in photos]
    listings = rows(tx, _LISTINGS, uids=others) if others else []
    ids = dict.fromkeys([*photos.values(), *(row["photo"][0] for row in listings if row["photo"])])
    scenes = {
        scene.id: scene for scene in scenes_in(tx, collection, list(ids), masks=False, embeddings=False)
    }
    found = {one: photo_evidence(scenes[id]) for one, id in photos.items() if id in scenes}
    for row in listings:
        image, garment = row["photo"] or ("", None)
        edited = Edits.model_validate_json(row["edits"] or "{}").attributes
        listing = Listing(
            **row["item"],
            category_stated=row["category_stated"],
            colors=dict(row["colors"]),
            attributes=dict(row["attributes"]) | {name: float(present) for name, present in edited.items()},
            garment=garment,
        )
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
    """Much quicker than reading their photos, and the same but for attributes that only a part has."""
    matrices = {}
    for row in database.read_each(_GARMENT, uids):
        garment = SceneObject(None, row["category"], {row["category"]: 1.0}, shares=dict(row["colors"]))
        garment.attributes = json.loads(row["likely"]) | dict(row["attributes"])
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
    """Makes all terms again, after the graph was changed in Cypher. Returns the number of nodes."""
    count = 0
    for label in ("Image", "Product"):
        for ids in id_pages(database, label, collection):
            database.change(
                collection, partial(index_for_search, uids=[uid(label, collection, id) for id in ids])
            )
            count += len(ids)
    return count
