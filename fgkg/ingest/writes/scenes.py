"""Writes scene graphs: many photos to a transaction, so each is stored whole or not at all."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from fgkg.domain.errors import DatabaseError
from fgkg.domain.scene import SceneGraph
from fgkg.graph.collections import claim_embedding_model
from fgkg.graph.database import Database, Transaction, lock_collection, rows
from fgkg.graph.files import PhotoFile, link_files
from fgkg.graph.identity import uid, uids
from fgkg.graph.scenes import scenes_in
from fgkg.graph.vocabulary import ensure_terms
from fgkg.ingest.corrections.apply import apply_edits
from fgkg.ingest.writes.merging import merge_scenes
from fgkg.ingest.writes.product_facts import relink
from fgkg.ingest.writes.scene_rows import scene_rows

_UID_TAKEN = "Neo.ClientError.Schema.ConstraintValidationFailed"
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
WITH [uid IN $terms | COLLECT { MATCH (term:Fgkg {uid: uid}) RETURN term }[0]] AS terms
UNWIND $scenes AS scene
%(image)s
WITH i, scene, terms
CALL (i, scene) {
  WITH * WHERE scene.embedding IS NOT NULL
  CALL db.create.setNodeVectorProperty(i, 'embedding', scene.embedding)
}
CALL (i, scene, terms) {
  UNWIND scene.garments AS garment
  %(garment)s
  WITH g, garment, terms[garment.category] AS category
  CREATE (i)-[shows:SHOWS]->(g)-[fact:IS_A]->(category) SET shows = garment.fact, fact = garment.fact
  FOREACH (point IN garment.landmarks |
    CREATE (g)-[:HAS_LANDMARK {source: point.source, model: point.model}]->(l:Fgkg:Landmark) SET l = point)
  FOREACH (color IN garment.colors | FOREACH (term IN [terms[color[0]]] |
    CREATE (g)-[fact:HAS_COLOR]->(term) SET fact = color[1]))
  FOREACH (attribute IN garment.attributes | FOREACH (term IN [terms[attribute[0]]] |
    CREATE (g)-[fact:HAS_ATTRIBUTE]->(term) SET fact = attribute[1]))
  FOREACH (part IN garment.parts |
    CREATE (g)-[owns:HAS_PART]->(p:Fgkg:Part) SET p = part.node, owns = part.fact
    FOREACH (attribute IN part.attributes | FOREACH (term IN [terms[attribute[0]]] |
      CREATE (p)-[fact:HAS_ATTRIBUTE]->(term) SET fact = attribute[1])))
  WITH g, garment
  CALL (g, garment) {
    WITH * WHERE garment.embedding IS NOT NULL
    CALL db.create.setNodeVectorProperty(g, 'embedding', garment.embedding)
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
_CREATE = _WRITE % {
    "image": """CREATE (i:Fgkg:Image:FgkgImage)
SET i = scene.node, i.path = scene.path, i.paths = [scene.path]""",
    "garment": "CREATE (g:Fgkg:Garment:FgkgGarment) SET g = garment.node",
}
_MERGE = _WRITE % {
    "image": """MERGE (i:Fgkg {uid: scene.node.uid})
ON CREATE SET i:Image:FgkgImage, i.path = scene.path, i.paths = [scene.path] SET i += scene.node""",
    "garment": """MERGE (g:Fgkg {uid: garment.node.uid})
ON CREATE SET g:Garment:FgkgGarment SET g += garment.node""",
}


def write_scenes(
    database: Database, collection: str, scenes: Sequence[SceneGraph], files: Sequence[PhotoFile] = ()
) -> list[SceneGraph]:
    """Merges each scene with what is stored for its photo, and records the files that hold them.

    Most photos are new. Those are created before the collection is locked, so that writers overlap.
    """
    if not scenes:
        return []
    if_new = _merged(scenes, {}, {})

    def existing(tx: Transaction, ids: Iterable[str]) -> dict[str, list[str]]:
        found = rows(tx, _EXISTING, uids=uids("Image", collection, ids))
        return {row["id"]: row["in_use"] for row in found}

    def work(tx: Transaction, create_first: bool) -> list[SceneGraph]:
        known = existing(tx, if_new) if create_first else if_new
        _store(tx, collection, [scene for id, scene in if_new.items() if id not in known], _CREATE)
        lock_collection(tx, collection)
        merged = {}
        if known:
            in_use = existing(tx, known)
            stored = {scene.id: scene for scene in scenes_in(tx, collection, list(in_use), embeddings=False)}
            merged = _merged([scene for scene in scenes if scene.id in known], stored, in_use)
            _replace(tx, collection, list(merged.values()))
        written = list((if_new | merged).values())
        _claim_models(tx, collection, written)
        link_files(tx, collection, files)
        return written

    try:
        return database.write(partial(work, create_first=True))
    except DatabaseError as error:
        if getattr(error.__cause__, "code", None) != _UID_TAKEN:
            raise
    # Another writer got to one of the photos first.
    return database.write(partial(work, create_first=False))


def rewrite_scenes(
    database: Database, collection: str, image_ids: Sequence[str], change: Callable[[SceneGraph], None]
) -> list[SceneGraph]:
    """Lets `change` alter each stored scene, in one transaction. They come without their embeddings."""

    def work(tx: Transaction) -> list[SceneGraph]:
        scenes = scenes_in(tx, collection, list(dict.fromkeys(image_ids)), embeddings=False)
        for scene in scenes:
            change(scene)
            apply_edits(scene)
        _claim_models(tx, collection, scenes)
        _replace(tx, collection, scenes)
        return scenes

    return database.change(collection, work)


def _merged(
    scenes: Sequence[SceneGraph], stored: dict[str, SceneGraph], in_use: dict[str, list[str]]
) -> dict[str, SceneGraph]:
    merged = dict(stored)
    for scene in scenes:
        merged[scene.id] = merge_scenes(merged.get(scene.id), scene, in_use.get(scene.id, ()))
    return merged


def _claim_models(tx: Transaction, collection: str, scenes: Sequence[SceneGraph]) -> None:
    for model in {scene.embedding_model for scene in scenes if scene.embedding_model}:
        claim_embedding_model(tx, collection, model)


def _replace(tx: Transaction, collection: str, scenes: Sequence[SceneGraph]) -> None:
    images = [
        {"uid": uid("Image", collection, scene.id), "garments": [garment.id for garment in scene.garments]}
        for scene in scenes
    ]
    rows(tx, _CLEAR, images=images)
    _store(tx, collection, scenes, _MERGE)
    relink(tx, collection, [scene.id for scene in scenes])


def _store(tx: Transaction, collection: str, scenes: Sequence[SceneGraph], statement: str) -> None:
    if not scenes:
        return
    regions = [region for scene in scenes for region in scene.regions()]
    garments = [garment for scene in scenes for garment in scene.garments]
    ensure_terms(
        tx,
        categories=(garment.category for garment in garments),
        attributes={attribute.name: attribute.group for region in regions for attribute in region.attributes},
        colors=(color.name for garment in garments for color in garment.colors),
    )
    rows(tx, statement, **scene_rows(scenes, collection))
