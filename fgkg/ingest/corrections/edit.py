"""`fgkg edit`: stores a correction where every later prediction and ingest finds it."""

import json
import logging
from dataclasses import replace
from pathlib import Path

from fgkg.domain.errors import InputError
from fgkg.domain.ontology import PARTS
from fgkg.domain.scene import Edits, Garment, Region, SceneGraph
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid, uid_prefix
from fgkg.graph.items import existing_ids
from fgkg.graph.scenes import image_of, read_scenes
from fgkg.graph.vocabulary import own_terms
from fgkg.ingest.corrections.request import Correction, Edited, Kind
from fgkg.ingest.photos import PhotoIngest
from fgkg.ingest.writes.product_facts import refresh_products
from fgkg.ingest.writes.scenes import rewrite_scenes
from fgkg.ingest.writes.settle import settle
from fgkg.vision.reader import SceneReader

_EDITS = "MATCH (p:Fgkg {uid: $uid}) RETURN p.edits AS edits, p.category AS category"
_SET_EDITS = "MATCH (p:Fgkg {uid: $uid}) SET p.edits = $edits"
_REJECTED_IN = """
MATCH (i:Fgkg) WHERE i.uid STARTS WITH $prefix AND i.rejected CONTAINS $entry RETURN i.id AS id LIMIT 1
"""


def edit(
    database: Database,
    collection: str,
    vision: SceneReader,
    id: str,
    correction: Correction,
    reject: bool,
    undo: bool,
) -> Edited:
    if (replace(correction, new=False) != Correction()) + reject + undo != 1:
        raise InputError("give a category, a colour or attributes; or reject; or undo")
    correction = replace(correction, own_terms=own_terms(database, collection))

    def edit_product(tx: Transaction) -> Edited:
        key = uid("Product", collection, id)
        for row in rows(tx, _EDITS, uid=key):
            edits = correction.after(
                Edits.model_validate_json(row["edits"] or "{}"), "product", row["category"]
            )
            rows(
                tx, _SET_EDITS, uid=key, edits=None if undo else edits.model_dump_json(exclude_defaults=True)
            )
        for facts in refresh_products(tx, collection, [id]):
            return Edited.of(id, "product", facts.category, facts.colors, facts.attributes)
        raise _unknown(collection, id)

    def edit_scene(scene: SceneGraph) -> None:
        if undo:
            _forget(scene, id)
        elif not reject:
            region = _region(scene, collection, id)
            region.edits = correction.after(region.edits or Edits(), _kind(region), region.category)
        elif all(region.id != id for region in scene.rejected):
            region = _region(scene, collection, id)
            renamed = region.edits if region.edits and region.edits.category else None
            scene.rejected.append(Region(id=id, category=region.category, box=region.box, edits=renamed))

    if existing_ids(database, collection, "Product", [id]):
        if reject:
            raise InputError(f"{id} is a product: only garments and parts are rejected; delete it instead")
        edited = database.change(collection, edit_product)
    else:
        scenes = rewrite_scenes(database, collection, [_image(database, collection, id)], edit_scene)
        for scene in scenes if undo else ():
            if scene.annotation or not PhotoIngest(database, collection, vision).ensure([Path(scene.path)]):
                logging.getLogger(__name__).info(
                    "The old labels return when %s is next ingested.", scene.path
                )
            scenes = read_scenes(database, collection, [scene.id], masks=False, embeddings=False)
        edited = _described(scenes, id)
    settle(database, collection)
    return edited


def _forget(scene: SceneGraph, region_id: str) -> None:
    """What the edits replaced is not kept, so the photo is marked to be read again."""
    scene.rejected = [region for region in scene.rejected if region.id != region_id]
    for region in scene.regions():
        region.edits = None if region.id == region_id else region.edits
    scene.model, scene.annotation = "outdated", scene.annotation and "outdated"


def _described(scenes: list[SceneGraph], id: str) -> Edited:
    for region in (one for scene in scenes for one in (*scene.regions(), *scene.rejected) if one.id == id):
        colors = region.colors if isinstance(region, Garment) else []
        return Edited.of(
            id, _kind(region), region.category, colors, region.attributes, type(region) is Region
        )
    return Edited(id, "garment", None, [], [])


def _image(database: Database, collection: str, region_id: str) -> str:
    if image_id := image_of(database, collection, region_id):
        return image_id
    entry = f'"id":{json.dumps(region_id)}'
    for row in database.read(_REJECTED_IN, prefix=uid_prefix("Image", collection), entry=entry):
        return str(row["id"])
    raise _unknown(collection, region_id)


def _region(scene: SceneGraph, collection: str, region_id: str) -> Region:
    for region in scene.regions():
        if region.id == region_id:
            return region
    if any(region.id == region_id for region in scene.rejected):
        raise InputError(f"{region_id} was rejected; --undo brings it back")
    raise _unknown(collection, region_id)


def _kind(region: Region) -> Kind:
    is_part = region.category in PARTS if type(region) is Region else not isinstance(region, Garment)
    return "part" if is_part else "garment"


def _unknown(collection: str, item_id: str) -> InputError:
    return InputError(f"no product, garment or part {item_id!r} in the collection {collection!r}")
