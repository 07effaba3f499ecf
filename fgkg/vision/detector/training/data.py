"""Turns CCP's label maps and shops' product shots into detector samples."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fgkg.datasets.ccp import CCP_NAMES, SHOES
from fgkg.domain.ontology import CATEGORIES, GARMENTS, PARTS, UPPER_BODY, UPPER_BODY_PARTS, slot_of
from fgkg.vision.detector.training.samples import Bytes, Layers, Sample, Target

WEARER = "wearer"
CCP_UNCLEAR = {
    "suit": ("jacket", "coat", "vest", "pants", "skirt", "shorts", "jumpsuit", "dress"),
    "bodysuit": ("top", "jumpsuit"), "bra": ("top",), "intimate": ("top", "shorts"),
    "swimwear": ("top", "shorts", "jumpsuit"), "accessories": ("bag", "hat", "scarf", "belt", "tie"),
    "stockings": ("pants",), "tights": ("pants",),
}  # fmt: skip
CCP_LABELLED = frozenset(GARMENTS) - {
    "headband",
    "watch",
    "leg warmer",
    "tights",
    "sock",
    "umbrella",
    "glove",
}
SHOPS_ALSO_MEAN = {"sweater": ("top",), "jacket": ("coat",), "vest": ("top",)}


def mask_box(mask: NDArray[np.bool_]) -> tuple[float, float, float, float]:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return x, y, x + width, y + height


def with_wearer(targets: Sequence[Target], parts: Collection[str] = PARTS) -> tuple[Target, ...]:
    """Adds the box around one person's garments, which are all that these sets label in a photo."""
    boxes = np.array([target.box for target in targets if target.names[0] not in parts])
    if not len(boxes):
        return tuple(targets)
    (x1, y1), (x2, y2) = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    return (*targets, Target((x1, y1, x2, y2), (WEARER,)))


def ccp_sample(read: Callable[[], Bytes], label_map: Bytes, labels: Sequence[str]) -> Sample:
    instances = np.zeros_like(label_map)
    targets: list[Target] = []
    for index in np.unique(label_map):
        label, mask = labels[index], label_map == index
        if label in CCP_UNCLEAR:
            targets.append(Target(mask_box(mask), CCP_UNCLEAR[label], ignored=True))
        elif label in CCP_NAMES:
            pair = label in (*SHOES, "gloves")
            pieces = _pieces(mask, gap=2 if pair else 40)[:2]
            # Two shoes that touch cannot be told from one.
            unclear = pair and len(pieces) < 2
            for piece in pieces:
                targets.append(Target(mask_box(piece), CCP_NAMES[label], masked=True, ignored=unclear))
                instances[piece] = len(targets)
    layers = partial(_layers, read, instances, label_map)
    return Sample(layers, with_wearer(targets), CCP_LABELLED | {WEARER}, "street", "ccp")


def _pieces(mask: NDArray[np.bool_], gap: int) -> list[NDArray[np.bool_]]:
    """The sizeable groups of pixels that lie within `gap` of each other, largest first."""
    count, groups = cv2.connectedComponents(cv2.dilate(mask.view(np.uint8), np.ones((gap, gap), np.uint8)))
    pieces = sorted((mask & (groups == group) for group in range(1, count)), key=np.sum, reverse=True)
    pieces = [piece for piece in pieces if piece.sum() > max(30, 0.08 * mask.sum())]
    return pieces if gap < 10 or not pieces else [np.any(pieces, axis=0)]


def _layers(read: Callable[[], Bytes], instances: Bytes, parsing: Bytes | None = None) -> Layers:
    return Layers(read(), instances, parsing)


class Outline(NamedTuple):
    mask: NDArray[np.bool_]
    exact: bool


def product_outline(photo: Bytes, category: str) -> Outline | None:
    """A lone item on a plain backdrop, outlined by its difference from it. None for any other photo."""
    pixels = cv2.GaussianBlur(photo, (3, 3), 0).astype(np.float32)
    edge = max(2, pixels.shape[1] // 60)
    left, right = (
        cv2.blur(side.mean(1, keepdims=True), (1, 15)) for side in (pixels[:, :edge], pixels[:, -edge:])
    )
    across = np.linspace(0, 1, pixels.shape[1], dtype=np.float32)[None, :, None]
    difference = np.abs(pixels - (left + (right - left) * across)).max(2)
    frame = np.concatenate([difference[:edge].ravel(), difference[-edge:].ravel()])
    if min(left.min(), right.min()) < 175 or np.percentile(frame, 90) > 14:
        return None
    outline = cv2.Canny(pixels.astype(np.uint8), 14, 36) > 0
    pieces = _pieces(
        ndimage.binary_fill_holes(ndimage.binary_closing(outline | (difference > 25), iterations=2)), 12
    )
    if not pieces:
        return None
    contrast = float(np.median(difference[pieces[0]]))
    # A pale item cannot be told from its shadow well enough for a mask, but its box is still right.
    masked = contrast > 45
    mask = pieces[0]
    if masked:
        mask = mask & (difference > 0.35 * contrast)
        if slot_of(category) not in ("bag", "shoes", "accessory"):
            mask = ndimage.binary_fill_holes(ndimage.binary_closing(mask, iterations=2))
    return Outline(mask, masked) if mask.sum() >= 60 else None


def product_sample(read: Callable[[], Bytes], category: str) -> Sample | None:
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


def _strip(street: Sample, columns: slice) -> Layers:
    return Layers(street.load().pixels[:, columns])
