"""Fashionpedia and COCO JSON to annotated scene graphs."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

import numpy as np
from pycocotools import mask as coco_mask
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.geometry import box_areas, box_coverage
from fgkg.domain.ontology import ATTRIBUTES, CATEGORIES, PAIRED, PARTS, first_term, slot_of
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Attribute, Box, Color, Garment, Landmark, Part, Relation, SceneGraph
from fgkg.readers.text import first_complaint, read_json

BELONGS_ABOVE = 0.9
"""A part belongs to a garment that covers more than this share of its box."""
_PART_SUPERCATEGORIES = {"garment parts", "closures", "decorations", "part", "parts"}
_TERMS_BY_NAME = ATTRIBUTES | {term.fashionpedia_name: term for term in ATTRIBUTES.values()}
Id = int | str


class _Entry(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Term(_Entry):
    id: Id
    name: str = Field(pattern=r"\w")
    supercategory: str | None = None


class _Image(_Entry):
    id: Id
    file_name: str
    width: int
    height: int


class _Relation(_Entry):
    predicate: Literal["above", "over"]
    object_id: Id


class _Annotation(_Entry):
    id: Id | None = None
    image_id: Id
    category_id: Id
    bbox: list[float] | None = None
    segmentation: Any = None
    attribute_ids: list[Id] = []
    # Not in COCO: `fgkg export` adds these, so that its files read back whole.
    owner_id: Id | None = None
    outfit: int | None = None
    colors: list[Color] = []
    landmarks: list[Landmark] = []
    relations: list[_Relation] = []


class _File(_Entry):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Term]
    attributes: list[_Term] | None = None


@dataclass(frozen=True)
class LabelledRegion:
    category: str
    is_part: bool
    box: Box
    mask: str | None
    attributes: list[Attribute]
    annotation: _Annotation = field(repr=False)


@dataclass
class LabelledImage:
    path: Path
    width: int
    height: int
    regions: list[LabelledRegion] = field(default_factory=list)


def read_labelled_images(annotations: AnyPath, images: AnyPath | None = None) -> list[LabelledImage]:
    """Each image with its regions, both in the file's order. No photo is opened.

    Photos are looked for in `images`; by default beside the file, in `images/`, or in a folder named like it.
    """
    path = Path(annotations).expanduser().resolve()
    try:
        file = _File.model_validate(read_json(path))
    except ValidationError as error:
        raise InputError(f"{path}: not COCO JSON: {first_complaint(error)}") from error
    beside = [path.parent, path.parent / "images", path.with_suffix("")]
    folders = [Path(images).expanduser().resolve()] if images else beside
    found = {
        image.id: LabelledImage(_locate(image.file_name, folders), image.width, image.height)
        for image in file.images
    }
    if len(found) < len(file.images):
        raise InputError(f"{path}: two of its images have the same id")
    categories = {term.id: _category(term) for term in file.categories}
    attributes = _attributes(file.attributes)
    for index, annotation in enumerate(file.annotations):
        try:
            image = _look_up(found, annotation.image_id, "image")
            category, is_part = _look_up(categories, annotation.category_id, "category")
            named = [_look_up(attributes, number, "attribute") for number in annotation.attribute_ids]
            box, mask = _shape(annotation, image.width, image.height)
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: annotations[{index}]: {error}") from error
        image.regions.append(LabelledRegion(category, is_part, box, mask, named, annotation))
    return list(found.values())


def annotated_scene(labelled: LabelledImage, photo: Photo) -> SceneGraph:
    if (labelled.width, labelled.height) != (photo.width, photo.height):
        raise InputError(
            f"{photo.path}: annotated at {labelled.width} x {labelled.height} pixels, "
            f"but the upright photo has {photo.width} x {photo.height}"
        )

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
    """COCO does not say who wears what. Fashionpedia labels one person, who may layer two tops."""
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


def _locate(file_name: str, folders: list[Path]) -> Path:
    relative = file_name.replace("\\", "/")
    candidates = [folder / name for name in (relative, PureWindowsPath(file_name).name) for folder in folders]
    return next((candidate for candidate in candidates if candidate.is_file()), candidates[0]).resolve()


def _look_up(table: dict[Id, Any], key: Id, kind: str) -> Any:
    if key not in table:
        raise ValueError(f"no {kind} has the id {key!r}")
    return table[key]


def _category(term: _Term) -> tuple[str, bool]:
    """Its name, and whether it is a part of a garment."""
    name = first_term(term.name)
    if name in CATEGORIES:
        return name, name in PARTS
    return name, (term.supercategory or "").lower() in _PART_SUPERCATEGORIES


def _attributes(terms: list[_Term] | None) -> dict[Id, Attribute]:
    """By name, because Fashionpedia's editions number them differently."""
    if terms is None:
        terms = [_Term(id=term.fashionpedia_id, name=term.name) for term in ATTRIBUTES.values()]
    attributes = {}
    for term in terms:
        name, group = term.name.strip().lower(), term.supercategory or "other"
        if known := _TERMS_BY_NAME.get(name):
            name, group = known.name, known.group
        attributes[term.id] = Attribute(name=name, group=group, source="annotated")
    return attributes


def _shape(annotation: _Annotation, width: int, height: int) -> tuple[Box, str | None]:
    rle = _as_rle(annotation.segmentation, width, height)
    bbox = annotation.bbox or (coco_mask.toBbox(rle).tolist() if rle else None)
    if bbox is None:
        raise ValueError("it has neither a bbox nor a segmentation")
    if len(bbox) != 4 or min(bbox[2:]) < 0:
        raise ValueError(f"bbox should be [x, y, width, height], not {bbox}")
    x, y, box_width, box_height = bbox
    return (x, y, x + box_width, y + box_height), rle["counts"].decode("ascii") if rle else None


def _as_rle(segmentation: Any, width: int, height: int) -> Any:
    """Checked here, because pycocotools trusts its input."""
    if not segmentation:
        return None
    if isinstance(segmentation, list):
        polygons = [np.asarray(points, np.float64).ravel() for points in segmentation]
        if any(len(points) % 2 or not (abs(points) < 10 * max(width, height)).all() for points in polygons):
            raise ValueError("a polygon should be [x1, y1, x2, y2, ...] in pixels of its image")
        areas = [points.tolist() for points in polygons if len(points) >= 6]
        return coco_mask.merge(coco_mask.frPyObjects(areas, height, width)) if areas else None
    if not isinstance(segmentation, dict) or segmentation.get("size") != [height, width]:
        raise ValueError(f"segmentation should be polygons, or an RLE of size [{height}, {width}]")
    counts = segmentation.get("counts")
    runs = _decode_counts(counts) if isinstance(counts, str) else counts
    if not isinstance(runs, list) or sum(runs) != width * height or min(runs) < 0:
        raise ValueError(f"the RLE's counts should add up to {width} x {height} pixels")
    return coco_mask.frPyObjects({"counts": runs, "size": [height, width]}, height, width)


def _decode_counts(counts: str) -> list[int]:
    """COCO's packing: five bits a character, and from the fourth run on, the change from two runs back."""
    runs: list[int] = []
    value = shift = 0
    for code in counts.encode("ascii"):
        bits = code - 48
        value |= (bits & 0x1F) << shift
        shift += 5
        if shift > 60:
            raise ValueError("the RLE's counts are damaged")
        if not bits & 0x20:
            value -= (bits & 0x10) << (shift - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
