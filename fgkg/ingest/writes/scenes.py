"""Writes scene graphs: many photos to a transaction, so each is stored whole or not at all."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from fgkg.domain.errors import DatabaseError
from fgkg.domain.scene import SceneGraph
from fgkg.graph.absent import ANY, bring_back, families, set_aside
from fgkg.graph.changes import log_changes
from fgkg.graph.collections import claim_embedding_model
from fgkg.graph.corrections import write_edits
from fgkg.graph.database import Database, Row, Transaction, lock_collection, rows
from fgkg.graph.files import PhotoFile, link_files
from fgkg.graph.identity import uid, uids
from fgkg.graph.scenes import scenes_in
from fgkg.graph.vocabulary import ensure_terms
from fgkg.ingest.corrections.apply import apply_edits
from fgkg.ingest.writes.merging import merge_scenes, with_free_ids
from fgkg.ingest.writes.product_facts import relink
from fgkg.ingest.writes.resaved import Resave, find_resaves, hand_over, rename_images
from fgkg.ingest.writes.scene_rows import CREATE_SCENES, MERGE_SCENES, region_uids, scene_rows
from fgkg.search.reindex import index_for_search

_UID_TAKEN = "Neo.ClientError.Schema.ConstraintValidationFailed"
_IDS_STARTING = """
UNWIND $prefixes AS prefix
CALL (prefix) {
  MATCH (n:Fgkg) WHERE n.uid STARTS WITH prefix RETURN n.id AS id
  UNION ALL
  MATCH (n:FgkgAbsent) WHERE n.uid STARTS WITH prefix RETURN n.id AS id
}
RETURN id
"""
_EXISTING = f"UNWIND $uids AS uid MATCH (i:{ANY} {{uid: uid}}) RETURN i.id AS id, i:Fgkg AS present"
# The nodes stay, because products, outfits, corrections and the user's own nodes point to them.
_CLEAR_FACTS = """
UNWIND $uids AS uid
MATCH (:Fgkg {uid: uid})-[fact:SHOWS|HAS_PART|IS_A|HAS_ATTRIBUTE|HAS_COLOR|ABOVE|OVER|CONTAINS]->(:Fgkg)
DELETE fact
"""
_DELETE = "UNWIND $uids AS uid MATCH (n:Fgkg {uid: uid}) DETACH DELETE n"


def write_scenes(
    database: Database, collection: str, scenes: Sequence[SceneGraph], files: Sequence[PhotoFile] = ()
) -> list[SceneGraph]:
    """Merges each scene with what is stored for its photo, and records the files that hold them.

    Most photos are new. Those are created before the collection is locked, so that writers overlap.
    """

    def work(tx: Transaction, create_first: bool) -> list[SceneGraph]:
        known = {scene.id for scene in scenes}
        if create_first:
            known = {row["id"] for row in rows(tx, _EXISTING, uids=uids("Image", collection, known))}
            known |= {resave.new_id for resave in find_resaves(tx, collection, files, scenes)}
        created = _merged(tx, collection, [scene for scene in scenes if scene.id not in known], {})
        _store(tx, collection, created, CREATE_SCENES)
        lock_collection(tx, collection)
        log_changes(
            tx, _searched_uids(collection, created), same_pairs=not any(one.outfits for one in created)
        )
        _store_edits(
            tx, collection, [one for one in created if any(region.edits for region in one.regions())]
        )
        resaves = find_resaves(tx, collection, [file for file in files if file.image_id in known], scenes)
        resaves = rename_images(tx, collection, resaves)
        family = _opened(tx, collection, known)
        stored = {one.id: one for one in scenes_in(tx, collection, sorted(known), embeddings=False)}
        merged = _merged(tx, collection, [one for one in scenes if one.id in known], stored, _in_use(family))
        _replace(tx, collection, merged, family)
        for model in {scene.embedding_model for scene in (*created, *merged) if scene.embedding_model}:
            claim_embedding_model(tx, collection, model)
        link_files(tx, collection, files)
        pass_on(tx, collection, resaves)
        return [*created, *merged]

    try:
        return database.write(partial(work, create_first=True)) if scenes else []
    except DatabaseError as error:
        if getattr(error.__cause__, "code", None) != _UID_TAKEN:
            raise
    # Another writer got to one of the photos first.
    return database.write(partial(work, create_first=False))


def link_stored_files(tx: Transaction, collection: str, files: Sequence[PhotoFile]) -> None:
    """Records files whose images are in the graph already."""
    resaves = find_resaves(tx, collection, files)
    link_files(tx, collection, files)
    pass_on(tx, collection, resaves)


def rewrite_scenes(
    tx: Transaction, collection: str, image_ids: Sequence[str], change: Callable[[SceneGraph], None]
) -> list[SceneGraph]:
    """Lets `change` alter each stored scene. They come with rejected regions and without embeddings."""
    found = rows(tx, _EXISTING, uids=uids("Image", collection, dict.fromkeys(image_ids)))
    present = [row["id"] for row in found if row["present"]]
    family = _opened(tx, collection, present)
    scenes = scenes_in(tx, collection, present, embeddings=False)
    for scene in scenes:
        change(scene)
        apply_edits(scene)
    _replace(tx, collection, scenes, family)
    return scenes


def pass_on(tx: Transaction, collection: str, resaves: Iterable[Resave]) -> None:
    """Gives each new image what a person attached to the old one."""
    for resave in resaves:
        rewrite_scenes(tx, collection, [resave.new_id], partial(hand_over, tx, collection, resave))


def _opened(tx: Transaction, collection: str, image_ids: Iterable[str]) -> list[Row]:
    """The images' families, all made present until `_replace` sets the rejected regions aside again."""
    images = uids("Image", collection, image_ids)
    family = families(tx, images)
    return families(tx, images) if bring_back(tx, (row["uid"] for row in family if row["absent"])) else family


def _in_use(family: Iterable[Row]) -> set[str]:
    """The ids of the regions that must stay. A landmark's id is its garment's, a slash and its name."""
    personal = [row for row in family if row["personal"]]
    return {
        row["id"].rpartition("/")[0] if row["uid"].startswith("Landmark") else row["id"] for row in personal
    }


def _merged(
    tx: Transaction,
    collection: str,
    scenes: Sequence[SceneGraph],
    stored: dict[str, SceneGraph],
    in_use: set[str] | None = None,
) -> list[SceneGraph]:
    # A region's id starts with its image's first id, which a resaved image may have left to another.
    starts = {os.path.commonprefix([one.id for one in scene.regions()]) for scene in scenes if scene.garments}  # noqa: RUF071
    prefixes = [uid(label, collection, start) for start in starts for label in ("Garment", "Part")]
    taken = {row["id"] for row in rows(tx, _IDS_STARTING, prefixes=prefixes)} if prefixes else set()
    merged = dict(stored)
    for scene in scenes:
        merged[scene.id] = merge_scenes(merged.get(scene.id), with_free_ids(scene, taken), in_use or ())
    return list(merged.values())


def _replace(tx: Transaction, collection: str, scenes: Sequence[SceneGraph], family: Sequence[Row]) -> None:
    if not scenes:
        return
    rows(tx, _CLEAR_FACTS, uids=[row["uid"] for row in family])
    outfit_of = {member: row["id"] for row in family for member in row["members"]}
    written = _store(tx, collection, scenes, MERGE_SCENES, outfit_of)
    rows(
        tx, _DELETE, uids=[row["uid"] for row in family if row["uid"] not in written and not row["personal"]]
    )
    earlier = (row["uid"] for row in family if row["uid"].startswith("Garment"))
    log_changes(tx, {*earlier, *_searched_uids(collection, scenes)}, same_pairs=_same_pairs(scenes, family))
    _store_edits(tx, collection, scenes)
    relink(tx, collection, [scene.id for scene in scenes])


def _same_pairs(scenes: Sequence[SceneGraph], family: Sequence[Row]) -> bool:
    """Whether the scenes have the stored garments, of the same categories and in the same outfits."""
    stored = {row["id"]: row["category"] for row in family if row["uid"].startswith("Garment")}
    outfits = {frozenset(row["members"]) for row in family if row["uid"].startswith("Outfit")}
    categories = {garment.id: garment.category for scene in scenes for garment in scene.garments}
    return categories == stored and outfits == {frozenset(one) for scene in scenes for one in scene.outfits}


def _searched_uids(collection: str, scenes: Sequence[SceneGraph]) -> list[str]:
    garments = uids("Garment", collection, (garment.id for scene in scenes for garment in scene.garments))
    return garments + uids("Image", collection, (scene.id for scene in scenes))


def _store(
    tx: Transaction,
    collection: str,
    scenes: Sequence[SceneGraph],
    statement: str,
    outfit_of: dict[str, str] | None = None,
) -> set[str]:
    """Returns the uids of the nodes that it wrote."""
    if not scenes:
        return set()
    regions = [region for scene in scenes for region in scene.regions()]
    garments = [garment for scene in scenes for garment in scene.garments]
    ensure_terms(
        tx,
        categories=(garment.category for garment in garments),
        attributes={attribute.name: attribute.group for region in regions for attribute in region.attributes},
        colors=(color.name for garment in garments for color in garment.colors),
    )
    parameters, written = scene_rows(scenes, collection, outfit_of or {})
    rows(tx, statement, **parameters)
    return written


def _store_edits(tx: Transaction, collection: str, scenes: Sequence[SceneGraph]) -> None:
    """Writes the regions' corrections, and sets the rejected ones aside."""
    edits = {key: region.edits for scene in scenes for key, region in region_uids(scene, collection)}
    write_edits(tx, edits)
    if rejected := [key for key, one in edits.items() if one and one.rejected]:
        set_aside(tx, {row["uid"] for row in families(tx, rejected)})
        index_for_search(tx, uids("Image", collection, (scene.id for scene in scenes)))
