"""Ends a run of changes: removes what nothing holds any more, and counts `WORN_WITH` again."""

from collections import Counter
from itertools import permutations

from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import term_uid, uid, uid_prefix
from fgkg.ingest.writes.deleting import remove_released

_STATE = "MATCH (c:Fgkg {uid: $uid}) RETURN c.tallied AS tallied, EXISTS { (c)-[:RELEASED]->() } AS released"
_DELETE_EMPTY_FEEDS = "MATCH (f:Fgkg) WHERE f.uid STARTS WITH $prefix AND NOT EXISTS { (f)--() } DELETE f"
# Held-out outfits stay out, or their edges would leak into training.
_CATEGORY_SETS = """
MATCH (o:Fgkg) WHERE o.uid STARTS WITH $prefix AND coalesce(o.split, 'train') = 'train'
WITH COLLECT {
  MATCH (o)-[:CONTAINS]->(item) WHERE item.category IS NOT NULL
  RETURN DISTINCT item.category AS category ORDER BY category
} AS categories
RETURN categories, count(*) AS outfits
"""
_REPLACE_WORN_WITH = """
CALL () { MATCH (:Fgkg)-[old:WORN_WITH {collection: $collection}]->(:Fgkg) DELETE old }
CALL () {
  UNWIND $edges AS edge
  MATCH (first:Fgkg {uid: edge.first}), (second:Fgkg {uid: edge.second})
  CREATE (first)-[:WORN_WITH {collection: $collection, count: edge.count, weight: edge.weight}]->(second)
}
MATCH (c:Fgkg {uid: $uid}) REMOVE c.recount
"""
_FINISH = "MATCH (c:Fgkg {uid: $uid}) SET c.tallied = true RETURN c.recount AS recount"


def settle(database: Database, collection: str) -> int:
    """Ends a run of changes, also one that was cut short. Returns the number of images that it removed."""
    state = database.read(_STATE, uid=uid("Collection", collection))
    if not state or state[0]["tallied"]:
        return 0
    removed = remove_released(database, collection) if state[0]["released"] else 0

    def finish(tx: Transaction) -> None:
        rows(tx, _DELETE_EMPTY_FEEDS, prefix=uid_prefix("Feed", collection))
        # Counting reads every outfit.
        if any(row["recount"] for row in rows(tx, _FINISH, uid=uid("Collection", collection))):
            _count_worn_with(tx, collection)

    database.change(collection, finish)
    return removed


def _count_worn_with(tx: Transaction, collection: str) -> None:
    worn: Counter[str] = Counter()
    together: Counter[tuple[str, str]] = Counter()
    for row in rows(tx, _CATEGORY_SETS, prefix=uid_prefix("Outfit", collection)):
        worn.update(dict.fromkeys(row["categories"], row["outfits"]))
        together.update(dict.fromkeys(permutations(row["categories"], 2), row["outfits"]))
    edges = [
        {
            "first": term_uid("Category", first),
            "second": term_uid("Category", second),
            "count": count,
            "weight": count / worn[first],
        }
        for (first, second), count in sorted(together.items())
    ]
    rows(tx, _REPLACE_WORN_WITH, collection=collection, edges=edges, uid=uid("Collection", collection))
