"""Reads the detector's training sets: COCO files, scene graphs, CCP and product shots."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from fgkg.datasets.ccp import Ccp
from fgkg.domain.catalogue import Product
from fgkg.domain.geometry import decode_mask
from fgkg.domain.ontology import CATEGORIES, GARMENTS, PAIRED, PARTS, slot_of
from fgkg.domain.scene import Region, SceneGraph
from fgkg.readers.catalogues.files import read_catalogue
from fgkg.readers.coco import LabelledRegion, read_labelled_images
from fgkg.readers.photos import load_photo
from fgkg.vision.detector.training.samples import (
    WEARER,
    LabelledPixels,
    Sample,
    Target,
    background_samples,
    ccp_sample,
    product_sample,
    with_wearer,
)
from fgkg.vision.product_shots import HELD_OUT_EVERY, varied_products
from fgkg.vision.runtime.runner import Pixels

LONGEST_SIDE = 1280
MAX_HELD_OUT = 500


@dataclass
class TrainingSet:
    samples: list[Sample] = field(default_factory=list)
    held_out: list[Sample] = field(default_factory=list)
    """Never trained on: scores are calibrated on these."""
    garments: list[str] = field(default_factory=lambda: list(GARMENTS))
    parts: list[str] = field(default_factory=lambda: list(PARTS))

    def add(self, source: Path, max_products: int) -> None:
        """Adds a CCP folder, a COCO file or a catalogue."""
        if source.is_dir():
            self.add_ccp(source)
        elif source.suffix.lower() == ".json":
            self.add_coco(source)
        else:
            self.add_products(read_catalogue(source).products, max_products)

    def add_coco(self, file: Path) -> None:
        images = read_labelled_images(file)
        regions = [region for image in images for region in image.regions]
        self._learn_names((region.category, region.is_part) for region in regions)
        labelled = frozenset(region.category for region in regions)
        # A file with nearly all of our categories, such as a part of Fashionpedia, labels the rest too.
        labelled |= set(CATEGORIES) if len(labelled & set(CATEGORIES)) > 40 else set()
        self._split(
            self._sample(image.path, (image.width, image.height), image.regions, labelled, str(file))
            for image in images
        )

    def add_scenes(self, scenes: Iterable[SceneGraph]) -> None:
        """Annotated photos, and those that someone corrected, whose other predictions count as checked."""
        chosen = [scene for scene in scenes if scene.rejected or any(map(_is_stated, scene.regions()))]
        garments = [garment for scene in chosen for garment in scene.garments]
        self._learn_names((garment.category, False) for garment in garments)
        self._learn_names((part.category, True) for garment in garments for part in garment.parts)
        labelled = frozenset(
            region.category for scene in chosen for region in (*scene.regions(), *scene.rejected)
        )
        self._split(
            self._sample(Path(scene.path), (scene.width, scene.height), scene.regions(), labelled, "graph")
            for scene in chosen
        )

    def add_ccp(self, folder: Path) -> None:
        ccp = Ccp(folder)
        for name in ccp.names("train"):
            sample = ccp_sample(partial(_pixels, ccp.photo(name)), ccp.label_map(name), ccp.labels)
            self.samples += [sample, *background_samples(sample)]

    def add_products(self, products: Sequence[Product], limit: int) -> None:
        self._learn_names((product.category, False) for product in products if product.category)
        for place, product in varied_products(products, limit):
            read = partial(_pixels, Path(product.images[0]), 340)
            if place % HELD_OUT_EVERY and (sample := product_sample(read, product.category or "")):
                self.samples.append(sample)

    def _learn_names(self, names: Iterable[tuple[str, bool]]) -> None:
        for name, is_part in dict.fromkeys(names):
            if name not in self.garments + self.parts:
                (self.parts if is_part else self.garments).append(name)

    def _split(self, samples: Iterator[Sample]) -> None:
        for index, sample in enumerate(samples):
            if index % HELD_OUT_EVERY == 0 and len(self.held_out) < MAX_HELD_OUT:
                self.held_out.append(sample)
            else:
                self.samples.append(sample)

    def _sample(
        self,
        path: Path,
        size: tuple[int, int],
        regions: Sequence[Region | LabelledRegion],
        labelled: frozenset[str],
        source: str,
    ) -> Sample:
        scale = min(1, LONGEST_SIDE / max(size))
        masks = [None if region.category in self.parts else region.mask for region in regions[:200]]
        targets = [
            Target((x1 * scale, y1 * scale, x2 * scale, y2 * scale), (region.category,), masked=bool(mask))
            for region, mask in zip(regions, masks, strict=False)
            for x1, y1, x2, y2 in [region.box]
        ]
        load = partial(_layers, path, size, masks)
        slots = [slot_of(region.category) for region in regions if region.category not in PAIRED]
        # Labels do not say who wears what, so a wearer is only known in a photo of one person.
        if len(regions) > 1 and slots.count("bottom") <= 1 and slots.count("full body") <= 1:
            return Sample(load, with_wearer(targets, self.parts), labelled | {WEARER}, "street", source)
        return Sample(load, tuple(targets), labelled, "street", source)


def _is_stated(region: Region) -> bool:
    return region.source != "predicted" or bool(region.edits)


def _pixels(path: Path, longest_side: int = LONGEST_SIDE) -> Pixels:
    picture = load_photo(path).picture
    picture.thumbnail((longest_side, longest_side))
    return np.asarray(picture)


def _layers(path: Path, size: tuple[int, int], masks: Sequence[str | None]) -> LabelledPixels:
    pixels = _pixels(path)
    instances = np.zeros(size[::-1], np.uint8)
    for number, mask in enumerate(masks, 1):
        if mask:
            instances[decode_mask(mask, *size)] = number
    scaled = Image.fromarray(instances).resize((pixels.shape[1], pixels.shape[0]), Image.Resampling.NEAREST)
    return LabelledPixels(pixels, np.asarray(scaled))
