"""Builds one photo's scene graph from what the networks saw."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from scipy.special import softmax

from fgkg.domain.geometry import box_coverage, encode_mask
from fgkg.domain.ontology import PAIRED, UPPER_BODY, UPPER_BODY_PARTS, slot_of
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Box, Garment, Part, Proposal, SceneGraph
from fgkg.vision.colors import Shade, find_shades
from fgkg.vision.crops import garment_crop, has_plain_backdrop
from fgkg.vision.detector.detections import Detection, Detections, Floats
from fgkg.vision.layering import group_by_wearer, relate
from fgkg.vision.masks import Mask, paint_masks
from fgkg.vision.naming import least_unworn_score, lone_item, renamed
from fgkg.vision.selection import choose_garments
from fgkg.vision.tagger.model import Tagger

MIN_PART_COVERAGE = 0.4
ONE_SHADE = 0.93
PRINTS = frozenset({"floral", "leopard", "zebra", "paisley", "abstract", "geometric", "fair isle"})
FINE_PATTERNS = frozenset({"stripe", "check", "dot"})
"""These can be too fine to make a second shade."""
MANY_SHADES = 0.85
SMALL_CROP_SIDE = 160
"""Shoes and accessories have few pixels to begin with, and this halves their cost."""
SMALL_CROP_TRUST = 0.3
LONE_ITEM_TRUST = 3.0
"""The embedding learnt its colours from lone items of one shade, and names those better than pixels do."""
MIN_DOUBT = 0.03
MAX_DOUBTS = 16


@dataclass
class Item:
    found: Detection
    mask: Mask
    index: int
    """In `Detections.garments`, which the parts' owner logits follow; -1 if it is not among them."""
    vector: Floats | None = None
    side: int = 224
    twin: "Item | None" = None
    """The other shoe or glove, whose embedding it shares."""
    shades: list[Shade] = field(default_factory=list)


class Draft:
    """A scene graph that still lacks its garments' embeddings, so that photos' crops can share a batch."""

    def __init__(
        self,
        photo: Photo,
        vector: Floats,
        detections: Detections,
        tagger: Tagger,
        thresholds: tuple[float, float],
    ) -> None:
        self.photo, self.detections, self.tagger = photo, detections, tagger
        least_garment, self.least_part = thresholds
        self.lone = lone_item(detections, vector, tagger, least_garment)
        chosen = choose_garments(detections, least_garment)
        if self.lone:
            chosen = {0 if detections.garments else -1: self.lone}
        if not detections.wearers:
            least = least_unworn_score(tagger.shows_fashion(vector))
            chosen = {index: found for index, found in chosen.items() if found.score >= least}
        masks = paint_masks(list(chosen.values()), detections.window, photo.picture.size)
        self.items = [
            Item(found, mask, index) for (index, found), mask in zip(chosen.items(), masks, strict=True)
        ]
        if self.lone and self.items and has_plain_backdrop(photo.picture, masks[0]):
            self.items[0].vector = vector
        for item in () if self.lone else self.items:
            if slot_of(item.found.category) in ("shoes", "accessory"):
                item.side = SMALL_CROP_SIDE
        for category in PAIRED if len(detections.wearers) == 1 else ():
            pair = [item for item in self.items if item.found.category == category]
            if len(pair) == 2:
                pair[1].twin = pair[0]

    def wanted_crops(self) -> list[tuple[Item, Image.Image]]:
        """Each item that needs an embedding, with its crop."""
        picture = self.photo.picture
        return [
            (item, garment_crop(picture, item.found.box * np.tile(picture.size, 2), item.mask))
            for item in self.items
            if item.vector is None and item.twin is None
        ]

    def finish(self, scene: SceneGraph) -> None:
        pixels = np.asarray(self.photo.picture)
        for item in self.items:
            item.shades = find_shades(pixels, item.mask)
        garments = [self._garment(item, f"{scene.id[:16]}-{n}") for n, item in enumerate(self.items)]
        scene.doubts = self._doubts(self._attach_parts(garments))
        scene.garments = sorted(garments, key=lambda garment: -garment.score)
        outfits = group_by_wearer(scene.garments, [self._box(wearer) for wearer in self.detections.wearers])
        scene.outfits = [[garment.id for garment in outfit] for outfit in outfits]
        scene.relations = [relation for outfit in outfits for relation in relate(outfit)]

    def _garment(self, item: Item, garment_id: str) -> Garment:
        vector = (item.twin or item).vector
        assert vector is not None
        found = self.lone or renamed(item.found, vector, self.tagger)
        attributes, likely_attributes = self.tagger.attributes(vector, found.category, lone=bool(self.lone))
        shades, borrowed = item.shades, self._borrowed_patterns(item)
        attributes = [attribute for attribute in attributes if attribute.name not in borrowed]
        likely_attributes = {name: p for name, p in likely_attributes.items() if name not in borrowed}
        hint = self.tagger.heads["color"].logits(vector)
        trust = SMALL_CROP_TRUST if item.side == SMALL_CROP_SIDE else 1.0
        if self.lone:
            trust += LONE_ITEM_TRUST * shades[0].share ** 2
        colors, likely_colors = self.tagger.colors.name(shades, hint, trust)
        mask, size = item.mask, (self.photo.width, self.photo.height)
        if mask.shape != size[::-1]:
            mask = np.asarray(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST)) > 0
        return Garment(
            id=garment_id,
            category=found.category,
            score=round(found.score, 3),
            box=self._box(found.box),
            mask=encode_mask(mask),
            attributes=attributes,
            colors=colors,
            embedding=vector,
            category_probabilities={name: round(p, 3) for name, p in found.probabilities.items()},
            attribute_probabilities=likely_attributes,
            color_probabilities=likely_colors,
        )

    def _borrowed_patterns(self, item: Item) -> frozenset[str]:
        """The crop also shows its neighbours: a pattern on a garment of one shade is likely theirs."""
        if self.lone or item.shades[0].share < MANY_SHADES:
            return frozenset()
        busy = [
            other.found.box
            for other in self.items
            if other.shades[0].share < MANY_SHADES and other.side != SMALL_CROP_SIDE
        ]
        if (box_coverage(item.found.box, busy) > 0.5).any():
            return PRINTS | FINE_PATTERNS
        return PRINTS if item.shades[0].share > ONE_SHADE else frozenset()

    def _doubts(self, loose_parts: list[Detection]) -> list[Proposal]:
        """Beside a lone item, the other garments are only other readings of it."""
        written = {item.index for item in self.items}
        others = [found for index, found in enumerate(self.detections.garments) if index not in written]
        doubts = sorted(loose_parts + ([] if self.lone else others), key=lambda found: -found.score)
        return [
            Proposal(category=found.category, score=round(found.score, 3), box=self._box(found.box))
            for found in doubts[:MAX_DOUBTS]
            if found.score >= MIN_DOUBT and self.items
        ]

    def _attach_parts(self, garments: list[Garment]) -> list[Detection]:
        """Gives back those that are too unlikely, or have no garment to belong to."""
        loose = dict(enumerate(self.detections.parts))
        boxes = [item.found.box for item in self.items]
        upper = [garment.category in UPPER_BODY for garment in garments]
        indices = [item.index for item in self.items]
        for number, part in enumerate(self.detections.parts):
            if part.score < self.least_part or part.owners is None or -1 in indices:
                continue
            possible = box_coverage(part.box, boxes)[0] > MIN_PART_COVERAGE
            if part.category in UPPER_BODY_PARTS:
                possible &= np.array(upper, bool)
            if not possible.any():
                continue
            chances = softmax(np.where(possible, part.owners[indices], -np.inf))
            owner = garments[chances.argmax()]
            assert owner.embedding is not None
            del loose[number]
            owner.parts.append(
                Part(
                    id=f"{self.photo.id[:16]}-p{number}",
                    category=part.category,
                    score=round(part.score, 3),
                    box=self._box(part.box),
                    owner_score=round(float(chances.max()), 3),
                    attributes=self.tagger.attributes(owner.embedding, owner.category, part.category)[0],
                )
            )
        return list(loose.values())

    def _box(self, shares: Floats) -> Box:
        x1, y1, x2, y2 = (shares.astype(float) * np.tile([self.photo.width, self.photo.height], 2)).round(1)
        return x1, y1, x2, y2
