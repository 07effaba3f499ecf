"""Nearest neighbours under filters.

Neo4j's vector index chooses its top k before any filter, so it alone can come back short or empty. It is
asked for more while that is cheap; after that, whatever passes the filters is compared one by one.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fgkg.domain.filters import Filters
from fgkg.graph.database import Database
from fgkg.graph.filtering import BY_TERMS, COSINE, Kind, parameters, passes, required_terms, scan

_FIRST_ASK = 400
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
    values = parameters(kind, collection, filters) | {"vector": np.asarray(vector, float).tolist()}

    def best(start: str, cosine: str, **more: Any) -> list[Neighbour]:
        cypher = f"""{start} WITH n, {cosine} AS cosine ORDER BY cosine DESC LIMIT $limit
        RETURN n.uid AS uid, cosine"""
        return [Neighbour(**row) for row in database.read(cypher, **values | {"limit": max(k, most)} | more)]

    if _count(database, values["prefix"]) > _FEW:
        by_index = "CALL db.index.vector.queryNodes($index, $ask, $vector) YIELD node AS n, score"
        # The index's last answers are its least reliable, so twice as many as are needed must pass.
        ask, needed = max(_FIRST_ASK, 4 * k, most), 2 * k
        while ask <= max(_LARGEST_ASK, 4 * k, most):
            index, limit = f"fgkg_{kind.lower()}_embedding", max(needed, most)
            found = best(
                f"{by_index} WHERE {passes(kind, filters)}",
                COSINE,
                index=index,
                ask=ask,
                limit=limit,
            )
            if len(found) >= needed:
                return found[: max(k, most)]
            ask = int(ask * 1.5 * needed / max(len(found), 1))
        if filters.on_garment and kind != "Garment":
            start = f"{BY_TERMS} WHERE {passes(kind, filters)} AND n.embedding IS NOT NULL"
            if len(found := best(start, COSINE, terms=required_terms(collection, filters))) >= k:
                return found
    return best(f"{scan(kind, filters)} AND n.embedding IS NOT NULL", COSINE)


def _count(database: Database, prefix: str) -> int:
    """Stops just past `_FEW`."""
    cypher = "MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix WITH n LIMIT $limit RETURN count(n) AS count"
    return int(database.read(cypher, prefix=prefix, limit=_FEW + 1)[0]["count"])
