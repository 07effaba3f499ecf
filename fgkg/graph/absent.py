"""Nodes that have left the collection, but are kept because a person's work hangs on them.

A product that left its feed, a photo that left its folder and a rejected garment lose their labels and become
`Absent`, so that no query and no index sees them. fgkg's edges on them become `WAS` edges. Their corrections,
and the user's own edges and properties, stay as they are. `bring_back` undoes it.
"""

from collections.abc import Iterable, Sequence

from fgkg.graph.changes import log_changes
from fgkg.graph.database import Row, Transaction, rows
from fgkg.graph.schema import EDGE_TYPES, LABELS, PROPERTIES

ANY = "Fgkg|FgkgAbsent"
"""The label expression for a node of fgkg's, present or absent."""
IS_SAVED = "NOT {0}.source IN ['predicted', 'annotated']"
"""The test for an outfit that a person made, rather than one seen in a photo."""

_HIDE_EDGES = f"""
UNWIND $uids AS uid
MATCH (:{ANY} {{uid: uid}})-[old]-(other) WHERE type(old) IN $types AND other:{ANY}
WITH DISTINCT old
WITH old, startNode(old) AS start, endNode(old) AS end
CREATE (start)-[was:WAS]->(end) SET was = properties(old), was.type = type(old)
DELETE old
"""
_HIDE_NODES = f"""
UNWIND $uids AS uid
MATCH (n:Fgkg {{uid: uid}})
REMOVE n:Fgkg:{":".join(label for labels in LABELS.values() for label in labels)}
SET n:Absent:FgkgAbsent
"""
_SHOW_NODES = """
UNWIND $uids AS uid
MATCH (n:FgkgAbsent {uid: uid})
WITH n, uid, $labels[split(uid, '/')[0]] AS labels
REMOVE n:Absent:FgkgAbsent
SET n:Fgkg:$(labels)
RETURN uid
"""
# A product's links to photos are not restored: its feed states them again, and they may have changed.
_SHOW_EDGES = """
UNWIND $uids AS uid
MATCH (:Fgkg {uid: uid})-[was:WAS]-(other) WHERE other:Fgkg
WITH DISTINCT was
WITH was, startNode(was) AS start, endNode(was) AS end, was.type AS type
CALL (was, start, end, type) {
  WITH * WHERE NOT type IN ['PICTURED_IN', 'APPEARS_AS']
  CREATE (start)-[edge:$(type)]->(end) SET edge = properties(was) REMOVE edge.type
}
DELETE was
"""
_FAMILY = f"""
UNWIND $uids AS root
MATCH (top:{ANY} {{uid: root}})
CALL (top) {{
  MATCH (top) (()-[e:SHOWS|HAS_PART|HAS_LANDMARK|WAS]->()
    WHERE coalesce(e.type, type(e)) IN ['SHOWS', 'HAS_PART', 'HAS_LANDMARK']){{0,2}} (n)
  RETURN n
  UNION
  MATCH (top)<-[e:SEEN_IN|WAS]-(n) WHERE coalesce(e.type, type(e)) = 'SEEN_IN'
  RETURN n
}}
WITH root, n WHERE n:{ANY}
RETURN root, n.uid AS uid, n.id AS id, n.category AS category, n.box AS box, n:FgkgAbsent AS absent,
  [(n)-[:CONTAINS]->(member) | member.id] AS members,
  any(name IN keys(n) WHERE NOT name IN $properties[split(n.uid, '/')[0]] AND NOT name STARTS WITH 'x_')
  OR any(name IN labels(n) WHERE NOT name IN $labels)
  OR EXISTS {{ (n)-[e]-(other) WHERE NOT (type(e) IN $machine_types AND other:{ANY}) }}
  OR EXISTS {{ (n)<-[e:CONTAINS|WAS]-(o)
    WHERE coalesce(e.type, type(e)) = 'CONTAINS' AND {IS_SAVED.format("o")} }}
  AS personal
"""


def families(tx: Transaction, uids: Sequence[str]) -> list[Row]:
    """Each node with what belongs to it: an image's garments and outfits, a garment's parts and landmarks.

    A row's `root` is the uid asked for. It is `personal` if a person has corrected the node, put it in an
    outfit, or given it an edge, label or property of their own.
    """
    labels = ["Fgkg", "Absent", "FgkgAbsent", *(label for labels in LABELS.values() for label in labels)]
    types = [*EDGE_TYPES, "HOLDS", "RELEASED", "WAS"]
    return (
        rows(tx, _FAMILY, uids=list(uids), properties=PROPERTIES, labels=labels, machine_types=types)
        if uids
        else []
    )


def set_aside(tx: Transaction, uids: Iterable[str]) -> None:
    """Makes the nodes absent. Pass whole families."""
    if keys := list(uids):
        rows(tx, _HIDE_EDGES, uids=keys, types=list(EDGE_TYPES))
        rows(tx, _HIDE_NODES, uids=keys)
        log_changes(tx, keys, outfits_too=True)


def bring_back(tx: Transaction, uids: Iterable[str]) -> list[str]:
    """Makes the absent ones among the nodes present again, and returns their uids."""
    keys = list(uids)
    found = [row["uid"] for row in rows(tx, _SHOW_NODES, uids=keys, labels=LABELS)] if keys else []
    if found:
        rows(tx, _SHOW_EDGES, uids=found)
        log_changes(tx, found, outfits_too=True)
    return found
