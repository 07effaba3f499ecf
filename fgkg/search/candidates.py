"""Cypher that picks the photos and products worth scoring."""

from collections.abc import Sequence
from dataclasses import dataclass

from fgkg.domain.filters import Filters
from fgkg.domain.ontology import ATTRIBUTES, CATEGORIES
from fgkg.domain.scene import Vector
from fgkg.graph.database import Database
from fgkg.graph.filtering import Kind, parameters, passes, scan
from fgkg.graph.identity import term_uid, uid, uid_prefix
from fgkg.search.terms import BY_TERMS, COSINE, EVERY, ONLY_EMBEDDED, Clause, required_terms, stem

# SKIP 0 keeps the planner on the uids, away from a scan of every name.
_CONTENTS = """
RETURN
  EXISTS { MATCH (n:Fgkg) WHERE n.uid STARTS WITH $images } AS photos,
  EXISTS { MATCH (n:Fgkg) WHERE n.uid STARTS WITH $products } AS products,
  EXISTS { CALL db.index.fulltext.queryNodes('fgkg_search_terms', $terms, {limit: 1}) YIELD node RETURN node }
    AS only_embedded,
  COLLECT { MATCH (c:Fgkg {uid: $uid}) RETURN c.embedding_model }[0] AS embedding_model,
  COLLECT {
    MATCH (c:Fgkg) WHERE c.uid STARTS WITH $categories
    WITH c SKIP 0 WHERE NOT c.name IN $known
      AND EXISTS { MATCH (n:Fgkg) WHERE n.collection = $collection AND n.category = c.name }
    RETURN c.name
  } AS own_categories,
  COLLECT {
    MATCH (a:Fgkg) WHERE a.uid STARTS WITH $attributes
    WITH a SKIP 0 WHERE NOT a.name IN $known_attributes RETURN a.name
  } AS own_attributes
"""


@dataclass(frozen=True)
class Contents:
    photos: bool
    products: bool
    only_embedded: bool
    """Some photo was never searched for garments."""
    embedding_model: str | None
    own_categories: list[str]
    own_attributes: list[str]

    @property
    def kinds(self) -> list[Kind]:
        present: dict[Kind, bool] = {"Image": self.photos, "Product": self.products}
        return [kind for kind, exists in present.items() if exists]


def contents_of(database: Database, collection: str) -> Contents:
    (row,) = database.read(
        _CONTENTS,
        collection=collection,
        uid=uid("Collection", collection, ""),
        images=uid_prefix("Image", collection),
        products=uid_prefix("Product", collection),
        categories=term_uid("Category", ""),
        known=list(CATEGORIES),
        attributes=term_uid("Attribute", ""),
        known_attributes=list(ATTRIBUTES),
        terms=stem(collection, ONLY_EMBEDDED),
    )
    return Contents(**row)


def by_terms(
    database: Database,
    kinds: Sequence[Kind],
    collection: str,
    clauses: Sequence[Clause],
    filters: Filters,
    vector: Vector | None,
    limit: int,
) -> dict[str, tuple[str, float | None]]:
    """The best by the sum of their clauses, with their terms and their cosine to the vector.

    The index streams its answers best first, so filters shorten nothing: it is read until enough have passed.
    """
    if not clauses:
        return {}
    found = database.read(
        f"""{BY_TERMS} WHERE {" OR ".join(f"({passes(kind, filters)})" for kind in kinds)}
        WITH n LIMIT $limit
        RETURN n.uid AS uid, n.search_terms AS terms, {"null" if vector is None else COSINE} AS cosine""",
        **parameters(kinds[0], collection, filters),
        terms=_lucene_query(collection, clauses, filters),
        limit=limit,
        vector=None if vector is None else vector.tolist(),
    )
    return {row["uid"]: (row["terms"], row["cosine"]) for row in found}


def garments_by_terms(
    database: Database,
    collection: str,
    clauses: Sequence[Clause],
    filters: Filters,
    vector: Vector | None,
    limit: int,
) -> dict[str, float | None]:
    """Those that pass the filters in the photos that are best by their clauses, with their cosines."""
    found = database.read(
        f"""{BY_TERMS} WITH n AS photo
        UNWIND [(photo)-[:SHOWS]->(n) WHERE {passes("Garment", filters)} | n] AS n
        WITH n LIMIT $limit RETURN n.uid AS uid, {"null" if vector is None else COSINE} AS cosine""",
        **parameters("Garment", collection, filters),
        terms=_lucene_query(collection, clauses, filters),
        limit=limit,
        vector=None if vector is None else vector.tolist(),
    )
    return {row["uid"]: row["cosine"] for row in found}


def _lucene_query(collection: str, clauses: Sequence[Clause], filters: Filters) -> str:
    return " ".join([required_terms(collection, filters), *(_as_lucene(one, collection) for one in clauses)])


def _as_lucene(clause: Clause, collection: str) -> str:
    """A prefix query scores exactly its boost, where a plain word would be weighed by its rarity."""
    if clause.negated:
        excluded = " ".join(f"-{prefix}*" for prefix in clause.prefixes)
        return f"(+{stem(collection, EVERY)}* {excluded})^{clause.gain:.5f}"
    return f"{clause.prefixes[0]}*^{clause.gain:.5f}"


def terms_of(database: Database, uids: Sequence[str]) -> dict[str, str]:
    cypher = "UNWIND $uids AS uid MATCH (n:Fgkg {uid: uid}) RETURN uid, coalesce(n.search_terms, '') AS terms"
    return {row["uid"]: row["terms"] for row in database.read(cypher, uids=uids)} if uids else {}


def cosines_of(database: Database, uids: Sequence[str], vector: Vector | None) -> dict[str, float | None]:
    if vector is None or not uids:
        return dict.fromkeys(uids)
    cypher = f"UNWIND $uids AS uid MATCH (n:Fgkg {{uid: uid}}) RETURN uid, {COSINE} AS cosine"
    return {row["uid"]: row["cosine"] for row in database.read(cypher, uids=uids, vector=vector.tolist())}


def passing(database: Database, kind: Kind, collection: str, filters: Filters, limit: int) -> list[str]:
    """Any that pass the filters."""
    if filters.on_offer and kind != "Product":
        return []
    cypher = f"{scan(kind, filters)} RETURN n.uid AS uid LIMIT $limit"
    return [row["uid"] for row in database.read(cypher, **parameters(kind, collection, filters), limit=limit)]
