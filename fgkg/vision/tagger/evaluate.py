"""Written categories, colours and attributes against a catalogue's or a public set's labels.

The baseline is SigLIP 2 zero-shot on the whole photo. A photo where nothing was found counts as wrong.
"""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from fgkg.datasets import attribute_sets as sets
from fgkg.datasets.attribute_sets import TaggedPhoto
from fgkg.domain.arguments import AnyPath
from fgkg.domain.catalogue import Product
from fgkg.domain.errors import InputError
from fgkg.domain.geometry import box_ious
from fgkg.domain.ontology import ATTRIBUTES, COLORS, UPPER_BODY
from fgkg.domain.scene import Garment, SceneGraph
from fgkg.readers.catalogues.files import read_catalogue
from fgkg.readers.text import read_json
from fgkg.vision.encoder.text import TextEncoder
from fgkg.vision.predictions import Figure, Predictor, share
from fgkg.vision.tagger import evaluate_mapped as mapped

PATTERNS = ("plain", "stripe", "check", "dot")
# H&M's other types ("Sweater", "Top", "Jacket") and colours ("Mole", "Metal") each span several of ours.
HM_TYPES = frozenset({
    "Trousers", "Dress", "Skirt", "Shorts", "Blouse", "Shirt", "T-shirt", "Vest top", "Hoodie", "Cardigan",
    "Blazer", "Coat", "Bag", "Boots", "Sneakers", "Belt", "Scarf", "Hat/beanie", "Sunglasses", "Socks",
    "Jumpsuit/Playsuit",
})  # fmt: skip
HM_COLORS = frozenset({*(name.title() for name in COLORS), "Khaki green", "Lilac Purple"})
HM_COLOR_COLUMN = "perceived_colour_master_name"
ZERO_SHOT_SENTENCES = {
    "category": "a photo of {}.",
    "colour": "a photo of a {} garment.",
    "pattern": "a photo of a garment with a {} pattern.",
}


def tag_figures(
    path: Path, limit: int | None, predictor: Predictor, text: TextEncoder, label_maps: AnyPath | None = None
) -> list[Figure]:
    """Measures a catalogue, a public set's table, or the test part of a DeepFashion or Stanford folder."""
    maps, layout = read_json(Path(label_maps)) if label_maps else {}, sets.layout_of(path)
    if layout in mapped.MEASURES:
        key, measure = mapped.MEASURES[layout]
        if key not in maps:
            raise InputError(f"{path} is measured by a map of its labels: give --label-maps with {key}")
        return measure(path, limit, maps[key], predictor, text)
    if path.is_file():
        products = read_catalogue(path).products[:limit]
        styles = mapped.style_figures(products, maps.get("hm_shoe_styles", {}), predictor, text)
        return [*catalogue_figures(products, predictor, text), *styles, *stated_figures(products, predictor)]
    if (path / "split" / "val_attr.txt").is_file():
        tagged, classes = sets.read_deepfashion(path, test=True), sets.DEEPFASHION_CLASSES
    else:
        tagged, classes = sets.read_stanford(path, test=True), sets.STANFORD_CLASSES
    return attribute_figures(list(tagged)[:limit], classes, predictor, text)


def stated_figures(products: Sequence[Product], predictor: Predictor) -> list[Figure]:
    """The audiences and shades that are written, against those that the catalogue states."""
    pictured = [product for product in products if product.images]
    scenes = predictor.files([Path(product.images[0]) for product in pictured])
    audiences, shades = [], []
    for product, scene in zip(pictured, scenes, strict=True):
        garment = next(iter(scene.garments), None)
        if product.audience:
            audiences.append((product.audience, garment and garment.audience))
        if product.shade and "plain" in product.attributes:
            shades.append((product.shade, garment and garment.colors[0].shade))
    commonest = max(stated := [one for one, _ in audiences], key=stated.count, default=None)
    return [
        *share(
            "audience precision", [a == b for a, b in audiences if b], [one == commonest for one in stated]
        ),
        *share("audience coverage", [b is not None for _, b in audiences]),
        *share("shade recall", [a == b for a, b in shades]),
    ]


def catalogue_figures(products: Sequence[Product], predictor: Predictor, text: TextEncoder) -> list[Figure]:
    """The accuracy of the category, colour and pattern of each product's top-scoring garment."""
    labelled = [(product, labels) for product in products if product.images and (labels := _labels(product))]
    scenes = predictor.files([Path(product.images[0]) for product, _ in labelled])
    figures = []
    for question, sentence in ZERO_SHOT_SENTENCES.items():
        asked = [
            (one[question], scene)
            for (_, one), scene in zip(labelled, scenes, strict=True)
            if question in one
        ]
        truth = [label for label, _ in asked]
        names = sorted(set(truth))
        guesses = mapped.zero_shot(
            [scene for _, scene in asked], [sentence.format(name) for name in names], text
        )
        right = np.array([label in _tags(scene) for label, scene in asked])
        simple = np.array([names[guess] == label for guess, label in zip(guesses, truth, strict=True)])
        if question != "pattern":
            figures += share(question, right.tolist(), simple.tolist())
        elif asked:
            recalls = []
            for name in names:
                group = np.equal(truth, name)
                recalls += share(f"{name} recall", right[group].tolist(), simple[group].tolist())
            mean, baseline = np.mean([(one.value, one.baseline or 0) for one in recalls], axis=0)
            figures.append(
                Figure(measure="pattern mean recall", value=mean, baseline=baseline, count=len(asked))
            )
            figures += recalls
    return figures


def _labels(product: Product) -> dict[str, str]:
    is_hm = HM_COLOR_COLUMN in product.extras
    patterns = [name for name in product.attributes if name in PATTERNS]
    labels = {"pattern": patterns[0]} if patterns else {}
    unambiguous = not is_hm or product.shop_category in HM_TYPES
    if product.category and not product.category_from_title and unambiguous:
        labels["category"] = product.category
    solid = not is_hm or (labels.get("pattern") == "plain" and product.extras[HM_COLOR_COLUMN] in HM_COLORS)
    if product.color_name and solid:
        labels["colour"] = product.color_name
    return labels


def _tags(scene: SceneGraph) -> set[str]:
    return {
        tag
        for garment in scene.garments[:1]
        for tag in (garment.category, garment.colors[0].name, *(one.name for one in garment.attributes))
    }


def attribute_figures(
    tagged: Sequence[TaggedPhoto],
    classes: dict[str, list[frozenset[str]]],
    predictor: Predictor,
    text: TextEncoder,
) -> list[Figure]:
    """Precision is over what is written and falls in one of the set's classes; recall over all labels."""
    scenes = predictor.files([photo.path for photo in tagged])
    figures = []
    for facet, options in classes.items():
        asked = [pair for pair in zip(tagged, scenes, strict=True) if facet in pair[0].answers]
        answers, known = [photo.answers[facet] for photo, _ in asked], frozenset().union(*options)
        written = [_written(labelled_garment(photo, scene), facet) & known for photo, scene in asked]
        right = [bool(names & answer) for names, answer in zip(written, answers, strict=True)]
        names = sorted(known - {"none"})
        sentences = [f"a photo of clothes, {facet}: {name}." for name in names]
        guesses = mapped.zero_shot([scene for _, scene in asked], sentences, text)
        simple = [names[guess] in answer for guess, answer in zip(guesses, answers, strict=True)]
        figures += share(f"{facet} precision", list(compress(right, written)), simple)
        figures += share(f"{facet} recall", right, simple)
    return figures


def labelled_garment(photo: TaggedPhoto, scene: SceneGraph) -> Garment | None:
    """The garment that best overlaps the set's box or, if it gives none, the largest on the upper body."""
    if box := photo.box:
        return max(scene.garments, key=lambda garment: box_ious(garment.box, box).item(), default=None)
    upper = [garment for garment in scene.garments if garment.category in UPPER_BODY]
    size = [scene.height, scene.width]
    return max(upper, key=lambda one: coco_mask.area({"counts": one.mask, "size": size}), default=None)


def _written(garment: Garment | None, facet: str) -> set[str]:
    attributes = garment.attributes if garment else []
    return {one.name for one in attributes if ATTRIBUTES[one.name].facet == facet}
