"""A scene graph as the parameters of the statement that writes it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic_core import to_json

from fgkg.domain.scene import Garment, Region, Relation, SceneGraph, Source, Vector
from fgkg.graph.database import Row
from fgkg.graph.identity import term_uid, uid
from fgkg.search.evidence import photo_evidence
from fgkg.search.terms import search_terms

_REJECTED = {"id", "category", "box", "edits"}


def scene_rows(scenes: Sequence[SceneGraph], collection: str) -> Row:
    """The scenes name categories, colours and attributes by their place in `terms`, each looked up once."""
    terms: dict[tuple[str, str], int] = {}
    images = [_Rows(scene, collection, terms).image() for scene in scenes]
    return {"scenes": images, "terms": [term_uid(*term) for term in terms]}


@dataclass
class _Rows:
    scene: SceneGraph
    collection: str
    terms: dict[tuple[str, str], int]

    def image(self) -> Row:
        scene = self.scene
        rejected = [region.model_dump(include=_REJECTED, exclude_none=True) for region in scene.rejected]
        names = ("width", "height", "model", "embedding_model", "landmark_model", "annotation")
        position = {garment.id: index for index, garment in enumerate(scene.garments)}
        return {
            "node": self._key("Image", scene.id)
            | {name: getattr(scene, name) for name in names}
            | {
                "rejected": _json(rejected),
                "doubts": _json(scene.doubts),
                "search_terms": search_terms(self.collection, photo_evidence(scene)),
            },
            "path": scene.path,
            "embedding": _vector(scene.embedding),
            "garments": [self._garment(garment) for garment in scene.garments],
            **{
                predicate: [
                    self._link(link, position) for link in scene.relations if link.predicate == predicate
                ]
                for predicate in ("above", "over")
            },
            "outfits": [self._outfit(members, position) for members in scene.outfits],
        }

    def _garment(self, garment: Garment) -> Row:
        row = self._region("Garment", garment)
        for name in ("category_probabilities", "attribute_probabilities", "color_probabilities"):
            row["node"][name] = _json({key: round(value, 4) for key, value in getattr(garment, name).items()})
        return row | {
            "embedding": _vector(garment.embedding),
            "category": self._term("Category", garment.category),
            "fact": self._fact(garment.source),
            "colors": [
                [self._term("Color", color.name), self._fact(color.source, share=color.share, hex=color.hex)]
                for color in garment.colors
            ],
            "parts": [
                self._region("Part", part, fgkg_pair=self._pair(garment, part))
                | {"fact": self._fact(part.source, score=part.owner_score)}
                for part in garment.parts
            ],
            "landmarks": [
                self._key("Landmark", f"{garment.id}/{point.name}")
                | point.model_dump()
                | {"model": self.scene.landmark_model if point.source == "predicted" else None}
                for point in {point.name: point for point in garment.landmarks}.values()
            ],
        }

    def _region(self, label: str, region: Region, **properties: object) -> Row:
        return {
            "node": self._key(label, region.id)
            | self._fact(region.source, category=region.category, score=region.score, box=list(region.box))
            | {
                "mask": region.mask,
                "edits": region.edits and region.edits.model_dump_json(exclude_defaults=True),
                **properties,
            },
            "attributes": [
                [self._term("Attribute", attribute.name), self._fact(attribute.source, score=attribute.score)]
                for attribute in {attribute.name: attribute for attribute in region.attributes}.values()
            ],
        }

    def _outfit(self, members: list[str], position: dict[str, int]) -> Row:
        outfit_id = hashlib.sha256(json.dumps(sorted(members)).encode()).hexdigest()[:24]
        fact = self._fact("annotated" if self.scene.annotation else "predicted")
        return {
            "node": self._key("Outfit", outfit_id) | fact,
            "fact": fact,
            "members": [position[member] for member in members],
        }

    def _term(self, label: str, name: str) -> int:
        return self.terms.setdefault((label, name), len(self.terms))

    def _pair(self, first: Region, second: Region) -> str:
        """What the named lookups find parts and layers by."""
        return f"{self.collection}/{first.category}/{second.category}"

    def _link(self, link: Relation, position: dict[str, int]) -> list[object]:
        ends = position[link.subject], position[link.object]
        pair = self._pair(*(self.scene.garments[end] for end in ends)) if link.predicate == "over" else None
        return [*ends, self._fact(link.source, score=link.score, fgkg_pair=pair)]

    def _key(self, label: str, id: str) -> Row:
        return {"uid": uid(label, self.collection, id), "collection": self.collection, "id": id}

    def _fact(self, source: Source, **properties: object) -> Row:
        return {"source": source, "model": self.scene.model if source == "predicted" else None, **properties}


def _json(value: object) -> str | None:
    return to_json(value).decode() if value else None


def _vector(embedding: Vector | None) -> list[float] | None:
    """A zero vector has no direction, and Neo4j refuses it."""
    return embedding.tolist() if embedding is not None and embedding.any() else None
