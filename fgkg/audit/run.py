"""Reads a collection's products, and reports what the checks find in them."""

from collections.abc import Collection
from typing import get_args

import numpy as np

from fgkg.audit.contradictions import wrong_category, wrong_color
from fgkg.audit.duplicates import duplicates
from fgkg.audit.findings import Finding, Listing, Problem, Suspect
from fgkg.domain.arguments import Report
from fgkg.domain.errors import InputError
from fgkg.domain.filters import Filters
from fgkg.graph import filtering
from fgkg.graph.collections import check_embedding_model
from fgkg.graph.database import Database
from fgkg.graph.identity import uids
from fgkg.graph.items import WITH_MAIN_IMAGE, read_items
from fgkg.graph.scenes import id_pages
from fgkg.vision.detector.detections import Floats
from fgkg.vision.reader import SceneReader

_LISTING = f"""
WITH n AS item WHERE item.embedding IS NOT NULL {WITH_MAIN_IMAGE}
RETURN item.embedding AS vector, item.uid AS uid, item.group AS group,
  CASE WHEN EXISTS {{ (item)-[:IS_A {{source: 'catalogue'}}]->() }} THEN item.category END AS category,
  COLLECT {{ MATCH (item)-[e:HAS_COLOR {{source: 'catalogue'}}]->(c)
    RETURN c.name ORDER BY e.share DESC }} AS colors,
  [item.title, left(item.description, 200)] AS words, item.embedding <> image.embedding AS is_worn,
  [(item)-[:APPEARS_AS]->(g)-[e:HAS_COLOR]->(c) WHERE (image)-[:SHOWS]->(g) AND e.hex IS NOT NULL |
    [c.name, e.share]] AS measured_colors,
  image.path AS path, image.picture_hash AS picture_hash
"""


def audit(
    database: Database,
    collection: str,
    reader: SceneReader,
    problems: Collection[str],
    filters: Filters,
    limit: int | None,
    report: Report,
) -> list[Finding]:
    if unknown := set(problems) - set(get_args(Problem)):
        raise InputError(f"an audit looks for {', '.join(get_args(Problem))}; got {min(unknown)!r}")
    if not any(id_pages(database, "Product", collection, 1)):
        raise InputError(f"the collection {collection!r} has no products to audit")
    check_embedding_model(database, collection, reader.embedding_model)
    listings, vectors = _read_listings(
        database, collection, filtering.resolved(database, collection, filters)
    )
    suspects: list[Suspect] = []
    for problem, check in (("category", wrong_category), ("color", wrong_color)):
        if problem in problems or not problems:
            found = (check(at, one, vectors[at], reader.tagger) for at, one in enumerate(listings))
            suspects += filter(None, found)
    if listings and ("duplicate" in problems or not problems):
        suspects += duplicates(listings, vectors, report)
    suspects = sorted(suspects, key=lambda one: (-one.score, one.position))[:limit]
    named = {at for one in suspects for at in (one.position, one.other) if at is not None}
    stored = read_items(database, [listings[at].uid for at in named])
    items = {at: stored[listings[at].uid] for at in named if listings[at].uid in stored}
    return [
        Finding(
            problem=one.problem,
            score=round(one.score, 4),
            product=items[one.position],
            stated=one.stated,
            seen=one.seen,
            other=None if one.other is None else items.get(one.other),
        )
        for one in suspects
        if one.position in items
    ]


def _read_listings(database: Database, collection: str, filters: Filters) -> tuple[list[Listing], Floats]:
    cypher = (
        f"MATCH (n:Fgkg {{uid: uid}}) WITH n SKIP 0 WHERE {filtering.passes('Product', filters)} {_LISTING}"
    )
    parameters = filtering.parameters("Product", collection, filters)
    listings, vectors = [], []
    for ids in id_pages(database, "Product", collection, 2000):
        for row in database.read_each(cypher, uids("Product", collection, ids), **parameters):
            vectors.append(np.array(row.pop("vector"), np.float32))
            row["measured_colors"] = dict(row["measured_colors"])
            listings.append(Listing(**row))
    return listings, np.array(vectors)
