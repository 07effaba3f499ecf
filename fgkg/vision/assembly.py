"""Builds one photo's scene graph from the networks' outputs."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.special import softmax

from fgkg.domain.geometry import box_coverage
from fgkg.domain.ontology import PAIRED, UPPER_BODY, UPPER_BODY_PARTS
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Box, Garment, Part, Proposal, SceneGraph
from fgkg.vision.colors import Shade, find_shades
from fgkg.vision.crops import SMALL_CROP_SIDE, crop_side, garment_crop, has_plain_backdrop
from fgkg.vision.detector.detections import Detection, Detections, Floats
from fgkg.vision.encoder.model import SIDE, Encoded
from fgkg.vision.layering import NOBODY, relate, wearer_numbers
from fgkg.vision.masks import Mask, encode_at_size, paint_masks, working_picture
from fgkg.vision.pooling.model import GarmentPooler, MaskedGarment
from fgkg.vision.selection import choose_garments, lone_item, min_unworn_score, reweighted
from fgkg.vision.tagger.model import Tagger

MIN_PART_COVERAGE = 0.4
PRINTS = frozenset({"floral", "leopard", "zebra", "paisley", "abstract", "geometric", "fair isle"})
FINE_PATTERNS = frozenset({"stripe", "check", "dot"})
"""These can be too fine to make a second shade."""
ONE_SHADE, MANY_SHADES = 0.93, 0.85
"""Above or below this share for its main shade, a garment counts as plain or as patterned."""
SMALL_CROP_HINT_WEIGHT = 0.3
LONE_ITEM_HINT_WEIGHT = 3.0
"""The embedding learnt its colours from lone items of one shade, and names those better than pixels do."""
MIN_PROPOSAL_SCORE = 0.03
MAX_PROPOSALS = 16


@dataclass
class ChosenGarment:
    found: Detection
    mask: Mask
    index: int
    """Its index in `Detections.garments`, and so in the parts' owner logits; -1 if it is not there."""
    shades: list[Shade]
    side: int
    vector: Floats | None = None
    """What the tagger reads: the embedding of its crop, or of the whole photo if that is a product shot."""
    paired_with: "ChosenGarment | None" = None
    """The other shoe or glove, whose vector it shares."""

    @property
    def tagger_vector(self) -> Floats:
        vector = (self.paired_with or self).vector
        assert vector is not None
        return vector


class SceneAssembler:
    """Builds a scene graph in two steps, so that the crops of several photos can be embedded in between."""

    def __init__(
        self,
        photo: Photo,
        encoded: Encoded,
        detections: Detections,
        tagger: Tagger,
        thresholds: tuple[float, float],
    ) -> None:
        self.photo, self.encoded, self.detections, self.tagger = photo, encoded, detections, tagger
        min_garment_score, self.min_part_score = thresholds
        self.lone = lone_item(detections, encoded.vector, tagger, min_garment_score)
        selected = choose_garments(detections, min_garment_score)
        if self.lone:
            selected = {0 if detections.garments else -1: self.lone}
        if not detections.wearers:
            min_score = min_unworn_score(tagger.shows_fashion(encoded.vector))
            selected = {index: found for index, found in selected.items() if found.score >= min_score}
        self.picture = working_picture(photo.picture)
        pixels = np.asarray(self.picture)
        masks = paint_masks(list(selected.values()), detections.window, self.picture.size)
        self.chosen = [
            ChosenGarment(
                found,
                mask,
                index,
                find_shades(pixels, mask),
                SIDE if self.lone else crop_side(found.category),
            )
            for (index, found), mask in zip(selected.items(), masks, strict=True)
        ]
        self.is_product_shot = bool(self.lone and masks and has_plain_backdrop(self.picture, masks[0]))
        if self.is_product_shot:
            self.chosen[0].vector = encoded.vector
        for category in PAIRED if len(detections.wearers) == 1 else ():
            pair = [chosen for chosen in self.chosen if chosen.found.category == category]
            if len(pair) == 2:
                pair[1].paired_with = pair[0]

    def wanted_crops(self) -> list[tuple[ChosenGarment, Image.Image]]:
        """Each garment that still needs a vector for the tagger, with its crop."""
        picture = self.photo.picture
        return [
            (chosen, garment_crop(picture, chosen.found.box * np.tile(picture.size, 2), chosen.mask))
            for chosen in self.chosen
            if chosen.vector is None and chosen.paired_with is None
        ]

    def add_garments(self, scene: SceneGraph, pooler: GarmentPooler) -> None:
        wearers = wearer_numbers([chosen.found.box for chosen in self.chosen], self.detections.wearers)
        embeddings = self._embeddings(wearers, pooler)
        garments = [
            self._garment(chosen, embeddings[number], f"{scene.id[:16]}-{number}")
            for number, chosen in enumerate(self.chosen)
        ]
        scene.doubts = self._proposals(self._attach_parts(garments))
        scene.garments = sorted(garments, key=lambda garment: -garment.score)
        wearer_of = {garment.id: wearer for garment, wearer in zip(garments, wearers, strict=True)}
        for wearer in np.unique(wearers[wearers != NOBODY]):
            outfit = [garment for garment in scene.garments if wearer_of[garment.id] == wearer]
            scene.outfits.append([garment.id for garment in outfit])
            scene.relations += relate(outfit)

    def _embeddings(self, wearers: NDArray[np.int_], pooler: GarmentPooler) -> Floats:
        """A product shot's garment has the photo's own vector. Any other has an estimate of its shot's."""
        vectors = np.tile(self.encoded.vector, (len(self.chosen), 1))
        if self.is_product_shot:
            return vectors
        for wearer in np.unique(wearers):
            worn = compress(self.chosen, wearers == wearer)
            outfit = [MaskedGarment(chosen.found.category, chosen.mask) for chosen in worn]
            vectors[wearers == wearer] = pooler.outfit_vectors(self.photo.picture, self.encoded, outfit)
        return vectors

    def _garment(self, chosen: ChosenGarment, embedding: Floats, garment_id: str) -> Garment:
        vector = chosen.tagger_vector
        found = self.lone or reweighted(chosen.found, vector, self.tagger)
        attributes, likely_attributes = self.tagger.attributes(vector, found.category, lone=bool(self.lone))
        shades, dropped = chosen.shades, self._neighbours_patterns(chosen)
        attributes = [attribute for attribute in attributes if attribute.name not in dropped]
        likely_attributes = {name: p for name, p in likely_attributes.items() if name not in dropped}
        hint = self.tagger.heads["color"].logits(vector)
        hint_weight = SMALL_CROP_HINT_WEIGHT if chosen.side == SMALL_CROP_SIDE else 1.0
        if self.lone:
            hint_weight += LONE_ITEM_HINT_WEIGHT * shades[0].share ** 2
        colors, likely_colors = self.tagger.colors.name(shades, hint, hint_weight)
        return Garment(
            id=garment_id,
            category=found.category,
            score=round(found.score, 3),
            box=self._box(found.box),
            mask=encode_at_size(chosen.mask, (self.photo.width, self.photo.height)),
            attributes=attributes,
            colors=colors,
            embedding=embedding,
            category_probabilities={name: round(p, 3) for name, p in found.probabilities.items()},
            attribute_probabilities=likely_attributes,
            color_probabilities=likely_colors,
        )

    def _neighbours_patterns(self, chosen: ChosenGarment) -> frozenset[str]:
        """The patterns to drop because the garment has one shade, and its crop also shows its neighbours."""
        if self.lone or chosen.shades[0].share < MANY_SHADES:
            return frozenset()
        patterned = [
            other.found.box
            for other in self.chosen
            if other.shades[0].share < MANY_SHADES and other.side != SMALL_CROP_SIDE
        ]
        if (box_coverage(chosen.found.box, patterned) > 0.5).any():
            return PRINTS | FINE_PATTERNS
        return PRINTS if chosen.shades[0].share > ONE_SHADE else frozenset()

    def _proposals(self, loose_parts: list[Detection]) -> list[Proposal]:
        """The best unwritten detections. In a product shot, other garments only repeat the lone item."""
        written = {chosen.index for chosen in self.chosen}
        others = [found for index, found in enumerate(self.detections.garments) if index not in written]
        unwritten = sorted(loose_parts + ([] if self.lone else others), key=lambda found: -found.score)
        return [
            Proposal(category=found.category, score=round(found.score, 3), box=self._box(found.box))
            for found in unwritten[:MAX_PROPOSALS]
            if found.score >= MIN_PROPOSAL_SCORE and self.chosen
        ]

    def _attach_parts(self, garments: list[Garment]) -> list[Detection]:
        """Adds each part to its garment, and returns those that are too unlikely or have no owner."""
        loose = dict(enumerate(self.detections.parts))
        boxes = [chosen.found.box for chosen in self.chosen]
        upper = [garment.category in UPPER_BODY for garment in garments]
        indices = [chosen.index for chosen in self.chosen]
        for number, part in enumerate(self.detections.parts):
            if part.score < self.min_part_score or part.owners is None or -1 in indices:
                continue
            possible = box_coverage(part.box, boxes)[0] > MIN_PART_COVERAGE
            if part.category in UPPER_BODY_PARTS:
                possible &= np.array(upper, bool)
            if not possible.any():
                continue
            chances = softmax(np.where(possible, part.owners[indices], -np.inf))
            owner = garments[chances.argmax()]
            vector = self.chosen[chances.argmax()].tagger_vector
            del loose[number]
            owner.parts.append(
                Part(
                    id=f"{self.photo.id[:16]}-p{number}",
                    category=part.category,
                    score=round(part.score, 3),
                    box=self._box(part.box),
                    owner_score=round(float(chances.max()), 3),
                    attributes=self.tagger.attributes(vector, owner.category, part.category)[0],
                )
            )
        return list(loose.values())

    def _box(self, shares: Floats) -> Box:
        x1, y1, x2, y2 = (shares.astype(float) * np.tile([self.photo.width, self.photo.height], 2)).round(1)
        return x1, y1, x2, y2
