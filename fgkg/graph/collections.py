"""What holds for a collection as a whole: its name, its embedding model and whether it is stale."""

from fgkg.domain.errors import ModelError
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid

_CLAIM = """
MATCH (c:Fgkg {uid: $uid})
SET c.embedding_model = coalesce(c.embedding_model, $model)
RETURN c.embedding_model AS model
"""
_STATE = "MATCH (c:Fgkg {uid: $uid}) RETURN c.embedding_model AS model"

_MARK_STALE = """
MATCH (c:Fgkg) WHERE c.uid STARTS WITH 'Collection/' + coalesce($collection + '/', '')
SET c:FgkgStale, c.stale = randomUUID(), c.revision = randomUUID()
"""
_STALE = "MATCH (c:FgkgStale) RETURN c.collection AS name, c.stale AS mark"
_MARK_FRESH = "MATCH (c:Fgkg {uid: $uid}) WHERE c.stale = $mark REMOVE c:FgkgStale, c.stale"
_HAS_OTHERS = """
MATCH (c:Fgkg) WHERE c.uid STARTS WITH 'Collection/' AND c.collection <> $collection
RETURN c.collection LIMIT 1
"""
_COLLECTIONS = (
    "MATCH (c:Fgkg) WHERE c.uid STARTS WITH 'Collection/' RETURN c.collection AS name ORDER BY name"
)


def collection_names(database: Database) -> list[str]:
    return [row["name"] for row in database.read(_COLLECTIONS)]


def has_other_collections(database: Database, collection: str) -> bool:
    return bool(database.read(_HAS_OTHERS, collection=collection))


def mark_stale(tx: Transaction, collection: str | None) -> None:
    """Marks the collection, or with None all of them, as needing its derived data made again."""
    rows(tx, _MARK_STALE, collection=collection)


def stale_collections(database: Database) -> dict[str, str]:
    """The mark of each stale collection, which `mark_fresh` takes."""
    return {row["name"]: row["mark"] for row in database.read(_STALE)}


def mark_fresh(database: Database, collection: str, mark: str) -> None:
    """Leaves the collection stale if it was marked again in the meantime."""
    database.write(lambda tx: rows(tx, _MARK_FRESH, uid=uid("Collection", collection), mark=mark))


def claim_embedding_model(tx: Transaction, collection: str, model: str) -> None:
    """Call before writing vectors, inside `Database.change`."""
    for row in rows(tx, _CLAIM, uid=uid("Collection", collection), model=model):
        _require_same(collection, row["model"], model)


def check_embedding_model(database: Database, collection: str, model: str) -> bool:
    """Call before comparing a new vector with stored ones. Returns whether the collection has any."""
    stored = next((row["model"] for row in database.read(_STATE, uid=uid("Collection", collection))), None)
    _require_same(collection, stored or model, model)
    return stored is not None


def _require_same(collection: str, stored: str, model: str) -> None:
    if stored != model:
        raise ModelError(
            f"the collection {collection!r} holds vectors of {stored}, which cannot be compared with "
            f"those of {model}; use another collection"
        )
