"""Outfits that people made: from files, or saved through the client."""

from collections.abc import Sequence
from dataclasses import dataclass

from fgkg.graph.absent import ANY, bring_back, set_aside
from fgkg.graph.changes import log_changes
from fgkg.graph.database import Row, Transaction, rows
from fgkg.graph.feeds import list_in_feed
from fgkg.graph.identity import uid, uids

_STORED = """
UNWIND $uids AS uid
MATCH (o:Fgkg {uid: uid})
RETURN o.id AS id, o.split AS split, o.source AS source, [(o)-[:CONTAINS|WAS]->(item) | item.uid] AS members,
  [(feed:Fgkg)-[:LISTS]->(o) | feed.name] AS feeds
"""
_WRITE = f"""
UNWIND $outfits AS outfit
MERGE (o:Fgkg {{uid: outfit.uid}})
SET o:Outfit, o.collection = $collection, o.id = outfit.id, o.split = outfit.split, o.source = $source
WITH o, outfit
CALL (o) {{ MATCH (o)-[old:CONTAINS|WAS]->(item) WHERE item:{ANY} DELETE old }}
UNWIND range(0, size(outfit.members) - 1) AS position
MATCH (item:{ANY} {{uid: outfit.members[position]}})
CREATE (o)-[:CONTAINS {{position: position, source: $source}}]->(item)
WITH item WHERE item:FgkgAbsent
RETURN DISTINCT item.uid AS uid
"""
OUTCOMES = ("added", "changed", "unchanged")


@dataclass(frozen=True)
class LinkedOutfit:
    id: str
    split: str
    members: tuple[tuple[str, str], ...]
    """Each one's label, Product or Garment, and id."""


def write_outfits(
    tx: Transaction, collection: str, feed: str | None, outfits: Sequence[LinkedOutfit], dry_run: bool = False
) -> dict[str, str]:
    """Returns for each id one of `OUTCOMES`, or else the source of another outfit that has the id.

    Without a `feed`, they are a person's saved outfits.
    """
    keys = uids("Outfit", collection, (outfit.id for outfit in outfits))
    bring_back(tx, () if dry_run else keys)
    stored = {row["id"]: row for row in rows(tx, _STORED, uids=keys)}
    source, outcomes, changed = "catalogue" if feed else "edited", {}, list[Row]()
    for outfit, key in zip(outfits, keys, strict=True):
        members = [uid(label, collection, name) for label, name in outfit.members]
        outcomes[outfit.id] = _outcome(stored.get(outfit.id), members, outfit.split, feed, source)
        if outcomes[outfit.id] in ("added", "changed"):
            changed.append({"uid": key, "id": outfit.id, "split": outfit.split, "members": members})
    if not dry_run:
        set_aside(
            tx,
            (row["uid"] for row in rows(tx, _WRITE, outfits=changed, collection=collection, source=source)),
        )
        log_changes(tx, (outfit["uid"] for outfit in changed))
        own = (
            id
            for id, outcome in outcomes.items()
            if outcome in OUTCOMES and stored.get(id, {"source": source})["source"] == source
        )
        if feed:
            list_in_feed(tx, collection, feed, "Outfit", own)
    return outcomes


def _outcome(old: Row | None, members: list[str], split: str, feed: str | None, source: str) -> str:
    if old is None:
        return "added"
    others = [name for name in old["feeds"] if name != feed] or ["fgkg's saved outfits"] * (
        old["source"] != source
    )
    if set(old["members"]) == set(members):
        # Where a test file repeats a training outfit, or the reverse, the first file decides its split.
        return "unchanged" if old["split"] == split or others else "changed"
    return others[0] if others else "changed"
