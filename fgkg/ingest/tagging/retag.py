"""`fgkg retag`: a tagger's attributes and audiences for a whole collection, with no photo read."""

from dataclasses import dataclass
from functools import partial

from fgkg.domain.arguments import Report
from fgkg.domain.scene import Color, Garment, SceneGraph
from fgkg.graph.collections import check_embedding_model
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid_prefix, uids
from fgkg.graph.scenes import id_pages, read_scenes
from fgkg.ingest.corrections.apply import uncorrect
from fgkg.ingest.models import remember
from fgkg.ingest.writes.scenes import rewrite_scenes
from fgkg.ingest.writes.settle import settle
from fgkg.vision.reader import EMBED_ONLY, SceneReader
from fgkg.vision.tagger.model import Tagger
from fgkg.vision.tagger.tags import tag_garments

_COUNT = "MATCH (i:Fgkg) WHERE i.uid STARTS WITH $prefix RETURN count(i) AS count"
_LISTED = """
MATCH (i:Fgkg {uid: uid})<-[:PICTURED_IN]-(p:Fgkg) WHERE i.annotation IS NULL AND NOT (i)-[:SHOWS|WAS]->()
RETURN i.id AS id, p.category AS category
"""
_NEW_MODEL = """
UNWIND $uids AS uid
MATCH (i:Fgkg {uid: uid}) WHERE i.model STARTS WITH $others AND i.model <> $model
SET i.model = $model
"""


@dataclass(frozen=True)
class Retagged:
    photos: int
    changed: int


def retag(database: Database, collection: str, reader: SceneReader, report: Report) -> Retagged:
    """The collection then remembers the tagger, and an ingest finds its photos up to date."""
    check_embedding_model(database, collection, reader.embedding_model)
    total = database.read(_COUNT, prefix=uid_prefix("Image", collection))[0]["count"]
    tagger, done, changed = reader.tagger, 0, 0
    for ids in id_pages(database, "Image", collection):
        listed = {
            row["id"]: row["category"] for row in database.read_each(_LISTED, uids("Image", collection, ids))
        }
        tagged = {}
        for scene in read_scenes(database, collection, ids, masks=False):
            uncorrect(*scene.regions())
            before = _tags(scene)
            if scene.id in listed and scene.model in (None, EMBED_ONLY) and scene.embedding is not None:
                scene.garments = [_whole_photo(scene, listed[scene.id], tagger)]
            tag_garments(scene, tagger)
            if _tags(scene) != before:
                tagged[scene.id] = scene
        write = partial(_write, collection=collection, ids=ids, tagged=tagged, model=reader.model)
        database.change(collection, write)
        done, changed = done + len(ids), changed + len(tagged)
        report("photos", done, total)
    if total:
        remember(database, collection, attributes=reader.options.attributes)
        settle(database, collection)
    return Retagged(done, changed)


def _tags(scene: SceneGraph) -> list[object]:
    return [
        ({one.name for one in garment.attributes}, garment.audience, garment.attribute_probabilities)
        for garment in scene.garments
    ]


def _whole_photo(scene: SceneGraph, category: str | None, tagger: Tagger) -> Garment:
    """A product's photo that was only embedded is taken for a product shot. A full ingest replaces it."""
    assert scene.embedding is not None
    category = category or tagger.category(scene.embedding)
    colors = tagger.heads["color"].probabilities(scene.embedding)
    return Garment(
        id=f"{scene.id[:16]}-0",
        category=category,
        box=(0, 0, scene.width, scene.height),
        colors=[Color(name=max(colors, key=colors.__getitem__))],
        embedding=scene.embedding,
        category_probabilities={category: 1.0},
    )


def _write(
    tx: Transaction, collection: str, ids: list[str], tagged: dict[str, SceneGraph], model: str
) -> None:
    def copy_tags(stored: SceneGraph) -> None:
        """Onto the scene as it is now, so that a correction made meanwhile stays."""
        new = {region.id: region for region in tagged[stored.id].regions()}
        uncorrect(*stored.regions())
        stored.garments = stored.garments or [one.model_copy() for one in tagged[stored.id].garments]
        for region in (region for region in stored.regions() if region.id in new):
            region.attributes = (source := new[region.id]).attributes
            if isinstance(region, Garment) and isinstance(source, Garment):
                region.audience, region.attribute_probabilities = (
                    source.audience,
                    source.attribute_probabilities,
                )

    rows(tx, _NEW_MODEL, uids=uids("Image", collection, ids), others=model.rpartition("-")[0], model=model)
    rewrite_scenes(tx, collection, list(tagged), copy_tags)
