"""`fgkg edit`."""

import logging
from dataclasses import replace
from pathlib import Path

from fgkg.domain.errors import InputError
from fgkg.graph.database import Database
from fgkg.graph.scenes import read_scenes
from fgkg.graph.vocabulary import own_terms
from fgkg.ingest.corrections import store as editing
from fgkg.ingest.corrections.request import Correction, Edited
from fgkg.ingest.corrections.store import described, forget_region_edits
from fgkg.ingest.photos import PhotoIngest
from fgkg.ingest.writes.deleting import existing_ids
from fgkg.ingest.writes.settle import settle
from fgkg.vision.reader import SceneReader


def edit(
    database: Database,
    collection: str,
    vision: SceneReader,
    id: str,
    correction: Correction,
    reject: bool,
    undo: bool,
) -> Edited:
    corrects = (correction.category, correction.color) != (None, None) or bool(
        correction.add or correction.remove
    )
    if corrects + reject + undo != 1:
        raise InputError("give a category, a colour or attributes; or reject; or undo")
    correction = replace(correction, own_terms=own_terms(database, collection))
    if existing_ids(database, collection, "Product", [id]):
        if reject:
            raise InputError(f"{id} is a product: only garments and parts are rejected; delete it instead")
        edited = editing.edit_product(database, collection, id, None if undo else correction)
    elif reject:
        edited = editing.reject_region(database, collection, id)
    elif undo:
        edited = _undo(database, collection, vision, id)
    else:
        edited = editing.edit_region(database, collection, id, correction)
    settle(database, collection)
    return edited


def _undo(database: Database, collection: str, vision: SceneReader, region_id: str) -> Edited:
    scene = forget_region_edits(database, collection, region_id)
    photos = PhotoIngest(database, collection, vision)
    if scene.annotation or not photos.ensure([Path(scene.path)]):
        logging.getLogger(__name__).info("The old labels return when %s is next ingested.", scene.path)
    (scene,) = read_scenes(database, collection, [scene.id], masks=False, embeddings=False)
    return described(scene, region_id)
