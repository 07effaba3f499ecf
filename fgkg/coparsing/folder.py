"""Co-parses a folder of tagged photos into a folder of label maps."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fgkg.coparsing.coparser import Coparser, label_names
from fgkg.coparsing.label_maps import is_label_map, plan_outputs, write_label_map, write_names
from fgkg.coparsing.mosaic import Mosaic
from fgkg.coparsing.settings import Settings
from fgkg.domain.arguments import Report
from fgkg.domain.errors import InputError
from fgkg.readers.photos import find_photos, load_photo
from fgkg.readers.tags import read_tags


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
    photos = [photo for photo in find_photos([folder]) if not is_label_map(photo, out)]
    tagged = read_tags(tags_file, folder, photos)
    targets = plan_outputs(list(tagged.tags), folder, out, label_names(list(tagged.tags.values())))
    out.mkdir(parents=True, exist_ok=True)
    sizes: dict[Path, tuple[int, int]] = {}

    def read(path: Path) -> Mosaic | InputError:
        try:
            photo = load_photo(path)
        except InputError as error:
            return error
        sizes[path] = photo.width, photo.height
        return coparser.read(photo.picture, tagged.tags[path])

    results = dict(zip(targets, coparser.read_all(read, list(targets), report), strict=True))
    unreadable = [str(result) for result in results.values() if isinstance(result, InputError)]
    by_path = {path: result for path, result in results.items() if isinstance(result, Mosaic)}
    if not by_path:
        raise InputError(f"none of the tagged photos can be read ({unreadable[0]})")
    mosaics = list(by_path.values())
    names = label_names([mosaic.tags for mosaic in mosaics])
    scores = coparser.score(mosaics, Settings())
    labellings = coparser.label(mosaics, scores, Settings(), report)

    write_names(names, out)
    parsed = []
    for path, mosaic, score, chosen in zip(by_path, mosaics, scores, labellings, strict=True):
        painted = mosaic.paint(chosen, sizes[path])
        write_label_map(painted, targets[path])
        found = {}
        for column, tag in enumerate(mosaic.tags[1:], 1):
            if (painted == names.index(tag)).any():
                weights = mosaic.areas * (chosen == names.index(tag))
                found[tag] = round(float(np.average(np.exp(score[:, column]), weights=weights)), 3)
        missing = [tag for tag in mosaic.tags[1:] if tag not in found]
        parsed.append(ParsedPhoto(str(path), str(targets[path]), found, missing))
        report("writing", len(parsed), len(mosaics))
    return Coparsing(names, parsed, coparser.unknown(names), tagged.problems + unreadable)
