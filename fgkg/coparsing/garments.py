"""Turns a photo's label map into a scene graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fgkg.coparsing.model import category_of
from fgkg.coparsing.unary import is_garment
from fgkg.domain.geometry import encode_mask
from fgkg.domain.ontology import PAIRED
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Garment, SceneGraph
from fgkg.vision.colors import find_shades
from fgkg.vision.crops import garment_crop
from fgkg.vision.encoder.model import EMBEDDING_MODEL, ImageEncoder
from fgkg.vision.layering import relate
from fgkg.vision.masks import Mask
from fgkg.vision.options import VisionOptions
from fgkg.vision.tagger.model import Tagger
from fgkg.weights import shipped

SPECK = 0.1
"""A piece under this share of its garment's largest piece is noise, and would stretch the box."""


def garment_masks(mask: Mask, category: str) -> Iterator[Mask]:
    """One garment, without its specks; or two, for a pair whose halves lie apart."""
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    kept = [piece + 1 for piece in np.argsort(-areas) if areas[piece] >= SPECK * areas.max()]
    for group in [[piece] for piece in kept[:2]] if category in PAIRED else [kept]:
        yield np.isin(pieces, group)


@dataclass
class SceneBuilder:
    """The regions get their embeddings, colours and attributes as a detector's garments do."""

    encoder: ImageEncoder
    options: VisionOptions
    model: str

    @cached_property
    def tagger(self) -> Tagger:
        return Tagger(Path(self.options.attributes or shipped("attributes")))

    def build(
        self, photo: Photo, labels: NDArray[np.uint8], names: Sequence[str], scores: dict[str, float]
    ) -> SceneGraph:
        """`labels` is at the photo's full size; `scores` has each tag that was given any pixels."""
        garments: list[Garment] = []
        for tag in filter(is_garment, scores):
            category = category_of(tag) or tag
            for mask in garment_masks(labels == names.index(tag), category):
                garment_id = f"{photo.id[:16]}-c{len(garments)}"
                garments.append(self._garment(photo, mask, garment_id, category, round(scores[tag], 3)))
        garments.sort(key=lambda garment: -garment.score)
        is_outfit = len({garment.category for garment in garments}) > 1
        return SceneGraph(
            id=photo.id,
            path=photo.path,
            width=photo.width,
            height=photo.height,
            garments=garments,
            relations=relate(garments),
            outfits=[[garment.id for garment in garments]] if is_outfit else [],
            embedding=self.encoder.embed([photo.picture])[0],
            model=self.model,
            embedding_model=EMBEDDING_MODEL,
        )

    def _garment(self, photo: Photo, mask: Mask, garment_id: str, category: str, score: float) -> Garment:
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        box = (x, y, x + width, y + height)
        garment = Garment(id=garment_id, category=category, score=score, box=box, mask=encode_mask(mask))
        garment.category_probabilities = {category: score}
        picture = photo.picture
        shown = (
            np.asarray(Image.fromarray(mask.view(np.uint8)).resize(picture.size, Image.Resampling.NEAREST))
            > 0
        )
        if shown.any():
            crop = garment_crop(picture, np.multiply(box, picture.width / photo.width), shown)
            vector = garment.embedding = self.encoder.embed([crop])[0]
            shades, hint = find_shades(np.asarray(picture), shown), self.tagger.heads["color"].logits(vector)
            garment.colors, garment.color_probabilities = self.tagger.colors.name(shades, hint)
            garment.attributes, garment.attribute_probabilities = self.tagger.attributes(vector, category)
        return garment
