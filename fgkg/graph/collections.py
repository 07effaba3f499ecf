"""What holds for a collection as a whole: its name and its embedding model."""

from fgkg.domain.errors import ModelError
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid

_CLAIM = """
MATCH (c:Fgkg {uid: $uid})
SET c.embedding_model = coalesce(c.embedding_model, $model)
RETURN c.embedding_model AS model
"""
_STATE = "MATCH (c:Fgkg {uid: $uid}) RETURN c.embedding_model AS model"

_COLLECTIONS = (
    "MATCH (c:Fgkg) WHERE c.uid STARTS WITH 'Collection/' RETURN c.collection AS name ORDER BY name"
)


def collection_names(database: Database) -> list[str]:
    return [row["name"] for row in database.read(_COLLECTIONS)]


def claim_embedding_model(tx: Transaction, collection: str, model: str) -> None:
    """Call before writing vectors, inside `Database.change`."""
    for row in rows(tx, _CLAIM, uid=uid("Collection", collection), model=model):
        _require_same(collection, row["model"], model)


def check_embedding_model(database: Database, collection: str, model: str) -> None:
    """Call before comparing a new vector with stored ones."""
    for row in database.read(_STATE, uid=uid("Collection", collection)):
        _require_same(collection, row["model"] or model, model)


def _require_same(collection: str, stored: str, model: str) -> None:
    if stored != model:
        raise ModelError(
            f"the collection {collection!r} holds vectors of {stored}, which cannot be compared with "
            f"those of {model}; use another collection"
        )
