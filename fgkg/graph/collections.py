"""What holds for a collection as a whole: its embedding model and its fashion graph."""

from collections import Counter
from itertools import permutations

from fgkg.domain.errors import ModelError
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.deleting import delete_empty_feeds, delete_released_images
from fgkg.graph.identity import term_uid, uid, uid_prefix

_CLAIM = """
MATCH (c:Fgkg {uid: $uid})
SET c.embedding_model = coalesce(c.embedding_model, $model)
RETURN c.embedding_model AS model
"""
_STATE = "MATCH (c:Fgkg {uid: $uid}) RETURN c.embedding_model AS model, c.tallied AS tallied"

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
MATCH (c:Fgkg {uid: $uid}) SET c.tallied = true
"""
_COLLECTIONS = (
    "MATCH (c:Fgkg) WHERE c.uid STARTS WITH 'Collection/' RETURN c.collection AS name ORDER BY name"
)


def collection_names(database: Database) -> list[str]:
    return [row["name"] for row in database.read(_COLLECTIONS)]


def claim_embedding_model(tx: Transaction, collection: str, model: str) -> None:
    """Call before writing vectors, inside `Database.change`."""
    for row in rows(tx, _CLAIM, uid=uid("Collection", collection, ""), model=model):
        _require_same(collection, row["model"], model)


def check_embedding_model(database: Database, collection: str, model: str) -> None:
    """Call before comparing a new vector with stored ones."""
    for row in database.read(_STATE, uid=uid("Collection", collection, "")):
        _require_same(collection, row["model"] or model, model)


def settle(database: Database, collection: str) -> int:
    """Ends a run of changes, also one that was cut short. Gives the number of images that it removed."""
    state = database.read(_STATE, uid=uid("Collection", collection, ""))
    if not state or state[0]["tallied"]:
        return 0
    removed = delete_released_images(database, collection)

    def finish(tx: Transaction) -> None:
        delete_empty_feeds(tx, collection)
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
    rows(tx, _REPLACE_WORN_WITH, collection=collection, edges=edges, uid=uid("Collection", collection, ""))


def _require_same(collection: str, stored: str, model: str) -> None:
    if stored != model:
        raise ModelError(
            f"the collection {collection!r} holds vectors of {stored}, which cannot be compared with "
            f"those of {model}; use another collection"
        )
