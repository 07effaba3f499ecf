"""The output folder: one indexed PNG per photo, and the names of the indices."""

import colorsys
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fgkg.domain.errors import InputError

NAMES_FILE = "labels.json"
MAX_LABELS = 256

# Steps of the golden ratio keep neighbouring indices far apart in hue.
_PALETTE = [0, 0, 0] + [
    round(255 * channel)
    for index in range(1, MAX_LABELS)
    for channel in colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.55 + 0.2 * (index % 3), 1 - 0.25 * (index % 2))
]


def is_label_map(path: Path, out: Path) -> bool:
    """Whether an earlier run may have written this file."""
    if not (path.suffix == ".png" and path.is_relative_to(out) and (out / NAMES_FILE).is_file()):
        return False
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return image.getpalette() == _PALETTE
    except OSError:
        return False


def plan_outputs(photos: Sequence[Path], folder: Path, out: Path, names: Sequence[str]) -> dict[Path, Path]:
    """Where each photo's map goes. Photos that differ only in their suffix keep it: `a.jpg.png`."""
    if len(names) > MAX_LABELS:
        raise InputError(
            f"{len(names) - 1} different tags, but an indexed PNG holds {MAX_LABELS - 1}: "
            "merge some, or split the photos"
        )
    stems = Counter(str(photo.with_suffix("")).casefold() for photo in photos)
    targets = {}
    for photo in photos:
        name = photo.stem if stems[str(photo.with_suffix("")).casefold()] == 1 else photo.name
        target = targets[photo] = out / photo.relative_to(folder).with_name(f"{name}.png")
        if target.exists() and not is_label_map(target, out):
            raise InputError(
                f"{target} is not a label map and would be overwritten: choose another output folder"
            )
    return targets


def write_names(names: Sequence[str], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / NAMES_FILE).write_text(json.dumps(list(names), ensure_ascii=False, indent=0) + "\n", "utf-8")


def write_label_map(labels: NDArray[np.uint8], target: Path) -> None:
    image = Image.fromarray(labels)
    image.putpalette(_PALETTE)
    target.parent.mkdir(parents=True, exist_ok=True)
    image.save(target)


def read_label_map(path: Path) -> NDArray[np.uint8]:
    with Image.open(path, formats=["PNG"]) as image:
        return np.asarray(image)
