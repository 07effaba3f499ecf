"""`fgkg edit`: stores a correction where every later prediction and ingest finds it."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from fgkg.domain.errors import InputError
from fgkg.domain.scene import Edits, Garment, Region, SceneGraph
from fgkg.graph.corrections import read_edits, write_edits
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid
from fgkg.graph.items import existing_ids
from fgkg.graph.scenes import image_of
from fgkg.graph.vocabulary import own_terms
from fgkg.ingest.corrections.apply import uncorrect
from fgkg.ingest.corrections.request import Correction, Edited, Kind
from fgkg.ingest.photos import PhotoIngest
from fgkg.ingest.writes.merging import is_coparsed
from fgkg.ingest.writes.product_facts import refresh_products
from fgkg.ingest.writes.scenes import rewrite_scenes
from fgkg.ingest.writes.settle import settle
from fgkg.vision.reader import SceneReader

_OUTDATED = "outdated"
"""In the place of a model's name, it makes the next ingest read the photo again."""


def edit(
    database: Database, collection: str, reader: Callable[[], SceneReader], id: str, correction: Correction
) -> Edited:
    """`reader` is needed only to undo a correction that did not keep what it replaced."""
    correction = replace(correction, own_terms=own_terms(database, collection))
    if existing_ids(database, collection, "Product", [id]):
        edited = database.change(
            collection, partial(_edit_product, collection=collection, id=id, correction=correction)
        )
    else:
        rewrite = partial(_rewrite, database, collection, id)
        scene = rewrite(partial(_edit_region, id=id, correction=correction))
        if correction.undo and scene.model == _OUTDATED:
            if scene.annotation or not PhotoIngest(database, collection, reader()).ensure([Path(scene.path)]):
                logging.getLogger(__name__).info(
                    "The old labels return when %s is next ingested.", scene.path
                )
            scene = rewrite(lambda _: None) if image_of(database, collection, id) else scene
        region = _region(scene, id)
        colors = region.colors if isinstance(region, Garment) else []
        rejected = bool(region.edits and region.edits.rejected)
        edited = Edited.of(id, _kind(region), region.category, colors, region.attributes, rejected)
    settle(database, collection)
    return edited


def _edit_product(tx: Transaction, collection: str, id: str, correction: Correction) -> Edited:
    key = uid("Product", collection, id)
    for row in rows(tx, "MATCH (p:Fgkg {uid: $uid}) RETURN p.category AS category", uid=key):
        earlier = read_edits(tx, [key]).get(key, Edits())
        write_edits(tx, {key: correction.after(earlier, "product", row["category"])})
    for facts in refresh_products(tx, collection, [id]):
        return Edited.of(id, "product", facts.category, facts.colors, facts.attributes)
    raise _unknown(collection, id)


def _rewrite(
    database: Database, collection: str, id: str, change: Callable[[SceneGraph], None]
) -> SceneGraph:
    if image_id := image_of(database, collection, id):
        for scene in database.change(
            collection, lambda tx: rewrite_scenes(tx, collection, [image_id], change)
        ):
            return scene
    raise _unknown(collection, id)


def _edit_region(scene: SceneGraph, id: str, correction: Correction) -> None:
    region = _region(scene, id)
    for garment in scene.garments:
        if garment.edits and garment.edits.rejected and any(part.id == id for part in garment.parts):
            raise InputError(f"{id} is a part of {garment.id}, which was rejected; --undo brings that back")
    edits = correction.after(region.edits or Edits(), _kind(region), region.category)
    if correction.undo and region.uncorrected == {} and not is_coparsed(scene.model):
        scene.model, scene.annotation = _OUTDATED, scene.annotation and _OUTDATED
    if edits is None:
        uncorrect(region)
        region.uncorrected = None
    region.edits = edits


def _region(scene: SceneGraph, id: str) -> Region:
    for region in scene.regions():
        if region.id == id:
            return region
    raise InputError(f"{id} is no longer in its photo")


def _kind(region: Region) -> Kind:
    return "garment" if isinstance(region, Garment) else "part"


def _unknown(collection: str, id: str) -> InputError:
    return InputError(f"no product, garment or part {id!r} in the collection {collection!r}")
