"""A photo that is saved again has new bytes and so a new id, but keeps what a person attached to it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fgkg.domain.scene import Region, SceneGraph
from fgkg.graph.absent import ANY, IS_SAVED, families
from fgkg.graph.changes import log_changes
from fgkg.graph.corrections import read_edits, write_edits
from fgkg.graph.database import Row, Transaction, rows
from fgkg.graph.files import PhotoFile
from fgkg.graph.identity import uid, uids
from fgkg.graph.schema import EDGE_TYPES, PROPERTIES
from fgkg.ingest.writes.merging import match_regions
from fgkg.readers.photos import same_picture

_MIN_COSINE = 0.97
_MAX_ASPECT_CHANGE = 0.02

_IMAGE = "{.id, .width, .height, .picture_hash, .embedding, .annotation}"
_EARLIER = f"""
UNWIND $files AS file
CALL (file) {{
  MATCH (:Fgkg {{uid: file.uid}})-[:HOLDS]->(i) RETURN i
  UNION
  MATCH (i:FgkgAbsent {{path: file.path}}) WHERE i.collection = $collection RETURN i
}}
WITH file, i WHERE i.id <> file.image
RETURN file.image AS new, i {_IMAGE} AS old, [(f)-[:HOLDS]->(i) | f.path] AS paths,
  COLLECT {{ MATCH (n:{ANY} {{uid: file.image_uid}}) RETURN n {_IMAGE} }}[0] AS stored
ORDER BY i:FgkgAbsent, i.id
"""
_PAIRS = f"""
UNWIND $pairs AS pair
MATCH (old:Fgkg {{uid: pair[0]}}), (new:Fgkg {{uid: pair[1]}})
RETURN old {_IMAGE} AS old, new {_IMAGE} AS new, EXISTS {{ (old)<-[:PICTURED_IN|LISTS]-() }} AS held
"""
_RENAME = f"MATCH (i:{ANY} {{uid: $old}}) SET i.uid = $new, i.id = $id"
_MOVE = f"""
UNWIND $pairs AS pair
MATCH (old:{ANY} {{uid: pair[0]}}), (new:Fgkg {{uid: pair[1]}})
FOREACH (name IN [name IN keys(old) WHERE NOT name IN $properties[split(old.uid, '/')[0]]] |
  SET new[name] = coalesce(new[name], old[name]))
WITH old, new
MATCH (old)-[edge]-(other)
WITH old, new, edge, other, CASE type(edge) WHEN 'WAS' THEN edge.type ELSE type(edge) END AS type
WHERE NOT (type IN $machine_types AND other:{ANY}) OR type = 'CONTAINS' AND {IS_SAVED.format("other")}
WITH edge, type, CASE startNode(edge) WHEN old THEN [new, other] ELSE [other, new] END AS ends
WITH edge, type, ends[0] AS start, ends[1] AS end
CREATE (start)-[moved:$(type)]->(end) SET moved = properties(edge)
FOREACH (_ IN CASE type(edge) WHEN 'WAS' THEN [1] ELSE [] END | REMOVE moved.type)
DELETE edge
"""


@dataclass(frozen=True)
class Resave:
    """The same picture under two image ids, at one path or as one product's photo."""

    old: Row
    new_id: str
    old_is_left: bool
    """Nothing holds the old image any more."""
    new_is_stored: bool


def find_resaves(
    tx: Transaction, collection: str, files: Sequence[PhotoFile], scenes: Sequence[SceneGraph] = ()
) -> list[Resave]:
    """Call it before the files are linked. `scenes` are the new readings of those that have one."""
    asked = [
        {
            "uid": uid("File", collection, file.path),
            "path": file.path,
            "image": file.image_id,
            "image_uid": uid("Image", collection, file.image_id),
        }
        for file in files
    ]
    readings = {scene.id: dict(scene) for scene in scenes}
    holders = defaultdict(set)
    for file in files:
        holders[file.image_id].add(file.path)
    paths = {file.path for file in files}
    resaves: dict[tuple[str, str], Resave] = {}
    for row in rows(tx, _EARLIER, files=asked, collection=collection) if asked else ():
        old, new = row["old"], readings.get(row["new"]) or row["stored"]
        if new and _look_the_same(old, new):
            left = paths.issuperset(row["paths"]) and old["id"] not in holders
            resaves[old["id"], row["new"]] = Resave(old, row["new"], left, row["stored"] is not None)
    return list(resaves.values())


def resaves_among(tx: Transaction, collection: str, pairs: Sequence[tuple[str, str]]) -> list[Resave]:
    """Those of the pairs of an old and a new image id in which the picture is the same."""
    found = rows(tx, _PAIRS, pairs=[uids("Image", collection, pair) for pair in pairs]) if pairs else []
    same = (row for row in found if _look_the_same(row["old"], row["new"]))
    return [Resave(row["old"], row["new"]["id"], not row["held"], True) for row in same]


def rename_images(tx: Transaction, collection: str, resaves: Sequence[Resave]) -> list[Resave]:
    """Gives each old image its new id where nothing stands in the way, so that all its nodes stay.

    Returns the other resaves, in which both images exist, for `hand_over`.
    """
    renamed: dict[str, str] = {}
    others = []
    for resave in resaves:
        old, new = resave.old["id"], resave.new_id
        if (
            resave.old_is_left
            and not resave.new_is_stored
            and old not in renamed
            and new not in renamed.values()
        ):
            rows(tx, _RENAME, old=uid("Image", collection, old), new=uid("Image", collection, new), id=new)
            log_changes(tx, [uid("Image", collection, id) for id in (old, new)])
            renamed[old] = new
        elif old in renamed:
            others.append(Resave(resave.old | {"id": renamed[old]}, new, False, True))
        else:
            others.append(resave)
    return others


def hand_over(tx: Transaction, collection: str, resave: Resave, scene: SceneGraph) -> None:
    """Copies the old image's corrections to the regions of `scene`, the new one.

    If nothing holds the old image, they move, with its places in outfits and the user's own data.
    """
    image = uid("Image", collection, resave.old["id"])
    scale = np.tile([scene.width / resave.old["width"], scene.height / resave.old["height"]], 2)
    family = families(tx, [image])
    edits = read_edits(tx, [row["uid"] for row in family])
    pairs = [[image, uid("Image", collection, scene.id)]]
    parts = [part for garment in scene.garments for part in garment.parts]
    for label, regions in (("Garment", scene.garments), ("Part", parts)):
        old = [
            Region(id=row["uid"], category=row["category"], box=tuple(scale * row["box"]))
            for row in family
            if row["uid"].startswith(label)
        ]
        matches = match_regions(old, regions)
        for region in regions:
            if match := matches.get(region.id):
                pairs.append([match.id, uid(label, collection, region.id)])
                region.edits = region.edits or edits.get(match.id)
    if resave.old_is_left:
        types = [*EDGE_TYPES, "HOLDS", "RELEASED", "CORRECTS"]
        rows(tx, _MOVE, pairs=pairs, properties=PROPERTIES, machine_types=types)
        log_changes(tx, (old for old, _ in pairs), outfits_too=True)
        write_edits(tx, {old: None for old, _ in pairs if old in edits})


def _look_the_same(old: Row, new: Row) -> bool:
    if old["picture_hash"] and new["picture_hash"]:
        return same_picture(old["picture_hash"], new["picture_hash"])
    # Images stored in format 1 have no hash, so their shape and their embedding or labels decide.
    if abs(old["width"] * new["height"] / (old["height"] * new["width"]) - 1) > _MAX_ASPECT_CHANGE:
        return False
    if old["embedding"] is None or new["embedding"] is None:
        return bool(old["annotation"]) and old["annotation"] == new["annotation"]
    return bool(np.dot(old["embedding"], new["embedding"]) >= _MIN_COSINE)
