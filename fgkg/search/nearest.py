"""Nearest neighbours under filters.

Neo4j's vector index chooses its top k before any filter, so it alone can come back short or empty. It is
asked for more while that is cheap; after that, whatever passes the filters is compared one by one.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fgkg.domain.filters import Filters
from fgkg.graph.database import Database
from fgkg.graph.filtering import Kind, parameters, passes, scan
from fgkg.search.terms import BY_TERMS, COSINE, required_terms

_BY_INDEX = "CALL db.index.vector.queryNodes($index, $ask, $vector) YIELD node AS n"
_FIRST_ASK = 250
_LARGEST_ASK = 4000
_FEW = 1500
"""So many are compared one by one in the time that the index takes."""


class Neighbour(NamedTuple):
    uid: str
    cosine: float


def nearest(
    database: Database,
    kind: Kind,
    collection: str,
    vector: ArrayLike,
    k: int,
    filters: Filters | None = None,
    most: int = 0,
) -> list[Neighbour]:
    """The k most similar that pass the filters, best first; fewer only if no more exist.

    Up to `most` are returned where they come at no extra cost. Filters use the ontology's own names.
    """
    filters = filters or Filters()
    if filters.on_offer and kind != "Product":
        return []
    values = parameters(kind, collection, filters)
    values |= {"vector": np.asarray(vector, float).tolist(), "terms": required_terms(collection, filters)}

    def best(start: str, limit: int = max(k, most), **more: Any) -> list[Neighbour]:
        """The filters cost more than the cosine, so they are tested in its order, until enough pass."""
        cypher = f"""{start} WITH n, {COSINE} AS cosine WHERE cosine IS NOT NULL
        WITH n, cosine ORDER BY cosine DESC SKIP 0 WHERE {passes(kind, filters)}
        RETURN n.uid AS uid, cosine LIMIT $limit"""
        return [Neighbour(**row) for row in database.read(cypher, **values | {"limit": limit} | more)]

    def exceeds(start: str, count: int) -> bool:
        cypher = f"{start} WITH n SKIP $count RETURN 1 LIMIT 1"
        return bool(database.read(cypher, **values, count=count))

    if exceeds("MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix", _FEW):
        by_terms = filters.on_garment and kind != "Garment"
        # The index's last answers are its least reliable, so twice as many as are needed must pass.
        ask, needed = max(_FIRST_ASK, 4 * k, most), 2 * k
        largest = max(_LARGEST_ASK, ask) if not by_terms or exceeds(BY_TERMS, _LARGEST_ASK) else 0
        while ask <= largest:
            found = best(_BY_INDEX, max(needed, most), index=f"fgkg_{kind.lower()}_embedding", ask=ask)
            if len(found) >= needed:
                return found[: max(k, most)]
            ask = int(ask * 1.5 * needed / max(len(found), 1))
        if by_terms and len(found := best(BY_TERMS, max(k, min(most, _FIRST_ASK)))) >= k:
            return found
    return best(scan(kind, filters))
