"""The part of migration 002 that Cypher cannot do: it turns format 1's JSON text into nodes and properties.

Each transaction removes the text that it converts, so a run that was cut short goes on where it stopped.
"""

import json
from collections.abc import Callable
from functools import partial

from fgkg.domain.geometry import box_coverage
from fgkg.domain.ontology import PARTS
from fgkg.domain.scene import Edits
from fgkg.graph.collections import mark_stale
from fgkg.graph.corrections import write_edits
from fgkg.graph.database import Database, Row, Transaction, rows
from fgkg.graph.identity import uid

_BATCH = 1000
_SHIPPED_MODEL = "fgkg-3-c2823eba87fc"
"""What format 1's own weights wrote as an image's `model`."""

_HAVING = "MATCH (n:Fgkg) WHERE n[$name] IS NOT NULL RETURN n.uid AS uid"
_TAKE = """
UNWIND $uids AS uid
MATCH (n:Fgkg {uid: uid})
WITH n, n[$name] AS text WHERE text IS NOT NULL
REMOVE n[$name]
RETURN n.uid AS uid, n.collection AS collection, text, [(n)-[:SHOWS]->(g:Fgkg) | g {.uid, .box}] AS garments
"""
_SET = "UNWIND $nodes AS node MATCH (n:Fgkg {uid: node.uid}) SET n += node"
_MARK_INHERITED = """
UNWIND $uids AS uid
MATCH (p:Fgkg {uid: uid})-[e:IS_A|HAS_COLOR|HAS_ATTRIBUTE {source: 'edited'}]->(term)
WHERE NOT EXISTS { (p)<-[:CORRECTS]-({value: term.name}) }
SET e.inherited = true
"""
_REJECT = """
MATCH (owner:Fgkg|FgkgAbsent {uid: $owner})
MERGE (n:FgkgAbsent {uid: $node.uid})
SET n:Absent, n += $node
MERGE (owner)-[:WAS {type: $type, source: 'predicted', score: 1.0}]->(n)
"""
_MARK_OWN_MODELS = """
MATCH (i:FgkgImage) WHERE i.model STARTS WITH 'fgkg-' AND i.model <> $shipped
WITH DISTINCT i.collection AS name
MATCH (c:Fgkg {uid: 'Collection/' + name + '/'})
SET c.detector = coalesce(c.detector, 'unknown')
"""


def convert(database: Database) -> None:
    steps = {"edits": _convert_edits, "rejected": _convert_rejections, "stated": _convert_stated}
    for name, step in steps.items():
        keys = [row["uid"] for row in database.read(_HAVING, name=name)]
        for start in range(0, len(keys), _BATCH):
            database.write(partial(_convert_some, name=name, keys=keys[start : start + _BATCH], step=step))
    database.write(lambda tx: rows(tx, _MARK_OWN_MODELS, shipped=_SHIPPED_MODEL))
    # The first command after the migration then writes the lookups' properties.
    database.write(lambda tx: mark_stale(tx, None))


def _convert_some(
    tx: Transaction, name: str, keys: list[str], step: Callable[[Transaction, list[Row]], None]
) -> None:
    step(tx, [row | {"value": json.loads(row["text"])} for row in rows(tx, _TAKE, uids=keys, name=name)])


def _convert_edits(tx: Transaction, found: list[Row]) -> None:
    """Format 1 kept neither an edit's time nor what it replaced."""
    write_edits(tx, {row["uid"]: Edits(**row["value"]) for row in found}, dated=False)
    regions = [row["uid"] for row in found if not row["uid"].startswith("Product/")]
    rows(tx, _SET, nodes=[{"uid": key, "uncorrected": "{}"} for key in regions])


def _convert_rejections(tx: Transaction, images: list[Row]) -> None:
    """Format 1 kept only a rejected region's id, category and box. A part goes to the garment over it."""
    for image in images:
        garments = image["garments"]
        for region in sorted(image["value"], key=lambda region: region["category"] in PARTS):
            is_part = region["category"] in PARTS
            if is_part and not garments:
                continue
            key = uid("Part" if is_part else "Garment", image["collection"], region["id"])
            edits = Edits(**region.pop("edits", {}), rejected=True)
            node = region | {
                "uid": key,
                "collection": image["collection"],
                "score": 1.0,
                "source": "predicted",
                "uncorrected": "{}",
            }
            if is_part:
                owner = garments[box_coverage(region["box"], [one["box"] for one in garments]).argmax()]
                rows(tx, _REJECT, owner=owner["uid"], node=node, type="HAS_PART")
            else:
                rows(tx, _REJECT, owner=image["uid"], node=node, type="SHOWS")
                garments.append(node)
            write_edits(tx, {key: edits}, dated=False)


def _convert_stated(tx: Transaction, products: list[Row]) -> None:
    nodes = []
    for row in products:
        stated = row["value"]
        color = stated.pop("color_name", None)
        names = {"category": "stated_category", "attributes": "stated_attributes"}
        nodes.append({names.get(name, name): value for name, value in stated.items()})
        nodes[-1] |= {"uid": row["uid"], "stated_colors": color and [color]}
    rows(tx, _SET, nodes=nodes)
    rows(tx, _MARK_INHERITED, uids=[row["uid"] for row in products])
