"""Stores corrections, where every later prediction and ingest finds them."""

import json

from fgkg.domain.errors import InputError
from fgkg.domain.ontology import PARTS
from fgkg.domain.scene import Edits, Garment, Region, SceneGraph
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid, uid_prefix
from fgkg.graph.scenes import image_of
from fgkg.ingest.corrections.request import Correction, Edited, Kind
from fgkg.ingest.writes.product_facts import refresh_products
from fgkg.ingest.writes.scenes import rewrite_scene

_EDITS = "MATCH (p:Fgkg {uid: $uid}) RETURN p.edits AS edits, p.category AS category"
_SET_EDITS = "MATCH (p:Fgkg {uid: $uid}) SET p.edits = $edits"
_REJECTED_IN = """
MATCH (i:Fgkg) WHERE i.uid STARTS WITH $prefix AND i.rejected CONTAINS $entry RETURN i.id AS id LIMIT 1
"""


def edit_product(
    database: Database, collection: str, product_id: str, correction: Correction | None
) -> Edited:
    """With no correction, its edits are forgotten."""
    key = uid("Product", collection, product_id)

    def work(tx: Transaction) -> Edited:
        for row in rows(tx, _EDITS, uid=key):
            earlier = Edits.model_validate_json(row["edits"] or "{}")
            edits = correction and correction.after(earlier, "product", row["category"])
            rows(tx, _SET_EDITS, uid=key, edits=edits and edits.model_dump_json(exclude_defaults=True))
            (facts,) = refresh_products(tx, collection, [product_id])
            colors, attributes = (
                [color.name for color in facts.colors],
                [term.name for term in facts.attributes],
            )
            return Edited(product_id, "product", facts.category, colors, attributes)
        raise _unknown(collection, product_id)

    return database.change(collection, work)


def edit_region(database: Database, collection: str, region_id: str, correction: Correction) -> Edited:
    def change(scene: SceneGraph) -> None:
        region = _region(scene, collection, region_id)
        region.edits = correction.after(region.edits or Edits(), _kind(region), region.category)

    return described(
        rewrite_scene(database, collection, _image(database, collection, region_id), change), region_id
    )


def reject_region(database: Database, collection: str, region_id: str) -> Edited:
    def change(scene: SceneGraph) -> None:
        if all(region.id != region_id for region in scene.rejected):
            region = _region(scene, collection, region_id)
            renamed = region.edits if region.edits and region.edits.category else None
            scene.rejected.append(
                Region(id=region.id, category=region.category, box=region.box, edits=renamed)
            )

    return described(
        rewrite_scene(database, collection, _image(database, collection, region_id), change), region_id
    )


def forget_region_edits(database: Database, collection: str, region_id: str) -> SceneGraph:
    """What the edits replaced is not kept, so the photo is marked to be read again."""

    def change(scene: SceneGraph) -> None:
        scene.rejected = [region for region in scene.rejected if region.id != region_id]
        for region in scene.regions():
            region.edits = None if region.id == region_id else region.edits
        scene.model, scene.annotation = "outdated", scene.annotation and "outdated"

    return rewrite_scene(database, collection, _image(database, collection, region_id), change)


def described(scene: SceneGraph, region_id: str) -> Edited:
    for region in [*scene.regions(), *scene.rejected]:
        if region.id == region_id:
            colors = [color.name for color in region.colors] if isinstance(region, Garment) else []
            attributes = [attribute.name for attribute in region.attributes]
            return Edited(
                region_id, _kind(region), region.category, colors, attributes, type(region) is Region
            )
    return Edited(region_id, "garment", None, [], [])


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
