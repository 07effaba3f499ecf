"""What the detector trains on, and how CCP's label maps and shops' product shots become that."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from fgkg.datasets.ccp import CCP_NAMES, SHOES
from fgkg.domain.ontology import CATEGORIES, GARMENTS, PARTS, UPPER_BODY, UPPER_BODY_PARTS
from fgkg.domain.scene import Box
from fgkg.vision.masks import components, mask_box
from fgkg.vision.product_shots import product_outline
from fgkg.vision.runtime.runner import Pixels

UNLABELLED = 255
WEARER = "wearer"
CCP_UNCLEAR = {
    "suit": ("jacket", "coat", "vest", "pants", "skirt", "shorts", "jumpsuit", "dress"),
    "bodysuit": ("top", "jumpsuit"), "bra": ("top",), "intimate": ("top", "shorts"),
    "swimwear": ("top", "shorts", "jumpsuit"), "accessories": ("bag", "hat", "scarf", "belt", "tie"),
    "stockings": ("pants",), "tights": ("pants",),
}  # fmt: skip
CCP_UNLABELLED = {"headband", "watch", "leg warmer", "tights", "sock", "umbrella", "glove"}
SHOPS_ALSO_MEAN = {"sweater": ("top",), "jacket": ("coat",), "vest": ("top",)}


class LabelledPixels(NamedTuple):
    pixels: Pixels
    instances: Pixels | None = None
    """Each masked target's index plus one, else 0."""
    parsing: Pixels | None = None
    """CCP's label of each pixel."""


@dataclass(frozen=True)
class Target:
    box: Box
    names: tuple[str, ...]
    """Its category, then others that it would be no mistake to call it."""
    masked: bool = False
    ignored: bool = False
    """The box may hold objects of these categories, so finding one there is neither right nor wrong."""


@dataclass(frozen=True)
class Sample:
    load: Callable[[], LabelledPixels]
    targets: tuple[Target, ...]
    labelled: frozenset[str]
    """The categories whose every instance in the photo has a target. Each set labels only some."""
    kind: Literal["street", "product", "background"]
    source: str
    """Only photos of one source, which label the same categories, are pasted together."""


def with_wearer(targets: Sequence[Target], parts: Collection[str] = PARTS) -> tuple[Target, ...]:
    """The targets, and a last one around all their garments. For photos in which one person is labelled."""
    boxes = np.array([target.box for target in targets if target.names[0] not in parts])
    if not len(boxes):
        return tuple(targets)
    (x1, y1), (x2, y2) = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    return (*targets, Target((x1, y1, x2, y2), (WEARER,)))


def ccp_sample(read: Callable[[], Pixels], label_map: Pixels, labels: Sequence[str]) -> Sample:
    instances = np.zeros_like(label_map)
    targets: list[Target] = []
    for index in np.unique(label_map):
        label, mask = labels[index], label_map == index
        if label in CCP_UNCLEAR:
            targets.append(Target(mask_box(mask), CCP_UNCLEAR[label], ignored=True))
        elif label in CCP_NAMES:
            pair = label in (*SHOES, "gloves")
            pieces = components(mask, gap=2 if pair else 40)[:2]
            # Two shoes that touch cannot be told from one.
            unclear = pair and len(pieces) < 2
            for piece in pieces:
                targets.append(Target(mask_box(piece), CCP_NAMES[label], masked=True, ignored=unclear))
                instances[piece] = len(targets)
    layers = partial(_layers, read, instances, label_map)
    return Sample(
        layers, with_wearer(targets), frozenset({*GARMENTS, WEARER} - CCP_UNLABELLED), "street", "ccp"
    )


def _layers(read: Callable[[], Pixels], instances: Pixels, parsing: Pixels | None = None) -> LabelledPixels:
    return LabelledPixels(read(), instances, parsing)


def product_sample(read: Callable[[], Pixels], category: str) -> Sample | None:
    outline = product_outline(read(), category)
    if outline is None:
        return None
    mask, masked = outline
    has_upper_parts = category in UPPER_BODY
    labelled = frozenset({*GARMENTS, WEARER}) | (frozenset() if has_upper_parts else UPPER_BODY_PARTS)
    target = Target(mask_box(mask), (category, *SHOPS_ALSO_MEAN.get(category, ())), masked)
    return Sample(partial(_layers, read, mask.astype(np.uint8)), (target,), labelled, "product", "product")


def background_samples(street: Sample) -> Iterator[Sample]:
    """The strips left and right of the wearer."""
    for x1, _, x2, _ in (target.box for target in street.targets if target.names == (WEARER,)):
        width = street.load().pixels.shape[1]
        margin = 0.1 * (x2 - x1)
        for start, end in ((0, int(x1 - margin)), (int(x2 + margin), width)):
            if end - start > 0.15 * width:
                layers = partial(_strip, street, slice(start, end))
                yield Sample(layers, (), frozenset({*CATEGORIES, WEARER}), "background", "background")


def _strip(street: Sample, columns: slice) -> LabelledPixels:
    return LabelledPixels(street.load().pixels[:, columns])
