"""A log of the items that changed, so that a large collection's caches need not read all of it again.

The `Collection` node's `log` names the log's end. Each entry names the end before and after it, so a reader
sees when it has missed something: after a restore, a write in Cypher, or once old entries are dropped.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from fgkg.graph.database import Database, Row, Transaction, rows
from fgkg.graph.identity import uid, uid_prefix

LARGE = 2000
"""With fewer photos, products and garments each, a collection has no log, and is read again as a whole."""
_KEPT_ENTRIES = 2000
_COUNTED = ("Image", "Product", "Garment")
_LOGGED = (*_COUNTED, "Outfit")

_NEW_END = """
MATCH (c:Fgkg {uid: $uid})
WITH c, c.log AS before, any(prefix IN $prefixes WHERE
  EXISTS { MATCH (n:Fgkg) WHERE n.uid STARTS WITH prefix WITH n SKIP $smaller RETURN n }) AS is_large
SET c.log = CASE WHEN is_large THEN randomUUID() END,
  c.recount = CASE WHEN $same_pairs THEN c.recount ELSE true END
"""
_APPEND = f"""{_NEW_END}
WITH * WHERE is_large
SET c.log_length = coalesce(c.log_length, 0) + 1
CREATE (c)-[:LOGS]->(:FgkgChange {{number: c.log_length, before: before, after: c.log, uids: $uids}})
WITH c WHERE c.log_length % 100 = 0
MATCH (c)-[:LOGS]->(old) WHERE old.number <= c.log_length - {_KEPT_ENTRIES}
DETACH DELETE old
"""
_CLEAR = f"{_NEW_END} WITH c MATCH (c)-[:LOGS]->(entry) DETACH DELETE entry"
_STATE = """
MATCH (c:Fgkg {uid: $uid}) RETURN c.revision AS revision, c.log AS log, coalesce(c.log_length, 0) AS length
"""
_ENTRIES = """
MATCH (:Fgkg {uid: $uid})-[:LOGS]->(entry) WHERE $start < entry.number <= $end
RETURN entry.before AS before, entry.after AS after, entry.uids AS uids ORDER BY entry.number
"""


class State(NamedTuple):
    """A moment in a collection's life. All are empty for a collection that does not exist."""

    revision: str | None = None
    log: str | None = None
    length: int = 0


def log_changes(
    tx: Transaction, uids: Iterable[str], outfits_too: bool = False, same_pairs: bool = False
) -> None:
    """Call it under the collection's lock for whatever was written or removed, unless only its offer changed.

    `outfits_too` is for items that join or leave their outfits. `same_pairs` says that each outfit has the
    categories that it had, so that `WORN_WITH` need not be counted again.
    """
    by_collection = defaultdict(list)
    for one in uids:
        label, collection, _ = one.split("/", 2)
        if label in _LOGGED:
            by_collection[collection].append(one)
    for collection, own in by_collection.items():
        logged = own + [uid_prefix("Outfit", collection)] * outfits_too
        rows(tx, _APPEND, uids=logged, **_parameters(collection, same_pairs))


def clear_log(tx: Transaction, collection: str) -> None:
    """For a change that the log cannot describe. Every cache then reads the collection again."""
    rows(tx, _CLEAR, **_parameters(collection))


def _parameters(collection: str, same_pairs: bool = False) -> Row:
    prefixes = [uid_prefix(label, collection) for label in _COUNTED]
    key = uid("Collection", collection)
    return {"uid": key, "prefixes": prefixes, "smaller": LARGE - 1, "same_pairs": same_pairs}


def read_state(database: Database, collection: str) -> State:
    found = database.read(_STATE, uid=uid("Collection", collection))
    return State(**found[0]) if found else State()


def changes_between(database: Database, collection: str, earlier: State, later: State) -> list[str] | None:
    """The uids that changed, or None if the log does not tell."""
    end, changed = earlier.log, dict[str, None]()
    if end is not None and end != later.log:
        key = uid("Collection", collection)
        for entry in database.read(_ENTRIES, uid=key, start=earlier.length, end=later.length):
            if entry["before"] != end:
                return None
            end = entry["after"]
            changed |= dict.fromkeys(entry["uids"])
    return list(changed) if end is not None and end == later.log else None
