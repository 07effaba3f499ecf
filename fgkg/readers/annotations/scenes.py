"""A labelled photo as a scene graph: which garment each part is on, and what is worn together."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from fgkg.domain.errors import InputError
from fgkg.domain.geometry import box_areas, box_coverage
from fgkg.domain.ontology import PAIRED, slot_of
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Garment, Part, Relation, SceneGraph
from fgkg.readers.annotations.records import LabelledImage, LabelledRegion

BELONGS_ABOVE = 0.9
"""A part belongs to a garment that covers more than this share of its box."""


def annotated_scene(labelled: LabelledImage, photo: Photo) -> SceneGraph:
    if labelled.problem:
        raise InputError(f"{photo.path}: {labelled.problem}")
    if (labelled.width, labelled.height) != (photo.width, photo.height):
        raise InputError(f"{photo.path}: its size has changed since its labels were read")

    def shared_fields(index: int) -> dict[str, Any]:
        region = labelled.regions[index]
        fields = {name: getattr(region, name) for name in ("category", "box", "mask", "attributes")}
        return fields | {"id": f"{photo.id[:16]}-a{index}", "source": "annotated"}

    garments = {
        index: Garment(
            **shared_fields(index),
            colors=[color.model_copy(update={"source": "annotated"}) for color in region.annotation.colors],
            landmarks=region.annotation.landmarks,
            category_probabilities={region.category: 1.0},
        )
        for index, region in enumerate(labelled.regions)
        if not region.is_part
    }
    for part, (owner, score) in part_owners(labelled).items():
        garments[owner].parts.append(Part(**shared_fields(part), owner_score=score))

    labels = [(labelled.regions[index].annotation, garment.id) for index, garment in garments.items()]
    ids = {label.id: garment_id for label, garment_id in labels}
    outfits = defaultdict(list)
    for label, garment_id in labels:
        if label.outfit is not None:
            outfits[label.outfit].append(garment_id)
    unstated = not any("outfit" in label.model_fields_set for label, _ in labels)
    if unstated and _fits_one_person([garment.category for garment in garments.values()]):
        outfits[0] = [garment.id for garment in garments.values()]
    return SceneGraph(
        id=photo.id,
        path=photo.path,
        width=photo.width,
        height=photo.height,
        garments=list(garments.values()),
        outfits=list(outfits.values()),
        relations=[
            Relation(subject=garment_id, predicate=relation.predicate, object=ids[relation.object_id])
            for label, garment_id in labels
            for relation in label.relations
            if relation.object_id in ids
        ],
    )


def _fits_one_person(categories: list[str]) -> bool:
    """Labels seldom say who wears what. Fashionpedia labels one person, who may layer two tops."""
    counts = Counter(categories)
    limits = {category: 2 if category in PAIRED or slot_of(category) == "top" else 1 for category in counts}
    worn_once = [category for category in counts if slot_of(category) not in ("accessory", "bag")]
    return len(counts) > 1 and all(counts[category] <= limits[category] for category in worn_once)


def part_owners(labelled: LabelledImage) -> dict[int, tuple[int, float]]:
    """For each part, its garment and how sure that is; all by index in its regions.

    Of the garments that cover over 0.9 of the part's box, the one whose mask holds most of it wins, then
    clothing before accessories, then the smallest. A part that none covers so far goes to the garment that
    covers most, with that share as its score. One that touches no garment has no owner.
    """
    regions, size_hw = labelled.regions, [labelled.height, labelled.width]
    garments = [index for index, region in enumerate(regions) if not region.is_part]
    by_id = {regions[index].annotation.id: index for index in garments}
    boxes = [regions[index].box for index in garments]
    owners = {}
    for index, part in enumerate(regions):
        if not part.is_part or not garments:
            continue
        coverage = box_coverage(part.box, boxes)[0]
        if part.annotation.owner_id is not None and part.annotation.owner_id in by_id:
            owners[index] = by_id[part.annotation.owner_id], 1.0
        elif candidates := [garments[at] for at in np.flatnonzero(coverage > BELONGS_ABOVE)]:
            owners[index] = max(candidates, key=lambda at: _ownership(regions[at], part, size_hw)), 1.0
        elif coverage.max() > 0:
            owners[index] = garments[coverage.argmax()], float(coverage.max())
    return owners


def has_loose_parts(labelled: LabelledImage) -> bool:
    """Whether any part has no owner: it states none, and touches no garment."""
    garments = [region.box for region in labelled.regions if not region.is_part]
    parts = [one.box for one in labelled.regions if one.is_part and one.annotation.owner_id is None]
    return bool(parts) and not box_coverage(parts, garments).any(1).all()


def _ownership(
    garment: LabelledRegion, part: LabelledRegion, size_hw: list[int]
) -> tuple[float, bool, float]:
    held = 0.0
    if garment.mask and part.mask:
        # The "crowd" flag divides by the part's area alone.
        inner, outer = ([{"counts": region.mask, "size": size_hw}] for region in (part, garment))
        held = round(float(coco_mask.iou(inner, outer, [True])[0, 0]), 1)
    is_clothing = slot_of(garment.category) not in ("accessory", "bag", "shoes")
    return held, is_clothing != (part.category == "buckle"), -float(box_areas(garment.box)[0])
