"""Builds one photo's scene graph from the networks' outputs."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from fgkg.domain.geometry import box_coverage
from fgkg.domain.ontology import PAIRED, UPPER_BODY, UPPER_BODY_PARTS
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Box, Garment, Part, Proposal, SceneGraph
from fgkg.vision.backdrops import has_plain_backdrop
from fgkg.vision.detector.detections import Detection, Detections, Floats
from fgkg.vision.encoder.model import Encoded
from fgkg.vision.layering import NOBODY, relate, wearer_numbers
from fgkg.vision.masks import Mask, encode_at_size, working_size
from fgkg.vision.painting import paint_masks, with_pairs_joined
from fgkg.vision.pooling.model import GarmentPooler
from fgkg.vision.selection import (
    choose_garments,
    lone_item,
    min_unworn_score,
    reweighted,
    with_close_up_named,
)
from fgkg.vision.shades import find_shades
from fgkg.vision.tagger.coloring import color_garment
from fgkg.vision.tagger.model import Tagger, View
from fgkg.vision.tagger.tags import tag_garments

MIN_PART_COVERAGE = 0.4
MIN_PROPOSAL_SCORE = 0.03
MAX_PROPOSALS = 16


@dataclass
class ChosenGarment:
    found: Detection
    mask: Mask
    index: int
    """Its index in `Detections.garments`, and so in the parts' owner logits; -1 if it is not there."""


class SceneAssembler:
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
        selected = choose_garments(with_close_up_named(detections, encoded.vector, tagger), min_garment_score)
        if self.lone:
            selected = {0 if detections.garments else -1: self.lone}
        if not detections.wearers:
            min_score = min_unworn_score(tagger.shows_fashion(encoded.vector))
            selected = {index: found for index, found in selected.items() if found.score >= min_score}
        self.masks = torch.empty(0)
        if selected:
            masks = paint_masks(list(selected.values()), detections.window, working_size(photo.picture.size))
            self.masks = masks.to(encoded.picture.device)
        self.chosen = list(
            map(ChosenGarment, selected.values(), self.masks.cpu().numpy(), selected, strict=True)
        )
        categories = [found.category for found in selected.values()]
        is_pair = len(categories) == 2 and categories[0] == categories[1] and categories[0] in PAIRED
        is_alone = selected and (self.lone or (is_pair and not detections.wearers))
        self.view: View = "shot" if is_alone and has_plain_backdrop(encoded.picture, self.masks) else "worn"

    def add_garments(self, scene: SceneGraph, pooler: GarmentPooler) -> None:
        wearers = wearer_numbers([chosen.found.box for chosen in self.chosen], self.detections.wearers)
        made: dict[int, Garment] = {}
        for wearer in np.unique(wearers):
            numbers = np.flatnonzero(wearers == wearer).tolist()
            masks = torch.stack([self.masks[number] for number in numbers])
            categories = [self.chosen[number].found.category for number in numbers]
            shades = find_shades(self.encoded.picture, with_pairs_joined(masks, categories))
            vectors = self._vectors(masks, categories, pooler)
            for number, vector, own in zip(numbers, vectors, shades, strict=True):
                made[number] = self._garment(self.chosen[number], vector, f"{scene.id[:16]}-{number}")
                color_garment(made[number], own, self.tagger, self.view)
        garments = [made[number] for number in range(len(made))]
        scene.doubts = self._proposals(self._attach_parts(garments))
        scene.garments = sorted(garments, key=lambda garment: -garment.score)
        wearer_of = {garment.id: wearer for garment, wearer in zip(garments, wearers, strict=True)}
        for wearer in np.unique(wearers[wearers != NOBODY]):
            worn = [garment for garment in scene.garments if wearer_of[garment.id] == wearer]
            scene.outfits.append([garment.id for garment in worn])
            scene.relations += relate(worn)
        tag_garments(scene, self.tagger)

    def _vectors(self, masks: Tensor, categories: list[str], pooler: GarmentPooler) -> Floats:
        """A product shot's garment has the photo's own vector. Any other has an estimate of its shot's."""
        if self.view == "shot":
            return np.tile(self.encoded.vector, (len(masks), 1))
        return pooler.outfit_vectors(self.encoded, masks, categories)

    def _garment(self, chosen: ChosenGarment, vector: Floats, garment_id: str) -> Garment:
        found = self.lone or reweighted(chosen.found, vector, self.tagger.heads_for(self.view)["category"])
        return Garment(
            id=garment_id,
            category=found.category,
            score=round(found.score, 3),
            box=self._box(found.box),
            mask=encode_at_size(chosen.mask, (self.photo.width, self.photo.height)),
            embedding=vector,
            category_probabilities={name: round(p, 3) for name, p in found.probabilities.items()},
        )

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
            del loose[number]
            owner.parts.append(
                Part(
                    id=f"{self.photo.id[:16]}-p{number}",
                    category=part.category,
                    score=round(part.score, 3),
                    box=self._box(part.box),
                    owner_score=round(float(chances.max()), 3),
                )
            )
        return list(loose.values())

    def _box(self, shares: Floats) -> Box:
        x1, y1, x2, y2 = (shares.astype(float) * np.tile([self.photo.width, self.photo.height], 2)).round(1)
        return x1, y1, x2, y2
