"""The statement that writes scene graphs, and its parameters."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count

from pydantic_core import to_json

from fgkg.domain.scene import Garment, Landmark, Region, Relation, SceneGraph, Source, Vector
from fgkg.graph.database import Row
from fgkg.graph.identity import term_uid, uid
from fgkg.graph.schema import LABELS
from fgkg.search.evidence import Evidence, photo_evidence
from fgkg.search.terms import garment_terms, search_terms

# A null embedding leaves the stored one in place, so an edit need not read it.
_WRITE = """
WITH [uid IN $terms | COLLECT { MATCH (term:Fgkg {uid: uid}) RETURN term }[0]] AS terms
UNWIND $scenes AS scene
%(Image)s, i.path = coalesce(i.path, scene.path), i.paths = coalesce(i.paths, [scene.path])
WITH i, scene, terms
CALL (i, scene) {
  WITH * WHERE scene.embedding IS NOT NULL
  CALL db.create.setNodeVectorProperty(i, 'embedding', scene.embedding)
}
CALL (i, scene, terms) {
  UNWIND scene.garments AS garment
  %(Garment)s
  WITH g, garment, terms[garment.category] AS category
  CREATE (i)-[shows:SHOWS]->(g)-[fact:IS_A]->(category) SET shows = garment.fact, fact = garment.fact
  FOREACH (point IN garment.landmarks |
    %(Landmark)s
    %(link)s (g)-[has:HAS_LANDMARK]->(l) SET has.source = l.source, has.model = l.model)
  FOREACH (color IN garment.colors | FOREACH (term IN [terms[color[0]]] |
    CREATE (g)-[fact:HAS_COLOR]->(term) SET fact = color[1]))
  FOREACH (attribute IN garment.attributes | FOREACH (term IN [terms[attribute[0]]] |
    CREATE (g)-[fact:HAS_ATTRIBUTE]->(term) SET fact = attribute[1]))
  FOREACH (part IN garment.parts |
    %(Part)s
    CREATE (g)-[owns:HAS_PART]->(p) SET owns = part.fact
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
  %(Outfit)s
  %(link)s (o)-[seen:SEEN_IN]->(i) SET seen = outfit.fact
  FOREACH (g IN [position IN outfit.members | garments[position]] |
    CREATE (o)-[fact:CONTAINS]->(g) SET fact = outfit.fact))
"""
_ROW_OF = {"Image": "scene", "Garment": "garment", "Landmark": "point", "Part": "part", "Outfit": "outfit"}


def _statement(node: str, link: str) -> str:
    """`_WRITE` with each node made by this clause. A node's variable is its label's first letter."""
    nodes = {
        label: node.format(n=label[0].lower(), labels=":".join(LABELS[label]), row=row)
        for label, row in _ROW_OF.items()
    }
    nodes["Image"] += ", i.first_seen = coalesce(i.first_seen, datetime())"
    return _WRITE % (nodes | {"link": link})


CREATE_SCENES = _statement("CREATE ({n}:Fgkg:{labels}) SET {n} = {row}.node", "CREATE")
MERGE_SCENES = _statement(
    "MERGE ({n}:Fgkg {{uid: {row}.node.uid}}) SET {n}:{labels}, {n} += {row}.node", "MERGE"
)


def scene_rows(
    scenes: Sequence[SceneGraph], collection: str, outfit_of: Mapping[str, str]
) -> tuple[Row, set[str]]:
    """The statement's parameters, and the uids of the nodes that it writes.

    `outfit_of` has the id of the stored outfit that holds each garment, which the outfit keeps.
    """
    # The scenes name categories, colours and attributes by their place in `terms`, each looked up once.
    terms: dict[tuple[str, str], int] = {}
    written: set[str] = set()
    images = [_Rows(scene, collection, outfit_of, terms, written).image() for scene in scenes]
    return {"scenes": images, "terms": [term_uid(*term) for term in terms]}, written


def region_uids(scene: SceneGraph, collection: str) -> Iterator[tuple[str, Region]]:
    for region in scene.regions():
        yield uid("Garment" if isinstance(region, Garment) else "Part", collection, region.id), region


@dataclass
class _Rows:
    scene: SceneGraph
    collection: str
    outfit_of: Mapping[str, str]
    terms: dict[tuple[str, str], int]
    written: set[str]

    def image(self) -> Row:
        scene, evidence = self.scene, photo_evidence(self.scene)
        names = ["width", "height", "taken", "picture_hash"]
        names += ["model", "embedding_model", "landmark_model", "annotation"]
        position = {garment.id: index for index, garment in enumerate(scene.garments)}
        return {
            "node": self._key("Image", scene.id)
            | {name: getattr(scene, name) for name in names}
            | {
                "doubts": _json(scene.doubts),
                "search_terms": search_terms(evidence),
            },
            "path": scene.path,
            "embedding": _vector(scene.embedding),
            "garments": [self._garment(garment, evidence) for garment in scene.garments],
            **{
                predicate: [
                    self._link(link, position) for link in scene.relations if link.predicate == predicate
                ]
                for predicate in ("above", "over")
            },
            "outfits": [self._outfit(members, position) for members in scene.outfits],
        }

    def _garment(self, garment: Garment, evidence: Evidence) -> Row:
        title = garment.edits and garment.edits.name
        row = self._region("Garment", garment, title=title, audience=garment.audience)
        row["node"]["search_terms"] = garment_terms(evidence, garment.id)
        for name in ("category_probabilities", "attribute_probabilities", "color_probabilities"):
            row["node"][name] = _json({key: round(value, 4) for key, value in getattr(garment, name).items()})
        return row | {
            "embedding": _vector(garment.embedding),
            "category": self._term("Category", garment.category),
            "fact": self._fact(garment.source),
            "colors": [
                [
                    self._term("Color", color.name),
                    self._fact(color.source, share=color.share, shade=color.shade, hex=color.hex),
                ]
                for color in garment.colors
            ],
            "parts": [
                self._region("Part", part, garment_category=garment.category)
                | {"fact": self._fact(part.source, score=part.owner_score)}
                for part in garment.parts
            ],
            "landmarks": [
                {"node": self._landmark(garment, point)}
                for point in {point.name: point for point in garment.landmarks}.values()
            ],
        }

    def _region(self, label: str, region: Region, **properties: object) -> Row:
        return {
            "node": self._key(label, region.id)
            | self._fact(region.source, category=region.category, score=region.score, box=list(region.box))
            | {"mask": region.mask, **properties}
            | {"uncorrected": None if region.uncorrected is None else json.dumps(region.uncorrected)},
            "attributes": [
                [self._term("Attribute", attribute.name), self._fact(attribute.source, score=attribute.score)]
                for attribute in {attribute.name: attribute for attribute in region.attributes}.values()
            ],
        }

    def _landmark(self, garment: Garment, point: Landmark) -> Row:
        model = self.scene.landmark_model if point.source == "predicted" else None
        return self._key("Landmark", f"{garment.id}/{point.name}") | point.model_dump() | {"model": model}

    def _outfit(self, members: list[str], position: dict[str, int]) -> Row:
        stored = (self.outfit_of[member] for member in members if member in self.outfit_of)
        fresh = (hashlib.sha256(json.dumps(sorted(members) * n).encode()).hexdigest()[:24] for n in count(1))
        outfit_id = next(
            id for id in chain(stored, fresh) if uid("Outfit", self.collection, id) not in self.written
        )
        fact = self._fact("annotated" if self.scene.annotation else "predicted")
        return {
            "node": self._key("Outfit", outfit_id) | fact,
            "fact": fact,
            "members": [position[member] for member in members],
        }

    def _term(self, label: str, name: str) -> int:
        return self.terms.setdefault((label, name), len(self.terms))

    def _link(self, link: Relation, position: dict[str, int]) -> list[object]:
        ends = position[link.subject], position[link.object]
        outer, inner = (self.scene.garments[end].category for end in ends)
        layers = (
            {"collection": self.collection, "outer": outer, "inner": inner}
            if link.predicate == "over"
            else {}
        )
        return [*ends, self._fact(link.source, score=link.score) | layers]

    def _key(self, label: str, id: str) -> Row:
        self.written.add(uid(label, self.collection, id))
        return {"uid": uid(label, self.collection, id), "collection": self.collection, "id": id}

    def _fact(self, source: Source, **properties: object) -> Row:
        return {"source": source, "model": self.scene.model if source == "predicted" else None, **properties}


def _json(value: object) -> str | None:
    return to_json(value).decode() if value else None


def _vector(embedding: Vector | None) -> list[float] | None:
    """A zero vector has no direction, and Neo4j refuses it."""
    return embedding.tolist() if embedding is not None and embedding.any() else None
