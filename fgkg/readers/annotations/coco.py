"""COCO JSON, as Fashionpedia, CVAT, Label Studio, Roboflow and `fgkg export` write it."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from fgkg.domain.errors import InputError
from fgkg.domain.ontology import ATTRIBUTES
from fgkg.domain.scene import Attribute, Box, Color
from fgkg.readers.annotations import shapes
from fgkg.readers.annotations.finder import PhotosByName
from fgkg.readers.annotations.names import (
    LabelClass,
    attribute,
    label_classes,
    own_class,
    stated_terms,
)
from fgkg.readers.annotations.notes import Notes
from fgkg.readers.annotations.records import (
    Annotation,
    Entry,
    Id,
    LabelledImage,
    LabelledRegion,
)
from fgkg.readers.photos import MAX_PIXELS, find_photos, locate_photo, photo_frame
from fgkg.readers.text import first_complaint

OVERSHOOT = 1.02
"""A shape that reaches past this share of its photo's side is not just drawn carelessly."""
_LISTS = ("images", "annotations", "categories")
_PART_SUPERCATEGORIES = {"garment parts", "closures", "decorations", "part", "parts"}


class _Term(Entry):
    id: Id
    name: str = Field(pattern=r"\S")
    supercategory: str = ""


class _Image(Entry):
    id: Id
    file_name: str = Field(pattern=r"^[^\x00]+$")
    width: int = Field(0, ge=0)
    height: int = Field(0, ge=0)
    """0 where the tool did not know."""


class _Annotation(Annotation):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float] | tuple[()] = ()
    segmentation: list[Any] | dict[str, Any] = Field([])
    iscrowd: bool = False
    attribute_ids: list[Id] = Field([])
    attributes: dict[str, Any] = Field({})

    @property
    def is_crowd(self) -> bool:
        """CVAT sets `iscrowd` on every painted mask, only to say that it is an RLE."""
        return self.iscrowd and not (isinstance(self.segmentation, dict) and "occluded" in self.attributes)

    def fits(self, width: int, height: int) -> bool:
        if isinstance(self.segmentation, dict):
            return self.segmentation.get("size") == [height, width]
        ends = [shapes.corners(self.bbox)[2:]] if self.bbox else []
        with suppress(ValueError):
            ends += [tuple(polygon.max(0)) for polygon in shapes.polygons_in(self.segmentation)]
        return all(x <= width * OVERSHOOT and y <= height * OVERSHOOT for x, y in ends)


Labels = list[tuple[str, _Annotation]]
"""One photo's annotations, each with its place in the file."""


def is_coco(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(key), list) for key in _LISTS)


def read_coco(
    file: Path, content: dict[str, Any], places: Sequence[Path], notes: Notes
) -> list[LabelledImage]:
    """`content` is the file's JSON. `places` are the photos and folders that the user named, if any."""
    return _Reader(content, notes).read(file, places)


def _photo_folders(file: Path, places: Sequence[Path]) -> list[Path]:
    """Where exports keep the photos, relative to the folders that the user named or else to the file."""
    subset = re.sub(r"^(instances|person_keypoints)_(attributes_)?", "", file.stem)
    roots = [place for place in places if place.is_dir()]
    if not places:
        roots = [file.parent, *[file.parent.parent] * file.parent.name.lower().startswith("annotation")]
    below = (f"images/{subset}", ".", "images", file.stem, subset, re.sub(r"\d+$", "", subset), "data")
    folders = dict.fromkeys(locate_photo(root, name) for root in roots for name in below)
    return [folder for folder in folders if folder.is_dir()]


class _Reader:
    def __init__(self, content: dict[str, Any], notes: Notes) -> None:
        self.content, self.notes = content, notes
        info = content["info"] if isinstance(content.get("info"), dict) else {}
        self.from_label_studio = info.get("contributor") == "Label Studio"

        terms = [term for _, term in self._entries("categories", _Term)]
        parts = {term.name for term in terms if term.supercategory.lower() in _PART_SUPERCATEGORIES}
        if info.get("description") == "Exported by fgkg":  # so that the user's own categories come back
            by_name = {term.name: own_class(term.name, term.name in parts) for term in terms}
        else:
            by_name = label_classes([term.name for term in terms], parts)
        self.classes = {term.id: by_name[term.name] for term in terms}

        # By the file's own list if it has one, because Fashionpedia's editions number them differently.
        self.attributes = {str(term.number): attribute(name) for name, term in ATTRIBUTES.items()}
        if isinstance(content.get("attributes"), list):
            listed = self._entries("attributes", _Term)
            self.attributes = {term.id: attribute(term.name, term.supercategory) for _, term in listed}

    def _entries[E: Entry](self, key: str, model: type[E]) -> list[tuple[str, E]]:
        """The usable entries of one of the file's lists. An optional field that is odd is passed over."""
        entries = []
        for index, value in enumerate(self.content[key]):
            place, fields = f"{key}[{index}]", value if isinstance(value, dict) else {}
            # A null is the same as no value, except that a null outfit says that nobody wears the garment.
            fields = {name: one for name, one in fields.items() if one is not None or name == "outfit"}
            try:
                entries.append((place, model.model_validate(fields)))
            except ValidationError as error:
                odd, example = (
                    {detail["loc"][0] for detail in error.errors()},
                    f"{place}.{first_complaint(error)}",
                )
                if any(model.model_fields[str(name)].is_required() for name in odd):
                    self.notes.drop("their entry lacks a field that it needs", example)
                else:
                    self.notes.add(f"{key} read without a field that is not valid", example)
                    entries.append(
                        (place, model.model_validate({name: fields[name] for name in fields.keys() - odd}))
                    )
        return entries

    def read(self, file: Path, places: Sequence[Path]) -> list[LabelledImage]:
        entries = list({(one.id, one.file_name): one for _, one in self._entries("images", _Image)}.values())
        uses = Counter(entry.id for entry in entries)
        labels: dict[str, Labels] = defaultdict(list)
        for place, label in self._entries("annotations", _Annotation):
            if label.image_id not in uses:
                self.notes.drop("no image has their image_id", place)
            elif label.category_id not in self.classes:
                self.notes.drop("no category has their category_id", place)
            elif label.is_crowd:
                self.notes.drop("they are crowd regions (set iscrowd to 0 on any that is one garment)", place)
            else:
                labels[label.image_id].append((place, label))

        images, sideways = [], []
        for entry, path in zip(entries, _locate(entries, file, places), strict=True):
            image = LabelledImage(path, entry.width, entry.height)
            images.append(image)
            orientation = _measure(image)
            if uses[entry.id] > 1:
                image.problem = f"another image in {file.name} has its id, {entry.id}"
            elif orientation and labels[entry.id]:
                sideways.append((image, labels[entry.id], orientation))
            elif not image.problem:
                self._add_regions(image, labels[entry.id])
        self._add_sideways(sideways)
        return images

    def _add_sideways(self, photos: list[tuple[LabelledImage, Labels, int]]) -> None:
        """Adds the labels of photos whose size is given as stored, before their EXIF turn.

        Some tools then draw on the upright photo and some on the stored one. Where a photo's labels fit
        both, the file's other photos decide.
        """
        drawn_upright = [_drawn_upright(image, labels) for image, labels, _ in photos]
        others = set(drawn_upright) - {None}
        for (image, labels, orientation), upright in zip(photos, drawn_upright, strict=True):
            answers = others if upright is None else {upright}
            if self.from_label_studio:
                self._add_regions(image, [(place, _unstretched(label, image)) for place, label in labels])
            elif len(answers) == 1:
                self._add_regions(image, labels, 0 if True in answers else orientation)
            else:
                image.problem = (
                    "its size is given before its EXIF turn, and its labels could be for either; if they "
                    f"were drawn on the upright photo, give its size as {image.width} x {image.height}"
                )

    def _add_regions(self, image: LabelledImage, labels: Labels, orientation: int = 0) -> None:
        """`orientation` is the EXIF turn that the labels still need, if any."""
        width, height = (image.height, image.width) if orientation else (image.width, image.height)
        for place, label in labels:
            try:
                box, mask = self._shape(label, place, width, height)
            except ValueError as error:
                self.notes.drop(str(error), place)
                continue
            if orientation:
                box, mask = shapes.upright(box, mask, width, height, orientation)
            kind = self.classes[label.category_id]
            self.notes.classes[kind.written] = kind.category
            attributes, colors = self._terms(label, place, kind)
            stated = {
                name: getattr(label, name) for name in label.model_fields_set & Annotation.model_fields.keys()
            }
            annotation = Annotation(**stated).model_copy(update={"colors": colors})
            image.regions.append(
                LabelledRegion(kind.category, kind.is_part, box, mask, attributes, annotation)
            )

    def _shape(self, label: _Annotation, place: str, width: int, height: int) -> tuple[Box, str | None]:
        mask = None
        try:
            if isinstance(label.segmentation, list):
                mask = shapes.polygon_mask(shapes.polygons_in(label.segmentation), width, height)
            elif label.segmentation:
                mask = shapes.rle_mask(label.segmentation, width, height)
        except ValueError as error:
            self.notes.add("masks left out, as they are not valid", f"{place}: {error}")
        if label.bbox and any(label.bbox[2:]):
            rotation = label.attributes.get("rotation")
            is_angle = isinstance(rotation, int | float) and abs(rotation) <= 360
            box = shapes.corners(label.bbox, label.attributes["rotation"] if is_angle else 0)
        elif mask:
            box = shapes.mask_box(mask, width, height)
        else:
            raise ValueError("they have neither a bbox nor a segmentation")
        inside = shapes.clipped(box, width, height)
        if box[2] > width * OVERSHOOT or box[3] > height * OVERSHOOT:
            self.notes.add("boxes cut at the photo's edge (a bbox is x, y, width, height)", place)
        return inside, mask

    def _terms(self, label: _Annotation, place: str, kind: LabelClass) -> tuple[list[Attribute], list[Color]]:
        terms: list[Attribute | Color] = [
            *kind.attributes,
            *stated_terms(label.attributes, kind.category, self.notes),
        ]
        for number in label.attribute_ids:
            if number in self.attributes:
                terms.append(self.attributes[number])
            else:
                self.notes.add("attribute_ids left out, as no attribute has them", f"{place}: {number}")
        attributes = {term.name: term for term in terms if isinstance(term, Attribute)}
        names = dict.fromkeys(term.name for term in terms if isinstance(term, Color))
        colors = [Color(name=name, share=1 / len(names), source="annotated") for name in names]
        return list(attributes.values()), label.colors or colors


def _locate(entries: list[_Image], file: Path, places: Sequence[Path]) -> list[Path]:
    folders, by_name = _photo_folders(file, places), None
    paths = []
    for entry in entries:
        names = (entry.file_name, re.split(r"[/\\]", entry.file_name)[-1])
        candidates = (locate_photo(folder, name) for name in names for folder in folders)
        if not (path := next(filter(os.path.isfile, candidates), None)):
            by_name = by_name or PhotosByName(find_photos(places))
            path = by_name.find(entry.file_name) or locate_photo(
                (folders or [file.parent])[0], entry.file_name
            )
        paths.append(Path(os.path.realpath(path)))
    return paths


def _measure(image: LabelledImage) -> int:
    """Gives the image its photo's upright size. Returns the orientation if the stated size is unturned."""
    stated = image.width, image.height
    try:
        image.width, image.height, orientation = photo_frame(image.path)
    except InputError as error:
        # Labels of a known size are of use even without their photo, as to `fgkg train relations`.
        if not 0 < image.width * image.height <= MAX_PIXELS:
            image.problem = str(error).removeprefix(f"{image.path}: ")
        return 0
    if not all(stated) or stated == (image.width, image.height):
        return 0
    if orientation >= 5 and stated == (image.height, image.width):
        return orientation
    image.problem = (
        f"annotated at {stated[0]} x {stated[1]} pixels, "
        f"but the upright photo has {image.width} x {image.height}"
    )
    return 0


def _drawn_upright(image: LabelledImage, labels: Labels) -> bool | None:
    """Whether the labels fit only the upright photo, or only the stored one. None if that does not tell."""
    upright = all(label.fits(image.width, image.height) for _, label in labels)
    stored = all(label.fits(image.height, image.width) for _, label in labels)
    return None if upright == stored else upright


def _unstretched(label: _Annotation, image: LabelledImage) -> _Annotation:
    """Label Studio draws on the upright photo, but scales a polygon's percentages by the stored size."""
    with suppress(ValueError):
        if isinstance(label.segmentation, list) and label.fits(image.height, image.width):
            scale = image.width / image.height, image.height / image.width
            if polygons := [(polygon * scale).tolist() for polygon in shapes.polygons_in(label.segmentation)]:
                return label.model_copy(update={"segmentation": polygons, "bbox": ()})
    return label
