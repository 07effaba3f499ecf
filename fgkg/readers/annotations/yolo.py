"""YOLO data sets: a text file of labels for each photo, and one file that names the classes.

Ultralytics, Roboflow and CVAT name them in data.yaml; Label Studio and labelImg in classes.txt; Darknet in
obj.names.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml

from fgkg.domain.errors import InputError
from fgkg.readers.annotations import shapes
from fgkg.readers.annotations.finder import PhotosByName
from fgkg.readers.annotations.names import LabelClass, label_classes
from fgkg.readers.annotations.notes import Notes
from fgkg.readers.annotations.records import Annotation, LabelledImage, LabelledRegion
from fgkg.readers.photos import PHOTO_SUFFIXES, find_photos, folded_name, locate_photo, photo_frame
from fgkg.readers.splits import Split, split_in
from fgkg.readers.text import numbered_lines, read_text

_YAML = re.compile(r".*\.ya?ml", re.IGNORECASE)
_CLASS_LIST = re.compile(r".*\.(names|labels)|(.*classes|labels|.*names)\.txt", re.IGNORECASE)
_SPLIT_KEYS = ("train", "val", "valid", "validation", "test")

Sources = dict[Path, Split | None]
"""The photos and folders of photos that a data set lists. Any of them may be missing."""


def is_yolo(file: Path) -> bool:
    return any(pattern.fullmatch(file.name) for pattern in (_YAML, _CLASS_LIST)) or file.suffix == ".data"


def find_yolo(folder: Path) -> Path | None:
    """The file that names the classes of the data set in a folder."""
    files = [path for path in sorted(folder.iterdir()) if path.is_file()]
    configs = [file for file in files if _YAML.fullmatch(file.name) and "names" in read_text(file)]
    lists = [file for file in files if _CLASS_LIST.fullmatch(file.name)]
    return next(iter([*configs, *lists, *folder.glob("labels/classes.txt")]), None)


def read_yolo(file: Path, places: Sequence[Path], notes: Notes) -> list[LabelledImage]:
    """`places` are the photos and folders that the user named, for an export that holds no photos."""
    config = _read_config(file) if _YAML.fullmatch(file.name) else None
    if config is None:
        names = _listed_names(file.with_suffix(".names") if file.suffix == ".data" else file)
        sources: Sources = {_swapped(file.parent, "labels", "images"): None, file.parent: None}
    else:
        names, sources = _config_names(config, file), dict(_config_sources(config, file, notes))
    by_name = label_classes(names.values())
    reader = _Rows(
        {number: by_name[name] for number, name in names.items()}, "kpt_shape" in (config or {}), notes
    )

    images = []
    for photo, label_file, split in _pairs(sources, places, notes):
        images.append(image := LabelledImage(photo, 0, 0, split=split))
        try:
            image.width, image.height, _ = photo_frame(photo)
            image.regions = reader.regions(label_file, image) if label_file else []
        except InputError as error:
            image.problem = str(error).removeprefix(f"{photo}: ")
    if not images:
        causes = "".join(f"; {line}" for line in notes.lines())
        raise InputError(f"{file}: found no photo with a YOLO label file{causes}")
    return images


def _read_config(file: Path) -> dict[str, Any]:
    text = read_text(file)
    if half := re.search(r"\\(u|U0000)[dD][89a-fA-F][0-9a-fA-F]{2}", text):
        raise InputError(f"{file}: {half[0]} is half of a character; write the character itself")
    try:
        # This loader gives only strings, lists and dicts, so that a class called `no` or `1` keeps its name.
        config = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file}: not valid YAML: {' '.join(str(error).split())[:200]}") from error
    return config if isinstance(config, dict) else {}


def _listed_names(file: Path) -> dict[int, str]:
    return dict(enumerate(line.strip() for _, line in numbered_lines(read_text(file))))


def _config_names(config: dict[str, Any], file: Path) -> dict[int, str]:
    names = config.get("names")
    if isinstance(names, str) and names:
        return _listed_names(_under(file.parent, names) or file.parent / names)
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        re.fullmatch("[0-9]{1,9}", number) and isinstance(name, str) for number, name in names.items()
    ):
        raise InputError(f"{file}: expected `names`, with the classes as a list or by their numbers")
    return {int(number): name for number, name in names.items() if name.strip()}


def _under(folder: Path, written: str) -> Path | None:
    """The path, or else its longest ending that exists in the folder.

    Roboflow writes `../train/images`, CVAT `data/images/a.jpg`, and people their own machine's paths.
    """
    parts = PurePosixPath(written.strip().replace("\\", "/")).parts
    endings = (locate_photo(folder, str(PurePosixPath(*parts[start:]))) for start in range(len(parts)))
    return next(filter(os.path.exists, endings), None)


def _config_sources(config: dict[str, Any], file: Path, notes: Notes) -> Iterator[tuple[Path, Split | None]]:
    root = locate_photo(file.parent, config["path"]) if isinstance(config.get("path"), str) else file.parent
    listed = [
        (entry, split_in(key))
        for key, value in config.items()
        if key.lower() in _SPLIT_KEYS
        for entry in (value if isinstance(value, list) else [value])
        if isinstance(entry, str) and entry not in ("", "null", "~")
    ]
    for entry, split in listed:
        # An export without its photos has only the folder of labels.
        found = _under(root, entry) or _under(file.parent, entry) or _under(file.parent, _labels_of(entry))
        if not found:
            notes.add("splits left out, as they are missing (correct the path in the file)", entry)
        elif found.suffix.lower() == ".txt":
            for _, line in numbered_lines(read_text(found)):
                path = _under(found.parent, line) or _under(root, line) or _under(root, _labels_of(line))
                if path and path.is_file():
                    yield path, split
                else:
                    notes.add("listed photos left out, as they are missing", line)
        else:
            yield found, split
    if not listed:
        yield file.parent, None


def _swapped(path: Path, old: str, new: str) -> Path:
    """The path with its last folder called `old` renamed, which is how YOLO pairs `images` with `labels`."""
    parts = list(path.parts)
    if places := [at for at, part in enumerate(parts) if part.lower() == old]:
        parts[places[-1]] = new
    return Path(*parts)


def _labels_of(written: str) -> str:
    """Where the labels are for a photo or a folder of photos that a data set names."""
    path = _swapped(Path(written.strip().replace("\\", "/")), "images", "labels")
    return (path.with_suffix(".txt") if path.suffix.lower() in PHOTO_SUFFIXES else path).as_posix()


def _key(path: Path) -> str:
    return folded_name(os.path.splitext(path)[0])  # noqa: PTH122 (with_suffix refuses some names)


def _pairs(
    sources: Sources, places: Sequence[Path], notes: Notes
) -> Iterator[tuple[Path, Path | None, Split | None]]:
    """Each photo with its label file, if it has one, and its split."""
    photos: Sources = {}
    label_files: Sources = {}
    for source, stated in sources.items():
        for path in _files_of(source):
            kind = label_files if path.suffix.lower() == ".txt" else photos
            below = path.parent.relative_to(source) if path.is_relative_to(source) and path != source else ""
            kind.setdefault(path, stated or split_in(str(below)))

    by_key = {_key(path): path for path in label_files if not _CLASS_LIST.fullmatch(path.name)}
    paired = {
        photo: by_key.get(_key(_swapped(photo, "images", "labels"))) or by_key.get(_key(photo))
        for photo in photos
    }
    unpaired = PhotosByName([*(photo for photo in photos if not paired[photo]), *find_photos(places)])
    for label_file in sorted(set(by_key.values()) - set(paired.values())):
        if (photo := unpaired.find(label_file.stem)) and not paired.get(photo):
            paired[photo], photos[photo] = label_file, label_files[label_file]
        elif re.match(rb"\W*\d+[ \t]", label_file.read_bytes()):  # and so is no README or list of photos
            notes.add("label files left out, as their photo is missing (name its folder too)", label_file)

    labelled_folders = {photo.parent for photo in paired if paired[photo]}
    for photo, own_labels in paired.items():
        if not own_labels and photo.parent not in labelled_folders:
            notes.add("photos left out, as nothing in their folder has a label file", photo)
            continue
        if not own_labels:
            notes.add("photos read as showing no garment, as they have no label file", photo)
        yield photo, own_labels, photos[photo]


def _files_of(source: Path) -> list[Path]:
    """The photos of a source, and the text files that may be their labels."""
    beside = [source, locate_photo(Path(source.anchor), str(_swapped(source, "images", "labels")))]
    if source.is_dir():
        photos = (source / photo.relative_to(source.resolve()) for photo in find_photos([source]))
        texts = (path for one in beside for path in sorted(one.rglob("[!.]*.[tT][xX][tT]")))
        return [*photos, *filter(Path.is_file, texts)]
    texts = (locate_photo(one.parent, f"{one.stem}.txt") for one in beside)
    return [path for path in (source, *texts) if path.is_file()]


class _Rows:
    """Reads `class x y width height` and `class x1 y1 x2 y2 ...`, in shares of the upright photo."""

    def __init__(self, classes: dict[int, LabelClass], has_keypoints: bool, notes: Notes) -> None:
        self.classes, self.has_keypoints, self.notes = classes, has_keypoints, notes

    def regions(self, file: Path, image: LabelledImage) -> list[LabelledRegion]:
        regions, seen = [], set()
        for number, line in numbered_lines(read_text(file)):
            if (row := tuple(line.split())) not in seen:
                seen.add(row)
                try:
                    regions.append(self._region(row, image.width, image.height))
                except ValueError as error:
                    self.notes.drop(str(error), f"{file}:{number}")
        return regions

    def _region(self, row: Sequence[str], width: int, height: int) -> LabelledRegion:
        try:
            number, *values = (float(word.replace(",", ".")) for word in row)
        except ValueError:
            number, values = 0, []
        # What follows a box is its keypoints, and an odd last value is a prediction's confidence.
        values = values[: 4 if self.has_keypoints else len(values) // 2 * 2]
        if len(values) < 4:
            raise ValueError("they are not a class number and then a box or a polygon")
        if not number.is_integer() or not (kind := self.classes.get(int(number))):
            raise ValueError("their class has no name (classes count from 0)")
        if not all(abs(value) < 2 for value in values):
            raise ValueError("their values are not shares of the photo, from 0 to 1")
        points, mask = np.reshape(values, (-1, 2)) * (width, height), None
        if len(points) == 2:
            xywh = [*points[0] - points[1] / 2, *points[1]]
        else:
            xywh, mask = [*points.min(0), *np.ptp(points, 0)], shapes.polygon_mask([points], width, height)
        box = shapes.clipped(shapes.corners([float(value) for value in xywh]), width, height)
        self.notes.classes[kind.written] = kind.category
        return LabelledRegion(kind.category, kind.is_part, box, mask, list(kind.attributes), Annotation())
