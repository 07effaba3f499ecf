"""Which file lists which products and outfits: what `--sync` compares with."""

from collections.abc import Sequence
from typing import Literal

from fgkg.graph.database import Database, Row, Transaction, rows
from fgkg.graph.identity import uid, uid_prefix

Listed = Literal["Product", "Outfit"]

_LIST = """
MERGE (feed:Fgkg {uid: $feed})
ON CREATE SET feed:Feed, feed.collection = $collection, feed.id = $name, feed.name = $name
WITH feed
UNWIND $uids AS uid
MATCH (n:Fgkg {uid: uid})
CREATE (feed)-[:LISTS]->(n)
"""
_LISTED = """
MATCH (:Fgkg {uid: $feed})-[:LISTS]->(n) WHERE n.uid STARTS WITH $prefix
RETURN n.id AS id, n.group AS group, COUNT { (n)<-[:LISTS]-() } > 1 AS elsewhere
"""
_UNLIST = """
UNWIND $uids AS uid
MATCH (:Fgkg {uid: uid})<-[listing:LISTS]-(feed) WHERE feed.name = $name
DELETE listing
"""


def list_in_feed(tx: Transaction, collection: str, feed: str, label: Listed, ids: Sequence[str]) -> None:
    """For those that it does not list yet."""
    if ids:
        uids = [uid(label, collection, name) for name in ids]
        rows(tx, _LIST, feed=uid("Feed", collection, feed), collection=collection, name=feed, uids=uids)


def listed_in_feed(database: Database, collection: str, feed: str, label: Listed) -> list[Row]:
    """Each one's `id` and `group`, and whether it is listed `elsewhere` too."""
    return database.read(_LISTED, feed=uid("Feed", collection, feed), prefix=uid_prefix(label, collection))


def unlist(database: Database, collection: str, feed: str, label: Listed, ids: Sequence[str]) -> None:
    if ids:
        uids = [uid(label, collection, name) for name in ids]
        database.change(collection, lambda tx: rows(tx, _UNLIST, name=feed, uids=uids))
