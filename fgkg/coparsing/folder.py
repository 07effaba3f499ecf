"""Co-parses a folder of tagged photos into a folder of label maps: indexed PNGs and their names."""

import colorsys
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from fgkg.coparsing.coparser import Coparser, label_names, read_in_threads
from fgkg.coparsing.settings import Steps
from fgkg.coparsing.superpixels import SuperpixelGraph
from fgkg.coparsing.unary import unary_scores
from fgkg.domain.arguments import Report
from fgkg.domain.errors import InputError
from fgkg.readers.photos import find_photos, load_photo
from fgkg.readers.tags import read_tags

NAMES_FILE = "labels.json"
MAX_LABELS = 256

# Steps of the golden ratio keep neighbouring indices far apart in hue.
_PALETTE = [0, 0, 0] + [
    round(255 * channel)
    for index in range(1, MAX_LABELS)
    for channel in colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.55 + 0.2 * (index % 3), 1 - 0.25 * (index % 2))
]


@dataclass(frozen=True)
class ParsedPhoto:
    path: str
    label_map: str
    """The indexed PNG, at the size of the upright photo."""
    found: dict[str, float]
    """Each tag that was given pixels, and its mean probability on them."""
    missing: list[str]
    """The tags that were given none."""


@dataclass(frozen=True)
class Coparsing:
    labels: list[str]
    """Names by index; 0 is the background."""
    photos: list[ParsedPhoto]
    discovered: list[str]
    """The tags that the model did not know, and located from these photos alone."""
    skipped: list[str]
    """One line for each row or photo that was left out, with the cause."""


def coparse_folder(coparser: Coparser, folder: Path, tags_file: Path, out: Path, report: Report) -> Coparsing:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    paths = [path for path in find_photos([folder]) if not _is_label_map(path, out)]
    tags, skipped = read_tags(tags_file, folder, paths)
    if (count := len(label_names(tags.values()))) > MAX_LABELS:
        raise InputError(
            f"{count - 1} different tags, but an indexed PNG holds {MAX_LABELS - 1}: "
            "merge some, or split the photos"
        )
    targets = _output_paths(list(tags), folder, out)
    out.mkdir(parents=True, exist_ok=True)

    def read(path: Path) -> SuperpixelGraph | InputError:
        try:
            return coparser.read(load_photo(path), tags[path])
        except InputError as error:
            return error

    results = dict(zip(targets, read_in_threads(read, list(targets), report), strict=True))
    unreadable = [str(result) for result in results.values() if isinstance(result, InputError)]
    by_path = {path: result for path, result in results.items() if isinstance(result, SuperpixelGraph)}
    if not by_path:
        raise InputError(f"none of the tagged photos can be read ({unreadable[0]})")
    photos = list(by_path.values())
    names = label_names(photo.tags for photo in photos)
    scores = unary_scores(photos, coparser.model)
    labellings = coparser.label(photos, scores, Steps(), report)

    (out / NAMES_FILE).write_text(json.dumps(names, ensure_ascii=False, indent=0) + "\n", "utf-8")
    parsed = []
    for path, photo, score, chosen in zip(by_path, photos, scores, labellings, strict=True):
        label_map = photo.paint(chosen)
        image = Image.fromarray(label_map)
        image.putpalette(_PALETTE)
        targets[path].parent.mkdir(parents=True, exist_ok=True)
        image.save(targets[path])
        found = {}
        for column, tag in enumerate(photo.tags[1:], 1):
            if names.index(tag) in label_map:
                weights = photo.areas * (chosen == names.index(tag))
                found[tag] = round(float(np.average(np.exp(score[:, column]), weights=weights)), 3)
        missing = [tag for tag in photo.tags[1:] if tag not in found]
        parsed.append(ParsedPhoto(str(path), str(targets[path]), found, missing))
        report("writing", len(parsed), len(photos))
    discovered = [name for name in names if not coparser.model.labels_for(name)]
    return Coparsing(names, parsed, discovered, skipped + unreadable)


def _is_label_map(path: Path, out: Path) -> bool:
    """Whether an earlier run may have written this file."""
    if not (path.suffix == ".png" and path.is_relative_to(out) and (out / NAMES_FILE).is_file()):
        return False
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return image.getpalette() == _PALETTE
    except OSError:
        return False


def _output_paths(photos: Sequence[Path], folder: Path, out: Path) -> dict[Path, Path]:
    """Where each photo's map goes. Photos that differ only in their suffix keep it: `a.jpg.png`."""
    stems = Counter(str(photo.with_suffix("")).casefold() for photo in photos)
    targets = {}
    for photo in photos:
        name = photo.stem if stems[str(photo.with_suffix("")).casefold()] == 1 else photo.name
        target = targets[photo] = out / photo.relative_to(folder).with_name(f"{name}.png")
        if target.exists() and not _is_label_map(target, out):
            raise InputError(f"{target} is not a label map and would be overwritten: choose another folder")
    return targets
