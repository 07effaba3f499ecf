"""What the detector trains on, read from COCO files, scene graphs, CCP and product shots."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import cv2
import numpy as np

from fgkg.datasets.ccp import CCP_NAMES, SHOES, Ccp
from fgkg.domain.arguments import AnyPath
from fgkg.domain.catalogue import Product
from fgkg.domain.errors import InputError
from fgkg.domain.geometry import decode_mask, encode_mask
from fgkg.domain.ontology import CATEGORIES, GARMENTS, PAIRED, PARTS, UPPER_BODY, UPPER_BODY_PARTS, slot_of
from fgkg.domain.scene import Box, Part, Region, SceneGraph
from fgkg.readers.annotations.records import LabelledRegion
from fgkg.readers.annotations.sources import holds_labels, read_labelled_images
from fgkg.readers.catalogues.files import read_catalogue
from fgkg.readers.photos import load_photo
from fgkg.vision.detector.groups import read_groups
from fgkg.vision.masks import components, mask_box
from fgkg.vision.product_shots import HELD_OUT_EVERY, product_outline, varied_products
from fgkg.vision.runtime.runner import Pixels

LONGEST_SIDE = 1280
MAX_HELD_OUT = 500
UNLABELLED = 255
WEARER = "wearer"
CCP_UNCLEAR = {
    "suit": ("jacket", "coat", "vest", "pants", "skirt", "shorts", "jumpsuit", "dress"),
    "bodysuit": ("top", "jumpsuit"), "bra": ("top",), "intimate": ("top", "shorts"),
    "swimwear": ("top", "shorts", "jumpsuit"), "accessories": ("bag", "hat", "scarf", "belt", "tie"),
    "stockings": ("pants",), "tights": ("pants",),
}  # fmt: skip
CCP_UNLABELLED = {"headband", "watch", "leg warmer", "tights", "sock", "umbrella", "glove"}
LabelledPhoto = tuple[Path, tuple[int, int], Sequence[Region | LabelledRegion]]
SHOPS_ALSO_MEAN = {"sweater": ("top",), "jacket": ("coat",), "vest": ("top",)}


@dataclass(frozen=True)
class Target:
    box: Box
    names: tuple[str, ...]
    """Its category, then others that it would be no mistake to call it."""
    mask: str | None = None
    ignored: bool = False
    """The box may hold objects of these categories, so finding one there is neither right nor wrong."""
    coarse: bool = False
    """It is of one of these categories, and the label does not say which."""


@dataclass(frozen=True)
class Sample:
    path: Path
    size_wh: tuple[int, int]
    """The size of the photo that the targets' boxes and masks refer to."""
    targets: Sequence[Target]
    labelled: frozenset[str]
    """The categories whose every instance in the photo has a target. Each set labels only some."""
    kind: Literal["street", "product", "background"]
    source: str
    """Only photos of one source, which label the same categories, are pasted together."""
    parsing: Pixels | None = None
    """CCP's label of each pixel."""
    columns: tuple[int, int] | None = None
    """The strip of the photo that a background is."""

    def load(self) -> tuple[Pixels, Pixels, float]:
        """The pixels, each one's target (index plus one, or 0), and their scale against `size_wh`."""
        picture = load_photo(self.path).picture
        picture.thumbnail((min(LONGEST_SIDE, max(self.size_wh)),) * 2)
        instances = np.zeros(self.size_wh[::-1], np.uint8)
        for number, target in enumerate(self.targets, 1):
            if target.mask:
                instances[decode_mask(target.mask, *self.size_wh)] = number
        instances = cv2.resize(instances, picture.size, interpolation=cv2.INTER_NEAREST_EXACT)
        columns = slice(*self.columns or [None])
        return np.asarray(picture)[:, columns], instances[:, columns], picture.width / self.size_wh[0]


@dataclass
class TrainingSet:
    samples: list[Sample] = field(default_factory=list)
    held_out: list[Sample] = field(default_factory=list)
    """Never trained on: scores are calibrated on these."""
    garments: list[str] = field(default_factory=lambda: list(GARMENTS))
    parts: list[str] = field(default_factory=lambda: list(PARTS))

    @classmethod
    def read(
        cls,
        sources: Sequence[AnyPath],
        coarse: Sequence[tuple[AnyPath, AnyPath]],
        max_products: int,
        scenes: Iterable[SceneGraph] = (),
    ) -> Self:
        """`coarse` are sets, each with its file of groups."""
        data = cls()
        for source in sources:
            data.add(Path(source), max_products)
        for source, groups in coarse:
            data.add_coarse(Path(source), read_groups(Path(groups)))
        data.add_scenes(scenes)
        if not any(sample.targets for sample in data.samples):
            raise InputError("there are no labelled photos to train on (one in eight is held out)")
        return data

    def add(self, source: Path, max_products: int) -> None:
        """Adds a CCP folder, a COCO or YOLO set, or a catalogue."""
        if holds_labels(source):
            self.add_coco(source)
        elif source.is_dir():
            self.add_ccp(source)
        else:
            self.add_products(read_catalogue(source).products, max_products)

    def add_coco(self, file: Path) -> None:
        photos = self._read_labels(file)
        labelled = frozenset(region.category for _, _, regions in photos for region in regions)
        # A file with nearly all of our categories, such as a part of Fashionpedia, labels the rest too.
        labelled |= set(CATEGORIES) if len(labelled & set(CATEGORIES)) > 40 else set()
        self._add_photos(photos, labelled, str(file), self._target)

    def add_coarse(self, file: Path, groups: Mapping[str, Sequence[str]]) -> None:
        """Adds a COCO or YOLO set whose classes stand for groups of categories. The rest are ignored."""
        members = {name: tuple(names) for names in groups.values() for name in names}
        self._learn_names((name, False) for name in members)

        def target(region: Region | LabelledRegion) -> Target:
            if names := members.get(region.category):
                return Target(region.box, names, region.mask, coarse=True)
            return Target(region.box, (region.category,), ignored=True)

        self._add_photos(self._read_labels(file), frozenset(members), str(file), target)

    def add_scenes(self, scenes: Iterable[SceneGraph]) -> None:
        """Annotated photos, and those that someone corrected, whose other predictions count as checked."""
        chosen = [scene for scene in scenes if scene.rejected or any(map(_is_stated, scene.regions()))]
        self._learn_names(
            (one.category, isinstance(one, Part)) for scene in chosen for one in scene.regions()
        )
        labelled = frozenset(one.category for scene in chosen for one in (*scene.regions(), *scene.rejected))
        photos = [(Path(scene.path), (scene.width, scene.height), scene.regions()) for scene in chosen]
        self._add_photos(photos, labelled, "graph", self._target)

    def add_ccp(self, folder: Path) -> None:
        ccp, labelled = Ccp(folder), frozenset({*GARMENTS, WEARER} - CCP_UNLABELLED)
        for name in ccp.names("train"):
            parsing = ccp.label_map(name)
            targets = self._with_wearer(list(_ccp_targets(parsing, ccp.labels)))
            height, width = parsing.shape
            sample = Sample(ccp.photo(name), (width, height), targets, labelled, "street", "ccp", parsing)
            self.samples += [sample, *_backgrounds(sample)]

    def add_products(self, products: Sequence[Product], limit: int) -> None:
        self._learn_names((product.category, False) for product in products if product.category)
        for place, product in varied_products(products, limit):
            path, category = Path(product.images[0]), product.category or ""
            picture = load_photo(path).picture
            picture.thumbnail((340, 340))
            if place % HELD_OUT_EVERY and (outline := product_outline(np.asarray(picture), category)):
                (mask, exact), names = outline, (category, *SHOPS_ALSO_MEAN.get(category, ()))
                target = Target(mask_box(mask), names, encode_mask(mask) if exact else None)
                absent_parts = () if category in UPPER_BODY else UPPER_BODY_PARTS
                labelled = frozenset({*GARMENTS, WEARER, *absent_parts})
                self.samples.append(Sample(path, picture.size, [target], labelled, "product", "product"))

    def _read_labels(self, file: Path) -> list[LabelledPhoto]:
        images = read_labelled_images(file, use="train")
        self._learn_names((one.category, one.is_part) for image in images for one in image.regions)
        return [(image.path, (image.width, image.height), image.regions) for image in images]

    def _learn_names(self, names: Iterable[tuple[str, bool]]) -> None:
        for name, is_part in dict.fromkeys(names):
            if name not in self.garments + self.parts:
                (self.parts if is_part else self.garments).append(name)

    def _target(self, region: Region | LabelledRegion) -> Target:
        return Target(region.box, (region.category,), None if region.category in self.parts else region.mask)

    def _add_photos(
        self,
        photos: Sequence[LabelledPhoto],
        labelled: frozenset[str],
        source: str,
        target: Callable[[Region | LabelledRegion], Target],
    ) -> None:
        for index, (path, size, regions) in enumerate(photos):
            targets = list(map(target, regions[:200]))
            slots = [slot_of(region.category) for region in regions if region.category not in PAIRED]
            # Labels do not say who wears what, so a wearer is only known in a photo of one person.
            if len(regions) > 1 and slots.count("bottom") <= 1 and slots.count("full body") <= 1:
                sample = Sample(path, size, self._with_wearer(targets), labelled | {WEARER}, "street", source)
            else:
                sample = Sample(path, size, targets, labelled, "street", source)
            hold_out = index % HELD_OUT_EVERY == 0 and len(self.held_out) < MAX_HELD_OUT
            (self.held_out if hold_out else self.samples).append(sample)

    def _with_wearer(self, targets: list[Target]) -> list[Target]:
        """The targets, and a last one around all their garments."""
        boxes = np.array([target.box for target in targets if target.names[0] not in self.parts])
        if not len(boxes):
            return targets
        (x1, y1), (x2, y2) = boxes[:, :2].min(0), boxes[:, 2:].max(0)
        return [*targets, Target((x1, y1, x2, y2), (WEARER,))]


def _is_stated(region: Region) -> bool:
    return region.source != "predicted" or bool(region.edits)


def _ccp_targets(label_map: Pixels, labels: Sequence[str]) -> Iterator[Target]:
    for index in np.unique(label_map).tolist():
        label, mask = labels[index], label_map == index
        if label in CCP_UNCLEAR:
            yield Target(mask_box(mask), CCP_UNCLEAR[label], ignored=True)
        elif label in CCP_NAMES:
            pair = label in (*SHOES, "gloves")
            halves = components(mask, gap=2 if pair else 40)[:2]
            # Two shoes that touch cannot be told from one.
            unclear = pair and len(halves) < 2
            yield from (Target(mask_box(one), CCP_NAMES[label], encode_mask(one), unclear) for one in halves)


def _backgrounds(street: Sample) -> Iterator[Sample]:
    """The strips left and right of the wearer."""
    empty = Sample(street.path, street.size_wh, [], frozenset({*CATEGORIES, WEARER}), "background", "ccp")
    for x1, _, x2, _ in (target.box for target in street.targets if target.names == (WEARER,)):
        width, margin = street.size_wh[0], 0.1 * (x2 - x1)
        for start, end in ((0, int(x1 - margin)), (int(x2 + margin), width)):
            if end - start > 0.15 * width:
                yield replace(empty, columns=(start, end))
