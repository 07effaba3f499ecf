"""Writes scene graphs: many photos to a transaction, so each is stored whole or not at all."""

from collections.abc import Callable, Sequence

from fgkg.domain.edits import apply_edits
from fgkg.domain.errors import InputError
from fgkg.domain.merging import merge_scenes
from fgkg.domain.scene import SceneGraph
from fgkg.graph.collections import claim_embedding_model
from fgkg.graph.database import Database, Row, Transaction, rows
from fgkg.graph.files import PhotoFile, link_files
from fgkg.graph.identity import uid
from fgkg.graph.product_facts import relink
from fgkg.graph.scene_reader import scenes_in
from fgkg.graph.scene_rows import scene_row
from fgkg.graph.vocabulary import ensure_terms

_EXISTING = """
UNWIND $uids AS uid
MATCH (i:Fgkg {uid: uid})
RETURN i.id AS id, [(i)-[:SHOWS]->(g)
  WHERE EXISTS { (g)<-[:CONTAINS]-(o:Fgkg) WHERE NOT o.source IN ['predicted', 'annotated'] }
  | g.id] AS in_use
"""

# Garments stay as nodes, because products, outfits and the user's own nodes point to them.
_CLEAR = """
UNWIND $images AS image
MATCH (i:Fgkg {uid: image.uid})
CALL (i) {
  MATCH (i)<-[:SEEN_IN]-(o:Fgkg) WHERE o.source IN ['predicted', 'annotated']
  DETACH DELETE o
}
MATCH (i)-[shows:SHOWS]->(g:Fgkg)
CALL (g) { MATCH (g)-[:HAS_PART|HAS_LANDMARK]->(detail:Fgkg) DETACH DELETE detail }
CALL (g) { MATCH (g)-[fact:IS_A|HAS_ATTRIBUTE|HAS_COLOR|ABOVE|OVER]->(:Fgkg) DELETE fact }
DELETE shows
WITH g, image WHERE NOT g.id IN image.garments
DETACH DELETE g
"""

# A null embedding leaves the stored one in place, so an edit does not disturb the vector indexes.
_WRITE = """
UNWIND $scenes AS scene
MERGE (i:Fgkg {uid: scene.node.uid})
ON CREATE SET i:Image:FgkgImage, i.path = scene.path, i.paths = [scene.path]
SET i += scene.node
WITH i, scene
CALL (i, scene) {
  WITH * WHERE scene.embedding IS NOT NULL
  CALL db.create.setNodeVectorProperty(i, 'embedding', scene.embedding)
}
CALL (i, scene) {
  UNWIND scene.garments AS garment
  MERGE (g:Fgkg {uid: garment.node.uid})
  ON CREATE SET g:Garment:FgkgGarment
  SET g += garment.node
  CREATE (i)-[shows:SHOWS]->(g) SET shows = garment.fact
  FOREACH (point IN garment.landmarks |
    CREATE (g)-[:HAS_LANDMARK {source: point.source, model: point.model}]->(l:Fgkg:Landmark) SET l = point)
  WITH g, garment
  CALL (g, garment) {
    WITH * WHERE garment.embedding IS NOT NULL
    CALL db.create.setNodeVectorProperty(g, 'embedding', garment.embedding)
  }
  CALL (g, garment) {
    MATCH (term:Fgkg {uid: garment.category})
    CREATE (g)-[fact:IS_A]->(term) SET fact = garment.fact
  }
  CALL (g, garment) {
    UNWIND garment.colors AS color
    MATCH (term:Fgkg {uid: color[0]})
    CREATE (g)-[fact:HAS_COLOR]->(term) SET fact = color[1]
  }
  CALL (g, garment) {
    UNWIND garment.attributes AS attribute
    MATCH (term:Fgkg {uid: attribute[0]})
    CREATE (g)-[fact:HAS_ATTRIBUTE]->(term) SET fact = attribute[1]
  }
  CALL (g, garment) {
    UNWIND garment.parts AS part
    CREATE (g)-[owns:HAS_PART]->(p:Fgkg:Part) SET p = part.node, owns = part.fact
    WITH p, part
    UNWIND part.attributes AS attribute
    MATCH (term:Fgkg {uid: attribute[0]})
    CREATE (p)-[fact:HAS_ATTRIBUTE]->(term) SET fact = attribute[1]
  }
  RETURN collect(g) AS garments
}
FOREACH (link IN scene.above | FOREACH (upper IN [garments[link[0]]] | FOREACH (lower IN [garments[link[1]]] |
  CREATE (upper)-[fact:ABOVE]->(lower) SET fact = link[2])))
FOREACH (link IN scene.over | FOREACH (outer IN [garments[link[0]]] | FOREACH (inner IN [garments[link[1]]] |
  CREATE (outer)-[fact:OVER]->(inner) SET fact = link[2])))
FOREACH (outfit IN scene.outfits |
  CREATE (o:Fgkg:Outfit)-[seen:SEEN_IN]->(i) SET o = outfit.node, seen = outfit.fact
  FOREACH (g IN [position IN outfit.members | garments[position]] |
    CREATE (o)-[fact:CONTAINS]->(g) SET fact = outfit.fact))
"""


def write_scenes(
    database: Database, collection: str, scenes: Sequence[SceneGraph], files: Sequence[PhotoFile] = ()
) -> list[SceneGraph]:
    """Merges each scene with what is stored for its photo, and records the files that hold them."""
    if not scenes:
        return []
    # Most photos are new. Their rows are made before the lock is taken, so that writers can overlap.
    if_new = _merged(scenes, {}, {})
    rows_if_new = {id: scene_row(scene, collection) for id, scene in if_new.items()}

    def work(tx: Transaction) -> list[SceneGraph]:
        found = rows(tx, _EXISTING, uids=[uid("Image", collection, id) for id in if_new])
        in_use = {row["id"]: row["in_use"] for row in found}
        stored = scenes_in(tx, collection, list(in_use), embeddings=False) if in_use else []
        known = [scene for scene in scenes if scene.id in in_use]
        merged = list((if_new | _merged(known, {scene.id: scene for scene in stored}, in_use)).values())
        _store(tx, collection, merged, {id: row for id, row in rows_if_new.items() if id not in in_use})
        link_files(tx, collection, files)
        return merged

    return database.change(collection, work)


def rewrite_scenes(
    database: Database, collection: str, image_ids: Sequence[str], change: Callable[[SceneGraph], None]
) -> list[SceneGraph]:
    """Lets `change` alter each stored scene, in one transaction. They come without their embeddings."""

    def work(tx: Transaction) -> list[SceneGraph]:
        scenes = scenes_in(tx, collection, list(dict.fromkeys(image_ids)), embeddings=False)
        for scene in scenes:
            change(scene)
            apply_edits(scene)
        _store(tx, collection, scenes, new_rows={})
        return scenes

    return database.change(collection, work)


def rewrite_scene(
    database: Database, collection: str, image_id: str, change: Callable[[SceneGraph], None]
) -> SceneGraph:
    scenes = rewrite_scenes(database, collection, [image_id], change)
    if not scenes:
        raise InputError(f"{image_id}: no such image in the collection {collection!r}")
    return scenes[0]


def _merged(
    scenes: Sequence[SceneGraph], stored: dict[str, SceneGraph], in_use: dict[str, list[str]]
) -> dict[str, SceneGraph]:
    merged = dict(stored)
    for scene in scenes:
        merged[scene.id] = merge_scenes(merged.get(scene.id), scene, in_use.get(scene.id, ()))
    return merged


def _store(tx: Transaction, collection: str, scenes: list[SceneGraph], new_rows: dict[str, Row]) -> None:
    """`new_rows` has the scenes whose photos are not in the graph yet."""
    existing = [scene.id for scene in scenes if scene.id not in new_rows]
    for model in {scene.embedding_model for scene in scenes if scene.embedding_model}:
        claim_embedding_model(tx, collection, model)
    regions = [region for scene in scenes for region in scene.regions()]
    garments = [garment for scene in scenes for garment in scene.garments]
    ensure_terms(
        tx,
        categories=(garment.category for garment in garments),
        attributes={attribute.name: attribute.group for region in regions for attribute in region.attributes},
        colors=(color.name for garment in garments for color in garment.colors),
    )
    if existing:
        kept = {scene.id: [garment.id for garment in scene.garments] for scene in scenes}
        rows(
            tx,
            _CLEAR,
            images=[{"uid": uid("Image", collection, id), "garments": kept[id]} for id in existing],
        )
    rows(tx, _WRITE, scenes=[new_rows.get(scene.id) or scene_row(scene, collection) for scene in scenes])
    if existing:
        relink(tx, collection, existing)
