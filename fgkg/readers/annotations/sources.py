"""Tells which of the user's paths are labels, and in which format, and reads them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.readers.annotations.coco import is_coco, read_coco
from fgkg.readers.annotations.notes import Notes
from fgkg.readers.annotations.records import LabelledImage, LabelSet
from fgkg.readers.annotations.scenes import has_loose_parts
from fgkg.readers.annotations.yolo import find_yolo, is_yolo, read_yolo
from fgkg.readers.photos import PHOTO_SUFFIXES
from fgkg.readers.splits import split_in
from fgkg.readers.text import read_json, read_text

log = logging.getLogger(__name__)

_FORMATS = "a COCO JSON file, YOLO's data.yaml, classes.txt or obj.names, or a folder that holds one"
_COCO_LAYOUTS = ("annotations/instances*.json", "*/_annotations.coco.json", "*.json", "annotations/*.json")


def read_label_sets(paths: Sequence[Path]) -> Iterator[LabelSet]:
    """The labels among absolute paths: label files, or else the folders of exports.

    The other paths say where the photos are. If those are all photos, only their labels are kept.
    """
    files = [path for path in paths if path.is_file() and path.suffix.lower() not in PHOTO_SUFFIXES]
    exports = {} if files else {path: found for path in paths if (found := _label_files(path))}
    if not files and not exports:
        raise InputError(f"no labels in {', '.join(map(str, paths[:3]))}: expected {_FORMATS}")
    places = [path for path in paths if path not in files and path not in exports]
    chosen = set() if any(map(Path.is_dir, places)) else set(places)
    for file in files or [file for found in exports.values() for file in found]:
        notes = Notes()
        images = _read(file, places, notes)
        if notes.dropped > 1 and not any(image.regions for image in images):
            raise InputError(f"{file}: none of its labels can be used; {'; '.join(notes.lines())}")
        images = [image for image in images if not chosen or image.path in chosen]
        for image in images:
            if exports and not is_yolo(file):
                image.split = split_in(file.stem) or split_in(file.parent.name)
            if has_loose_parts(image):
                notes.add("photos with a part that touches no garment, and so is not stored", image.path)
        yield LabelSet(file, images, [f"{file}: {line}" for line in notes.lines()])


def read_labelled_images(
    source: AnyPath, photos: AnyPath | None = None, use: Literal["train", "test"] | None = None
) -> list[LabelledImage]:
    """The usable images of one label file or export, in its order. What is left out is logged.

    Of a data set in several splits, the `use` "train" takes only the training photos, and "test" the test
    photos or else the validation ones.
    """
    images = []
    for labels in read_label_sets([Path(path).expanduser().resolve() for path in (source, photos) if path]):
        problems = [f"{image.path}: {image.problem}" for image in labels.images if image.problem]
        if problems:
            labels.notes.append(f"{labels.source}: photos left out: {len(problems):,}, first {problems[0]}")
        for note in labels.notes:
            log.warning("%s", note)
        images += [image for image in labels.images if not image.problem]
    for split in {"train": ("train",), "test": ("test", "valid"), None: ()}[use]:
        if part := [image for image in images if image.split == split]:
            return part
    return images


def holds_labels(path: Path) -> bool:
    """Whether a path is for `read_labelled_images`, going by its name or by what its folder holds."""
    return bool(_label_files(path)) if path.is_dir() else path.suffix.lower() == ".json" or is_yolo(path)


def _read(file: Path, places: Sequence[Path], notes: Notes) -> list[LabelledImage]:
    if is_yolo(file):
        return read_yolo(file, places, notes)
    if file.suffix.lower() in (".txt", ".xml", ".csv", ".zip"):
        raise InputError(f"{file}: expected {_FORMATS}")
    if not is_coco(content := read_json(file)):
        raise InputError(f"{file}: not COCO JSON, which has lists of images, annotations and categories")
    return read_coco(file, content, places, notes)


def _label_files(folder: Path) -> list[Path]:
    """The label files of an export as it was unpacked."""
    if not folder.is_dir():
        return []
    if names := find_yolo(folder):
        return [names]
    for layout in _COCO_LAYOUTS:
        if files := list(filter(_is_coco_file, sorted(folder.glob(layout)))):
            return files
    return []


def _is_coco_file(file: Path) -> bool:
    """Goes by the keys alone, so that a damaged export is named and not passed over."""
    with suppress(InputError):
        content = read_text(file)
        return not file.name.startswith(".") and '"images"' in content and '"annotations"' in content
    return False
