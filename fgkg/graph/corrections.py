"""Corrections as nodes, one for each fact: `(:Correction {field, value, at})-[:CORRECTS]->(item)`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from fgkg.domain.scene import Edits
from fgkg.graph.database import Row, Transaction, rows

CORRECTIONS_OF = "[({0})<-[:CORRECTS]-(correction:Fgkg) | [correction.field, correction.value]]"
"""A Cypher expression for a node's corrections, which `as_edits` reads."""

_READ = f"""
UNWIND $uids AS uid
MATCH (n:Fgkg|FgkgAbsent {{uid: uid}})
RETURN uid, {CORRECTIONS_OF.format("n")} AS corrections
"""
_WRITE = """
UNWIND $items AS item
MATCH (n:Fgkg|FgkgAbsent {uid: item.uid})
CALL (n, item) {
  MATCH (n)<-[:CORRECTS]-(old:Fgkg) WHERE NOT old.uid IN [one IN item.corrections | one.uid]
  DETACH DELETE old
}
UNWIND item.corrections AS one
MERGE (c:Fgkg {uid: one.uid})
ON CREATE SET c:Correction, c += one, c.at = CASE WHEN $dated THEN datetime() END
MERGE (c)-[:CORRECTS]->(n)
"""


def as_edits(corrections: Iterable[Sequence[str]]) -> Edits | None:
    """The record for one item's fields and values; None if it has no correction."""
    pairs = sorted((field, value) for field, value in corrections)
    attributes = {value: field == "attribute" for field, value in pairs if field.endswith("attribute")}
    return Edits.model_validate(dict(pairs) | {"attributes": attributes}) if pairs else None


def read_edits(tx: Transaction, uids: Sequence[str]) -> dict[str, Edits]:
    """The edits of each of the items that has any."""
    found = rows(tx, _READ, uids=list(uids)) if uids else []
    return {row["uid"]: edits for row in found if (edits := as_edits(row["corrections"]))}


def write_edits(tx: Transaction, edits: Mapping[str, Edits | None], dated: bool = True) -> None:
    """Makes these the corrections of each item, by its uid. One that it has already keeps its time."""
    if edits:
        items = [{"uid": uid, "corrections": list(_nodes(uid, one or Edits()))} for uid, one in edits.items()]
        rows(tx, _WRITE, items=items, dated=dated)


def _nodes(item_uid: str, edits: Edits) -> Iterator[Row]:
    label, collection, item = item_uid.split("/", 2)
    facts = list(edits.model_dump(exclude_defaults=True, exclude={"attributes"}).items())
    facts += [
        ("attribute" if present else "no-attribute", name) for name, present in edits.attributes.items()
    ]
    for field, value in facts:
        id = f"{label}/{item}/{field}/{value}"
        key = {"uid": f"Correction/{collection}/{id}", "collection": collection, "id": id}
        yield key | {"item": item, "kind": label.lower(), "field": field, "value": value}
