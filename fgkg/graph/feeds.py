"""Which file or folder lists which images, products and outfits: what `--sync` compares with."""

from collections.abc import Iterable

from fgkg.graph.database import Database, Row, Transaction, rows
from fgkg.graph.identity import uid, uid_prefix, uids

_LIST = """
MERGE (feed:Fgkg {uid: $feed})
ON CREATE SET feed:Feed, feed.collection = $collection, feed.id = $name, feed.name = $name
WITH feed
UNWIND $uids AS uid
MATCH (n:Fgkg {uid: uid}) WHERE NOT feed IN [(other)-[:LISTS]->(n) | other]
CREATE (feed)-[:LISTS]->(n)
"""
_LISTED = """
MATCH (:Fgkg {uid: $feed})-[:LISTS]->(n) WHERE n.uid STARTS WITH $prefix
RETURN collect(n {.id, .group, .paths, elsewhere: COUNT { (n)<-[:LISTS]-() } > 1}) AS rows
"""
_UNLIST = """
MATCH (c:Fgkg {uid: $collection_uid})
UNWIND $uids AS uid
MATCH (n:Fgkg {uid: uid})<-[listing:LISTS]-(feed) WHERE feed.name = $name
DELETE listing
MERGE (c)-[:RELEASED]->(n)
"""


def list_in_feed(tx: Transaction, collection: str, feed: str, label: str, ids: Iterable[str]) -> None:
    if listed := uids(label, collection, dict.fromkeys(ids)):
        rows(tx, _LIST, feed=uid("Feed", collection, feed), collection=collection, name=feed, uids=listed)


def listed_in_feed(database: Database, collection: str, feed: str, label: str) -> list[Row]:
    """The `id`, `group` and `paths` of each listed node, and whether it is listed `elsewhere` too."""
    return database.read(_LISTED, feed=uid("Feed", collection, feed), prefix=uid_prefix(label, collection))


def unlist(tx: Transaction, collection: str, feed: str, label: str, ids: Iterable[str]) -> None:
    """Marks the nodes as released: the end of the run removes those that nothing else holds."""
    rows(
        tx,
        _UNLIST,
        name=feed,
        uids=uids(label, collection, ids),
        collection_uid=uid("Collection", collection),
    )
