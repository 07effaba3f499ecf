"""Landmark labels in the formats of DeepFashion, FLD and DeepFashion2."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fgkg.domain.errors import InputError
from fgkg.domain.landmarks import LANDMARKS_OF, ClothesType, LabelledGarment

Split = Literal["train", "test"]

_TYPE_BY_NUMBER: dict[str, ClothesType] = {"1": "top", "2": "bottom", "3": "full body"}
_OFFICIAL_SPLITS = {"train": ("train",), "test": ("test", "query", "gallery")}
_OCCLUDED, _CUT_OFF = 1, 2

# By DeepFashion2 category: the numbers of its points that give each of our landmarks, left then right.
# DeepFashion marks a sleeve at the middle of its cuff, so a pair stands for its midpoint. A dress's
# waist is the third of the five points down each side.
_DENSE_POINTS: dict[int, tuple[ClothesType, list[int | tuple[int, int]]]] = {
    1: ("top", [2, 6, (9, 10), (22, 23), 15, 17]),
    2: ("top", [2, 6, (11, 12), (28, 29), 19, 21]),
    3: ("top", [4, 6, (9, 10), (22, 23), 15, 17]),
    4: ("top", [2, 6, (11, 12), (28, 29), 19, 21]),
    5: ("top", [2, 6, 7, 15, 10, 12]),
    6: ("top", [2, 6, 7, 15, 10, 12]),
    7: ("bottom", [1, 3, 5, 9]),
    8: ("bottom", [1, 3, 6, 12]),
    9: ("bottom", [1, 3, 5, 7]),
    10: ("full body", [2, 6, (9, 10), (26, 27), 15, 21, 17, 19]),
    11: ("full body", [2, 6, (11, 12), (32, 33), 19, 25, 21, 23]),
    12: ("full body", [2, 6, 7, 19, 10, 16, 12, 14]),
    13: ("full body", [2, 6, 7, 19, 10, 16, 12, 14]),
}


def read_landmarks(folder: Path, split: Split) -> list[LabelledGarment]:
    """The garments of one split that have a box and at least one point. The layout tells the format."""
    dense = folder / {"train": "train", "test": "validation"}[split]
    if (folder / "split" / "train_landmards.txt").exists():
        garments = _read_packed(folder, {"train": "train", "test": "val"}[split])
    elif lists := sorted(folder.glob("Anno*/list_landmarks*.txt")):
        garments = _read_official(folder, lists[0], split)
    elif (dense / "annos").is_dir() or (folder / "annos").is_dir():
        garments = _read_dense(dense if dense.is_dir() else folder)
    else:
        raise InputError(
            f"{folder} holds no landmark labels: expected Anno/list_landmarks.txt (DeepFashion, FLD), "
            "annos/ (DeepFashion2) or split/train_landmards.txt"
        )
    boxed = [one for one in garments if one.box[2] > one.box[0] and one.box[3] > one.box[1]]
    usable = [one for one in boxed if not np.isnan(one.points).all()]
    if not usable:
        raise InputError(f"{folder} has no labelled garment in its {split} split")
    return usable


def _garment(
    path: Path, box: Sequence[Any], kind: ClothesType, points: ArrayLike, occluded: ArrayLike = False
) -> LabelledGarment:
    """Spreads points that are packed by clothes type over the eight landmarks."""
    x1, y1, x2, y2 = map(float, box)
    garment = LabelledGarment(path, (x1, y1, x2, y2), np.full((8, 2), np.nan), np.zeros(8, bool))
    garment.points[LANDMARKS_OF[kind]] = np.reshape(points, (len(LANDMARKS_OF[kind]), 2))
    garment.occluded[LANDMARKS_OF[kind]] = occluded
    return garment


def _rows(path: Path) -> list[list[str]]:
    try:
        return [row for line in path.read_text("utf-8-sig").splitlines() if (row := line.split())]
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def _photo_rows(path: Path) -> dict[str, list[str]]:
    """By photo, without the count and the header that the official lists begin with."""
    return {row[0]: row[1:] for row in _rows(path) if "." in row[0]}


def _read_official(folder: Path, landmarks: Path, split: Split) -> Iterator[LabelledGarment]:
    boxes = _photo_rows(landmarks.with_name(landmarks.name.replace("landmarks", "bbox")))
    splits = _photo_rows(folder / "Eval" / "list_eval_partition.txt")
    photos = folder / "Img" if (folder / "Img" / "img").is_dir() else folder
    for name, row in _photo_rows(landmarks).items():
        if name not in splits or splits[name][-1].lower() not in _OFFICIAL_SPLITS[split]:
            continue
        try:
            kind = _TYPE_BY_NUMBER[row[0]]
            # Some of the lists have a variation column after the type, whatever their header says.
            triples = np.array(row[1 + (len(row) - 1) % 3 :], float).reshape(-1, 3)
            triples = triples[: len(LANDMARKS_OF[kind])]
            points = np.where(triples[:, :1] == _CUT_OFF, np.nan, triples[:, 1:])
            yield _garment(photos / name, boxes[name][-4:], kind, points, triples[:, 0] == _OCCLUDED)
        except (LookupError, ValueError) as error:
            raise InputError(
                f"{landmarks}: {name} needs a box, a clothes type and `visibility x y` for each point"
            ) from error


def split_rows(folder: Path, part: str, *tables: str) -> Iterator[tuple[Any, ...]]:
    """Each photo's name, then its row of each of the `tables`, in the fine attribute subset's layout."""
    names = list(_photo_rows(folder / "split" / f"{part}.txt"))
    rows = [_rows(folder / "split" / f"{part}_{table}.txt") for table in tables]
    if any(len(table) != len(names) for table in rows):
        raise InputError(f"{folder / 'split'}: each {part} file needs a row for each of {len(names)} photos")
    return zip(names, *rows, strict=True)


def _read_packed(folder: Path, part: str) -> Iterator[LabelledGarment]:
    for name, box, row, attributes in split_rows(folder, part, "bbox", "landmards", "attr"):
        try:
            points = np.array(row, float).reshape(8, 2)
            used = points.any(axis=1)
            points[~used] = np.nan
            kind = _packed_type(int(np.flatnonzero(used).max(initial=-1)) + 1, attributes)
            yield _garment(folder / name, box, kind, points[: len(LANDMARKS_OF[kind])])
        except (LookupError, ValueError) as error:
            raise InputError(f"{folder / 'split'}: {name} needs a box, 8 points and 6 attributes") from error


def _packed_type(slots_used: int, attributes: list[str]) -> ClothesType:
    """The slots in use tell the type, unless the last points are hidden: then the attributes do."""
    is_dress, has_neckline = attributes[2] != "2", attributes[3] != "3"
    if slots_used > 6 or (is_dress and has_neckline):
        return "full body"
    return "top" if slots_used > 4 or has_neckline else "bottom"


def _read_dense(folder: Path) -> Iterator[LabelledGarment]:
    photos = folder / ("image" if (folder / "image").is_dir() else "images")
    for path in sorted(folder.glob("annos/*.json")):
        try:
            for key, item in json.loads(path.read_bytes()).items():
                if key.startswith("item"):
                    yield _dense_garment(photos / f"{path.stem}.jpg", item)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a DeepFashion2 annotation: {error!r}") from error


def _dense_garment(path: Path, item: dict[str, Any]) -> LabelledGarment:
    kind, numbers = _DENSE_POINTS[item["category_id"]]
    dense = np.array(item["landmarks"], float).reshape(-1, 3)
    dense[dense[:, 2] == 0] = np.nan
    groups = [dense[np.atleast_1d(number) - 1] for number in numbers]
    points = np.array([group[:, :2].mean(0) for group in groups])
    occluded = np.array([(group[:, 2] == _OCCLUDED).all() for group in groups])
    return replace(_garment(path, item["bounding_box"], kind, points, occluded), tight=True)
