"""A collection's likes and dislikes of suggested items, as `(:Rating {item, item_collection, liked, at})`.

A rating has no edge to its item, which may be a shop's: it belongs to its owner's collection alone.
"""

from typing import Literal, get_args

from pydantic import BaseModel

from fgkg.domain.errors import InputError
from fgkg.graph.database import Database, rows
from fgkg.graph.identity import uid, uid_prefix
from fgkg.graph.items import existing_ids

Opinion = Literal["like", "dislike", "none"]
_WRITE = "MERGE (r:Fgkg {uid: $uid}) SET r:Rating, r += $rating, r.at = datetime()"
_DELETE = "MATCH (r:Fgkg {uid: $uid}) DETACH DELETE r RETURN count(r) AS count"
_READ = """
MATCH (r:Fgkg) WHERE r.uid STARTS WITH $prefix
RETURN r {.item, .item_collection, .liked, at: toString(r.at)} AS rating ORDER BY r.at DESC, r.uid
"""


class Rating(BaseModel):
    item: str
    """A product's or garment's id."""
    item_collection: str
    liked: bool
    at: str


def rate(database: Database, collection: str, item: str, item_collection: str, opinion: Opinion) -> None:
    """It is no change to the collection's items, so their caches stay."""
    if opinion not in get_args(Opinion):
        raise InputError(f"a rating is like, dislike or none; got {opinion!r}")
    id = f"{item_collection}/{item}"
    key = uid("Rating", collection, id)
    if opinion == "none" and database.write(lambda tx: rows(tx, _DELETE, uid=key))[0]["count"]:
        return
    if not any(existing_ids(database, item_collection, label, [item]) for label in ("Product", "Garment")):
        raise InputError(f"no product or garment {item!r} in the collection {item_collection!r}")
    if opinion == "none":
        return
    if database.revision(collection) is None:
        database.change(collection, lambda tx: None)  # so that it can be listed and deleted
    rating = {"item": item, "item_collection": item_collection, "liked": opinion == "like"}
    database.write(lambda tx: rows(tx, _WRITE, uid=key, rating=rating | {"collection": collection, "id": id}))


def read_ratings(database: Database, collection: str, item_collection: str | None = None) -> list[Rating]:
    """Latest first."""
    prefix = uid_prefix("Rating", collection) + (f"{item_collection}/" if item_collection else "")
    return [Rating(**row["rating"]) for row in database.read(_READ, prefix=prefix)]
