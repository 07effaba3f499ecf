"""Turns the label maps of co-parsed photos into garments in the graph."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from fgkg.coparsing.folder import Coparsing, ParsedPhoto
from fgkg.coparsing.model import category_of, is_garment
from fgkg.domain.arguments import Report
from fgkg.domain.geometry import encode_mask
from fgkg.domain.ontology import PAIRED
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Garment, SceneGraph
from fgkg.graph.database import Database
from fgkg.ingest.survey import survey
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.ingest.writes.settle import settle
from fgkg.readers.photos import load_photo
from fgkg.vision.encoder.model import Encoded
from fgkg.vision.layering import relate
from fgkg.vision.masks import Mask, mask_box, resized, working_size
from fgkg.vision.painting import with_pairs_joined
from fgkg.vision.reader import SceneReader, empty_scene
from fgkg.vision.shades import find_shades
from fgkg.vision.tagger.coloring import color_garment
from fgkg.vision.tagger.tags import tag_garments

PHOTOS_PER_WRITE = 32
MIN_COMPONENT = 0.1
"""A connected component under this share of its garment's largest is noise, and would stretch the box."""


def store_garments(
    database: Database,
    collection: str,
    vision: SceneReader,
    result: Coparsing,
    model: str,
    folder: Path,
    report: Report,
) -> None:
    for start in range(0, len(result.photos), PHOTOS_PER_WRITE):
        batch = result.photos[start : start + PHOTOS_PER_WRITE]
        paths = [Path(parsed.path) for parsed in batch]
        copies = survey(database, collection, paths, dict.fromkeys(paths, str(folder))).files.values()
        scenes = [_scene(parsed, result.labels, vision, model) for parsed in batch]
        write_scenes(database, collection, scenes, [file for files in copies for file in files])
        report("storing", start + len(batch), len(result.photos))
    settle(database, collection)


def garment_masks(mask: Mask, category: str) -> Iterator[Mask]:
    """One garment's mask without its specks, or two masks for a pair whose halves lie apart."""
    _, components, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    kept = [at + 1 for at in np.argsort(-areas) if areas[at] >= MIN_COMPONENT * areas.max()]
    for group in kept[:2] if category in PAIRED else [kept]:
        yield np.isin(components, group)


def _scene(parsed: ParsedPhoto, names: list[str], vision: SceneReader, model: str) -> SceneGraph:
    photo, labels = load_photo(parsed.path), np.asarray(Image.open(parsed.label_map))
    (encoded,) = vision.encoder.encode([photo.picture])
    scene, masks = empty_scene(photo, encoded.vector, model), []
    for tag in filter(is_garment, parsed.found):
        category, score = category_of(tag) or tag, parsed.found[tag]
        for mask in garment_masks(labels == names.index(tag), category):
            garment_id, box = f"{photo.id[:16]}-c{len(scene.garments)}", mask_box(mask)
            garment = Garment(id=garment_id, category=category, score=score, box=box, mask=encode_mask(mask))
            garment.category_probabilities = {category: score}
            scene.garments.append(garment)
            masks.append(mask)
    _add_vectors_and_colors(scene.garments, masks, photo, encoded, vision)
    scene.garments.sort(key=lambda garment: -garment.score)
    scene.relations = relate(scene.garments)
    if len({garment.category for garment in scene.garments}) > 1:
        scene.outfits = [[garment.id for garment in scene.garments]]
    tag_garments(scene, vision.tagger)
    return scene


def _add_vectors_and_colors(
    garments: list[Garment], masks: list[Mask], photo: Photo, encoded: Encoded, vision: SceneReader
) -> None:
    """Gives each garment its embedding and colours. The masks are at the photo's full size."""
    size = working_size(photo.picture.size)
    reduced = zip(garments, (resized(mask, size) for mask in masks), strict=True)
    if not (shown := [(garment, mask) for garment, mask in reduced if mask.any()]):
        return
    stacked = torch.from_numpy(np.stack([mask for _, mask in shown])).to(encoded.picture.device)
    categories = [garment.category for garment, _ in shown]
    vectors = vision.pooler.outfit_vectors(encoded, stacked, categories)
    shades = find_shades(encoded.picture, with_pairs_joined(stacked, categories))
    for (garment, _), embedding, own in zip(shown, vectors, shades, strict=True):
        garment.embedding = embedding
        color_garment(garment, own, vision.tagger, "worn")
