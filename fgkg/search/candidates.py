"""Cypher that picks the photos, products and garments worth scoring. All that it returns pass the filters."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fgkg.domain.filters import Filters
from fgkg.domain.scene import Vector
from fgkg.graph.database import Database
from fgkg.graph.filtering import Kind, parameters, passes, price_tests, scan
from fgkg.search.clauses import Clause, lucene_query
from fgkg.search.terms import stem
from fgkg.vision.pooling.whitening import whitened

_BY_TERMS = "CALL db.index.fulltext.queryNodes('fgkg_search_terms', $terms) YIELD node AS n"
_COSINE = "2 * vector.similarity.cosine(n.embedding, $vector) - 1"
_EMBEDDINGS = "MATCH (n:Fgkg {uid: uid}) RETURN collect(n {.uid, .embedding}) AS rows"
_MIN_NEIGHBOURS, _MAX_NEIGHBOURS = 250, 4000
"""How many the vector index is asked for, at first and at most."""
_MAX_SCANNED = 1500
"""This many vectors are compared one by one in the time that the vector index takes."""


class Candidate(NamedTuple):
    terms: str
    cosine: float | None
    """Between its embedding and the query's, if both have one."""


@dataclass(frozen=True)
class CandidateFinder:
    """Each method returns candidates by their uids, best first."""

    database: Database
    collection: str
    filters: Filters
    vector: Vector | None

    def by_terms(self, kinds: Sequence[Kind], clauses: Sequence[Clause], limit: int) -> dict[str, Candidate]:
        """The best by the sum of their clauses. The index is read in that order until enough have passed."""
        return self._read(self._passing_by_terms(kinds), kinds[0], limit, clauses) if clauses else {}

    def by_terms_and_vector(
        self, kinds: Sequence[Kind], clauses: Sequence[Clause], slope: float, depth: int, limit: int
    ) -> dict[str, Candidate]:
        """Of the first `depth` by their clauses, the best once each cosine adds `slope` times itself."""
        nodes = f"""{self._passing_by_terms(kinds)} WITH n, score LIMIT $depth
        WITH n ORDER BY score + $slope * coalesce({_COSINE}, 0) DESC LIMIT $limit"""
        return self._read(nodes, kinds[0], limit, clauses, depth=depth, slope=slope)

    def _passing_by_terms(self, kinds: Sequence[Kind]) -> str:
        tests = " OR ".join(f"({passes(kind, self.filters)})" for kind in kinds)
        return f"{_BY_TERMS}, score WHERE {tests}"

    def garments_by_terms(self, clauses: Sequence[Clause], limit: int) -> dict[str, Candidate]:
        """The garments of the photos that are best by the sum of their clauses."""
        garments = f"[(photo)-[:SHOWS]->(n) WHERE {passes('Garment', self.filters)} | n]"
        return self._read(f"{_BY_TERMS} WITH n AS photo UNWIND {garments} AS n", "Garment", limit, clauses)

    def products_with(self, fact: str, limit: int) -> dict[str, Candidate]:
        nodes = f"{_BY_TERMS} WHERE {passes('Product', self.filters)}"
        return self._read(nodes, "Product", limit, terms=stem(self.collection, fact))

    def unranked(self, kind: Kind, limit: int) -> dict[str, Candidate]:
        return self._read(scan(kind, self.filters), kind, limit)

    def nearest(self, kind: Kind, k: int, limit: int) -> dict[str, Candidate]:
        """The k nearest to the vector, or up to `limit` where more come at no extra cost.

        The vector index chooses its top k before most filters, so it alone can come back short. It is asked
        for more while that is cheap; after that, whatever passes the filters is compared one by one.
        """

        def best_of(nodes: str, count: int) -> dict[str, Candidate]:
            # The filters cost more than the cosine, so they are tested in its order, until enough pass.
            cypher = f"""{nodes} WITH n, {_COSINE} AS cosine WHERE cosine IS NOT NULL
            WITH n ORDER BY cosine DESC SKIP 0 WHERE {passes(kind, self.filters)}"""
            return self._read(cypher, kind, count)

        def exceeds(nodes: str, count: int) -> bool:
            return bool(self._read(f"{nodes} WITH n SKIP $count", kind, 1, count=count))

        if exceeds("MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix", _MAX_SCANNED):
            terms_narrow = self.filters.on_garment and kind != "Garment"
            if not terms_narrow or exceeds(_BY_TERMS, _MAX_NEIGHBOURS):
                # The index's last answers are its least reliable, so twice as many as are needed must pass.
                neighbours = max(_MIN_NEIGHBOURS, 4 * k, limit)
                largest = max(_MAX_NEIGHBOURS, neighbours)
                while neighbours <= largest:
                    found = self._read(self._by_vector(kind), kind, max(2 * k, limit), neighbours=neighbours)
                    if len(found) >= 2 * k:
                        return found
                    neighbours = int(neighbours * 3 * k / max(len(found), 1))
            if terms_narrow and len(found := best_of(_BY_TERMS, max(k, min(limit, _MIN_NEIGHBOURS)))) >= k:
                return found
        return best_of(scan(kind, self.filters), limit)

    def _by_vector(self, kind: Kind) -> str:
        """Cypher that binds `n` to those of the index's nearest that pass. Neo4j 2026 filters inside it."""
        index = f"fgkg_{kind.lower()}_embedding"
        passing = f"WITH n ORDER BY score DESC SKIP 0 WHERE {passes(kind, self.filters)}"
        if not self.database.filters_in_index:
            return f"""CALL db.index.vector.queryNodes('{index}', $neighbours, $vector) YIELD node AS n, score
            {passing}"""
        by_category = bool(self.filters.categories) and kind != "Image"
        tests = [
            "n.collection = $collection",
            *["n.category = category"] * by_category,
            *(price_tests(self.filters) if kind == "Product" else ()),
        ]
        return f"""CYPHER 25 {"UNWIND $categories AS category" * by_category} MATCH (n:Fgkg{kind})
        SEARCH n IN (VECTOR INDEX {index} FOR $vector WHERE {" AND ".join(tests)} LIMIT $neighbours)
        SCORE AS score {passing}"""

    def with_whitened_cosines(self, candidates: dict[str, Candidate], limit: int) -> dict[str, Candidate]:
        """The `limit` nearest of them with their whitened cosines, and those that have no embedding."""
        nearest = heapq.nlargest(limit, candidates, key=lambda uid: candidates[uid].cosine or -1)
        found = [row for row in self.database.read_each(_EMBEDDINGS, nearest) if row["embedding"]]
        if self.vector is None or not found:
            return candidates
        cosines = whitened(np.array([row["embedding"] for row in found], np.float32)) @ whitened(self.vector)
        rescored = {
            row["uid"]: candidates[row["uid"]]._replace(cosine=cosine)
            for row, cosine in zip(found, cosines.clip(0, 1).tolist(), strict=True)
        }
        return rescored | {uid: one for uid, one in candidates.items() if one.cosine is None}

    def _read(
        self, nodes: str, kind: Kind, limit: int, clauses: Sequence[Clause] = (), **more: Any
    ) -> dict[str, Candidate]:
        """The first `limit` nodes that the Cypher `nodes` binds to `n`."""
        cosine = "null" if self.vector is None else _COSINE
        values = parameters(kind, self.collection, self.filters) | {
            "terms": lucene_query(self.collection, clauses, self.filters),
            "vector": None if self.vector is None else self.vector.tolist(),
            "limit": limit,
        }
        found = self.database.read(
            f"{nodes} WITH n LIMIT $limit RETURN n.uid AS uid, n.search_terms AS terms, {cosine} AS cosine",
            **values | more,
        )
        return {row["uid"]: Candidate(row["terms"] or "", row["cosine"]) for row in found}
