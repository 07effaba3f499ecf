"""Stored photos, read back as scene graphs."""

import json
import os
import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from fgkg.domain.errors import InputError
from fgkg.domain.scene import SceneGraph
from fgkg.graph.corrections import CORRECTIONS_OF, as_edits
from fgkg.graph.database import Database, Row, Transaction, rows
from fgkg.graph.identity import uid, uid_end, uid_prefix, uids

_PAGE = 256
_REGION = (
    """.id, .category, .score, .box, .source, .uncorrected, mask: CASE WHEN $masks THEN {0}.mask END,
    attributes: [({0})-[r:HAS_ATTRIBUTE]->(a) | r {{name: a.name, group: a.group, .score, .source}}],
    edits: """
    + CORRECTIONS_OF
)
_SCENES = f"""
UNWIND $uids AS uid
MATCH (i:Fgkg {{uid: uid}})
RETURN i {{
  .id, .path, .width, .height, .taken, .picture_hash, .doubts,
  .model, .embedding_model, .landmark_model, .annotation,
  embedding: CASE WHEN $embeddings THEN i.embedding END,
  garments: [(i)-[:SHOWS]->(g:Fgkg) | g {{
    {_REGION.format("g")},
    .audience, .category_probabilities, .attribute_probabilities, .color_probabilities,
    embedding: CASE WHEN $embeddings THEN g.embedding END,
    colors: [(g)-[r:HAS_COLOR]->(c) | r {{name: c.name, .shade, .hex, .share, .source}}],
    landmarks: [(g)-[:HAS_LANDMARK]->(l:Fgkg) | l {{.name, .x, .y, .score, .source}}],
    relations: [(g)-[r:ABOVE|OVER]->(o) |
      r {{subject: g.id, predicate: toLower(type(r)), object: o.id, .score, .source}}],
    parts: [(g)-[owns:HAS_PART]->(p) WHERE p.id IS NOT NULL AND p.box IS NOT NULL |
      p {{{_REGION.format("p")}, owner_score: coalesce(owns.score, 1.0)}}]
  }}],
  rejected: [(i)-[:SHOWS*0..1]->()-[was:WAS]->(n) WHERE was.type IN ['SHOWS', 'HAS_PART'] |
    n {{.id, .category, .box, edits: {CORRECTIONS_OF.format("n")}}}],
  outfits: [(i)<-[:SEEN_IN]-(o:Fgkg) WHERE o.source IN ['predicted', 'annotated'] |
    [(o)-[:CONTAINS]->(g) | g.id]]
}} AS scene
"""
_IDS_AFTER = """
MATCH (n:Fgkg) WHERE n.uid > $after AND n.uid < $end
WITH n ORDER BY n.uid LIMIT $limit
RETURN collect(n {.id}) AS rows
"""
_IMAGE_OF = """
UNWIND $uids AS uid
MATCH (n:Fgkg|FgkgAbsent {uid: uid})
MATCH (n) (()<-[e:SHOWS|HAS_PART|WAS]-() WHERE coalesce(e.type, type(e)) IN ['SHOWS', 'HAS_PART']){1,2} (i)
WHERE i:Image
RETURN i.id AS id
"""
_IMAGE_AT = "MATCH (:Fgkg {uid: $uid})-[:HOLDS]->(i) RETURN i.id AS id"
_STARTING_WITH = "MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix RETURN n.id AS id LIMIT 2"
_NAMED = """
MATCH (f:Fgkg)-[:HOLDS]->(i) WHERE f.uid STARTS WITH $prefix AND f.uid ENDS WITH $ending
RETURN DISTINCT i.id AS id LIMIT 2
"""
_JSON_PROPERTIES = {
    "uncorrected",
    "doubts",
    "category_probabilities",
    "attribute_probabilities",
    "color_probabilities",
}
_WRITTEN_IN_CYPHER = {"source": "edited", "score": 1.0, "share": 1.0, "group": "other"}
"""What stands in for a property that a person's own node or edge lacks."""


def read_scenes(
    database: Database, collection: str, image_ids: Sequence[str], masks: bool = True, embeddings: bool = True
) -> list[SceneGraph]:
    """The scene graphs, in the order asked for; unknown ids are left out."""
    return database.read_with(lambda tx: scenes_in(tx, collection, image_ids, masks, embeddings))


def scenes_in(
    tx: Transaction, collection: str, image_ids: Sequence[str], masks: bool = True, embeddings: bool = True
) -> list[SceneGraph]:
    keys = uids("Image", collection, image_ids)
    found = rows(tx, _SCENES, uids=keys, masks=masks, embeddings=embeddings) if keys else []
    return [_scene(row["scene"]) for row in found]


def iter_scenes(
    database: Database,
    collection: str,
    masks: bool = True,
    embeddings: bool = True,
    among: Container[str] | None = None,
) -> Iterator[SceneGraph]:
    """All scenes, or those `among` these uids, in the order of their ids and in bounded memory."""
    for page in id_pages(database, "Image", collection):
        ids = [id for id in page if among is None or uid("Image", collection, id) in among]
        yield from read_scenes(database, collection, ids, masks, embeddings)


def id_pages(database: Database, label: str, collection: str, size: int = _PAGE) -> Iterator[list[str]]:
    after, end = uid_prefix(label, collection), uid_end(label, collection)
    while ids := [row["id"] for row in database.read(_IDS_AFTER, after=after, end=end, limit=size)]:
        yield ids
        after = uid(label, collection, ids[-1])


def image_of(database: Database, collection: str, region_id: str) -> str | None:
    """The id of the image that shows this garment or part, also if that was rejected."""
    found = database.read(
        _IMAGE_OF, uids=[uid(label, collection, region_id) for label in ("Garment", "Part")]
    )
    return found[0]["id"] if found else None


def find_image(database: Database, collection: str, reference: str | os.PathLike[str]) -> str:
    """The id of the image with this path, content, file name, id, or start of an id."""
    text = os.fspath(reference)
    path = Path(text).expanduser()
    for place in (path.parent.resolve() / path.name, path.resolve()):
        if found := database.read(_IMAGE_AT, uid=uid("File", collection, str(place))):
            return str(found[0]["id"])
    if path.is_file():
        from fgkg.readers.photos import photo_id

        found = database.read(_STARTING_WITH, prefix=uid("Image", collection, photo_id(path)))
    else:
        if re.fullmatch("[0-9a-f]{6,}", text):
            found = database.read(_STARTING_WITH, prefix=uid("Image", collection, text))
        found = (
            found
            or database.read(
                "MATCH (n:Fgkg {uid: $uid}) RETURN n.id AS id", uid=uid("Image", collection, text)
            )
            or database.read(_NAMED, prefix=uid_prefix("File", collection), ending=os.sep + text)
        )
    if len(found) > 1:
        raise InputError(f"{text}: several images match; give the whole path or id")
    if not found:
        raise InputError(f"{text}: no such image in the collection {collection!r}; ingest it first")
    return str(found[0]["id"])


def _scene(scene: Row) -> SceneGraph:
    """The record of a row. Neo4j keeps no order among relationships, so every list is sorted."""
    garments = scene["garments"]
    for region in [*garments, *(part for garment in garments for part in garment["parts"])]:
        for fact in (region, *region["attributes"], *region.get("colors", ()), *region.get("relations", ())):
            _unpack(fact)
        region["attributes"].sort(key=lambda attribute: (-attribute["score"], attribute["name"]))
    for garment in garments:
        garment["parts"].sort(key=_best_first)
        garment["colors"].sort(
            key=lambda color: (color["source"] != "edited", -color["share"], color["name"])
        )
        garment["landmarks"].sort(key=lambda point: point["name"])
    garments.sort(key=_best_first)
    rank = {garment["id"]: index for index, garment in enumerate(garments)}
    relations = [link for garment in garments for link in garment.pop("relations") if link["object"] in rank]
    relations.sort(key=lambda link: (rank[link["subject"]], rank[link["object"]], link["predicate"]))
    outfits = sorted(
        sorted(rank[member] for member in outfit if member in rank) for outfit in scene["outfits"]
    )
    scene["outfits"] = [[garments[index]["id"] for index in outfit] for outfit in outfits if outfit]
    scene["rejected"] = sorted(map(_unpack, scene["rejected"]), key=lambda region: region["id"])
    return SceneGraph.model_validate(_unpack(scene) | {"relations": relations})


def _best_first(region: Row) -> tuple[float, int, str]:
    return -region["score"], len(region["id"]), region["id"]


def _unpack(properties: Row) -> Row:
    for name, value in list(properties.items()):
        if name == "edits":
            properties[name] = as_edits(value)
        elif value is None:
            properties.pop(name)
            properties.update({name: _WRITTEN_IN_CYPHER[name]} if name in _WRITTEN_IN_CYPHER else {})
        elif name in _JSON_PROPERTIES:
            properties[name] = json.loads(value)
    return properties
