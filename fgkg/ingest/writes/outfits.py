"""Outfits from files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fgkg.graph.database import Transaction, rows
from fgkg.graph.feeds import list_in_feed
from fgkg.graph.identity import uid

_STORED = """
UNWIND $uids AS uid
MATCH (o:Fgkg {uid: uid})
RETURN o.id AS id, o.split AS split, [(o)-[:CONTAINS]->(item) | item.uid] AS members,
  [(feed:Fgkg)-[:LISTS]->(o) | feed.name] AS feeds
"""
_WRITE = """
UNWIND $outfits AS outfit
MERGE (o:Fgkg {uid: outfit.uid})
SET o:Outfit, o.collection = $collection, o.id = outfit.id, o.split = outfit.split, o.source = 'catalogue'
WITH o, outfit
CALL (o) { MATCH (o)-[old:CONTAINS]->(:Fgkg) DELETE old }
UNWIND range(0, size(outfit.members) - 1) AS position
MATCH (item:Fgkg {uid: outfit.members[position]})
CREATE (o)-[:CONTAINS {position: position, source: 'catalogue'}]->(item)
"""


@dataclass(frozen=True)
class LinkedOutfit:
    id: str
    split: str
    members: tuple[tuple[str, str], ...]
    """Each one's label, Product or Garment, and id."""


def write_outfits(
    tx: Transaction, collection: str, feed: str, outfits: Sequence[LinkedOutfit], dry_run: bool = False
) -> Counter[str]:
    """Counts those `added`, `changed` and `unchanged`."""
    found = rows(tx, _STORED, uids=[uid("Outfit", collection, outfit.id) for outfit in outfits])
    stored = {row["id"]: row for row in found}
    counts, changed = Counter[str](), []
    for outfit in outfits:
        members = [uid(label, collection, name) for label, name in outfit.members]
        old = stored.get(outfit.id)
        # Where a test file repeats a training outfit, or the reverse, the first file decides its split.
        if (
            old
            and set(old["members"]) == set(members)
            and (old["split"] == outfit.split or old["feeds"] not in ([], [feed]))
        ):
            counts["unchanged"] += 1
            continue
        counts["changed" if old else "added"] += 1
        key = uid("Outfit", collection, outfit.id)
        changed.append({"uid": key, "id": outfit.id, "split": outfit.split, "members": members})
    if not dry_run:
        rows(tx, _WRITE, outfits=changed, collection=collection)
        list_in_feed(tx, collection, feed, "Outfit", (outfit.id for outfit in outfits))
    return counts
