"""Labelled garments for the tagger, from catalogues, public sets and scene graphs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from fgkg.datasets.attribute_sets import GRAPHIC, read_stanford
from fgkg.domain.catalogue import Product
from fgkg.domain.errors import InputError
from fgkg.domain.geometry import decode_mask
from fgkg.domain.ontology import FACETS, UPPER_BODY
from fgkg.domain.scene import Garment, SceneGraph
from fgkg.readers.annotations.scenes import annotated_scene
from fgkg.readers.annotations.sources import holds_labels, read_labelled_images
from fgkg.readers.catalogues.files import read_catalogue
from fgkg.readers.photos import load_photo
from fgkg.vision.colors import find_shades
from fgkg.vision.crops import crop_side, garment_crop
from fgkg.vision.detector.detections import Detection
from fgkg.vision.detector.model import Detector
from fgkg.vision.encoder.model import ImageEncoder
from fgkg.vision.masks import Mask, paint_masks
from fgkg.vision.product_shots import HELD_OUT_EVERY, product_outline, varied_products
from fgkg.vision.reader import SceneReader
from fgkg.vision.tagger.questions import Example

WORN_WEIGHT = 2.0
"""Worn garments count double, because they are fewer and harder than product shots."""
PATTERN_COLUMN = "graphical_appearance_name"
PATTERN_LABELS = {
    "all over pattern": GRAPHIC | {"floral", "dot"},
    "denim": frozenset({"plain"}),
    "melange": frozenset({"plain"}),
    "front print": frozenset({"cartoon", "letters, numbers", "none"}),
}
"""H&M's pattern labels that stand for one or several of ours."""
_KNITTED_OR_NOT = {
    "knit|jumper": {"sweater"},
    "weave|woven|blouse|satin|chiffon": {"top", "shirt"},
    "": {"top"},
}
TYPE_LABELS = {
    "Sweater": _KNITTED_OR_NOT,
    "Top": _KNITTED_OR_NOT,
    "Jacket": {r"\bcoat|parka": {"coat"}, "": {"jacket", "coat"}},
    "Leggings/Tights": {"": {"pants", "tights"}},
}
"""H&M's types that span several categories, and the words of a description that say which."""


def examples_in(source: Path, limit: int, reader: SceneReader, encoder: ImageEncoder) -> Iterator[Example]:
    if holds_labels(source):
        images = read_labelled_images(source, use="train")
        return scene_examples((annotated_scene(image, load_photo(image.path)) for image in images), encoder)
    if source.is_dir():
        if not isinstance(reader.detector, Detector):
            raise InputError("the Stanford set has no boxes, so it needs one of fgkg's own detectors")
        return stanford_examples(source, limit, reader.detector, encoder)
    return product_examples(read_catalogue(source).products, limit, encoder)


def product_examples(products: Sequence[Product], limit: int, encoder: ImageEncoder) -> Iterator[Example]:
    chosen = varied_products(products, limit)
    listed, taken = _plain_colors(products), _plain_colors(product for _, product in chosen)
    for place, product in chosen:
        picture = load_photo(Path(product.images[0])).picture
        assert product.category is not None
        # Only a shop's prose describes the cut; its titles leave most things out.
        description = next(
            (text for key, text in product.extras.items() if "desc" in key and " " in text), ""
        )
        example = Example(
            encoder.embed([picture])[0],
            product.category,
            frozenset(product.attributes),
            description=description,
            answers={"category": _possible_categories(product, description)},
            held_out=place % HELD_OUT_EVERY == 0,
        )
        if pattern := PATTERN_LABELS.get(product.extras.get(PATTERN_COLUMN, "").lower()):
            example.answers["pattern"] = pattern
        if product.color_name and "plain" in product.attributes:
            example.answers["color"] = frozenset({product.color_name})
            example.stands_for["color"] = listed[product.color_name] / taken[product.color_name]
            picture.thumbnail((240, 340))
            if outline := product_outline(np.asarray(picture), product.category):
                example.shade = find_shades(np.asarray(picture), outline[0])[0].lab
        yield example


def _plain_colors(products: Iterable[Product]) -> Counter[str | None]:
    return Counter(product.color_name for product in products if "plain" in product.attributes)


def _possible_categories(product: Product, description: str) -> frozenset[str]:
    rules = TYPE_LABELS.get(product.shop_category or "", {}) if PATTERN_COLUMN in product.extras else {}
    described = (names for words, names in rules.items() if re.search(words, description, re.IGNORECASE))
    return frozenset(next(described, {product.category or ""}))


def stanford_examples(
    folder: Path, limit: int, detector: Detector, encoder: ImageEncoder
) -> Iterator[Example]:
    """The set labels the most visible garment on the upper body, which the detector's first pass finds."""
    tagged = list(read_stanford(folder, test=False))
    for number, place in enumerate(np.random.default_rng(0).permutation(len(tagged))[:limit].tolist()):
        picture = load_photo(tagged[place].path).picture
        if top := most_visible_top(picture, detector):
            found, mask = top
            vector = encoder.embed([garment_crop(picture, found.box * np.tile(picture.size, 2), mask)])[0]
            held_out = number % HELD_OUT_EVERY == 0
            yield Example(
                vector, found.category, answers=tagged[place].answers, weight=WORN_WEIGHT, held_out=held_out
            )


def most_visible_top(picture: Image.Image, detector: Detector) -> tuple[Detection, Mask] | None:
    detections = detector.interpret(detector.first_pass([picture])[0])
    sure = [found for found in detections.garments if found.score >= detector.thresholds[0]]
    masked = zip(sure, paint_masks(sure, detections.window, picture.size), strict=True)
    upper = [pair for pair in masked if pair[0].category in UPPER_BODY]
    return max(upper, key=lambda pair: pair[1].sum(), default=None)


def scene_examples(scenes: Iterable[SceneGraph], encoder: ImageEncoder) -> Iterator[Example]:
    """Only what people stated, by annotation or correction: never a prediction."""
    for number, scene in enumerate(scenes):
        for garment in scene.garments:
            example = _stated(garment)
            if not (example.attributes or example.answers):
                continue
            # The tagger reads crops, so a stored embedding only serves if it is a product shot's own.
            stored, whole = garment.embedding, scene.embedding
            if stored is None or whole is None or not np.array_equal(stored, whole):
                picture = load_photo(Path(scene.path)).picture
                mask = decode_mask(garment.mask, scene.width, scene.height) if garment.mask else None
                crop = garment_crop(picture, np.multiply(garment.box, picture.width / scene.width), mask)
                example.vector = encoder.embed([crop], crop_side(garment.category))[0]
            example.held_out = number % HELD_OUT_EVERY == 0
            yield example


def _stated(garment: Garment) -> Example:
    attributes = [one for region in (garment, *garment.parts) for one in region.attributes]
    names = frozenset(one.name for one in attributes if one.source != "predicted")
    vector = garment.embedding if garment.embedding is not None else np.empty(0, np.float32)
    example = Example(
        vector, garment.category, names, garment.source == "annotated" and bool(names), weight=WORN_WEIGHT
    )
    if garment.source == "annotated" or (garment.edits and garment.edits.category):
        example.answers["category"] = frozenset({garment.category})
    if garment.colors and garment.colors[0].source != "predicted":
        example.answers["color"] = frozenset({garment.colors[0].name})
    rejected = (
        {name for name, kept in garment.edits.attributes.items() if not kept} if garment.edits else set()
    )
    for facet in FACETS.values():
        if rejected & set(facet.values):
            example.answers[facet.name] = frozenset({*facet.values, "none"} - rejected)
    return example
