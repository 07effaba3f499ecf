"""A tags file: which garments each photo of a folder shows."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fgkg.domain.errors import InputError
from fgkg.readers.tables import read_table

_NO_TAG = ("", "null", "none", "nan", "n/a")
"""What databases and spreadsheets write for nothing. CCP's tags, too, call the background `null`."""


@dataclass
class TaggedPhotos:
    tags: dict[Path, list[str]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """One line for each row or photo that had to be left out."""


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def split_tags(cell: str) -> list[str]:
    """Tags are separated by `|`. A cell with none of those may use commas or semicolons."""
    separators = "\n" if "|" in cell else "\n,;"
    pieces = cell.translate(dict.fromkeys(map(ord, separators), "|")).split("|")
    return [tag for piece in pieces if (tag := _plain(piece)) not in _NO_TAG]


def read_tags(path: Path, folder: Path, photos: Sequence[Path]) -> TaggedPhotos:
    """Matches each row to one of the `photos` in `folder`. Several rows for one photo add up."""
    table = read_table(path, ["image", "tags"])
    found = TaggedPhotos(problems=list(map(str, table.problems)))
    by_file = {photo.resolve(): photo for photo in photos}
    by_name: dict[str, list[Path]] = defaultdict(list)
    for photo in photos:
        relative = photo.relative_to(folder)
        for name in {relative.as_posix(), relative.with_suffix("").as_posix(), photo.name, photo.stem}:
            by_name[_plain(name)].append(photo)

    tags: dict[Path, set[str]] = defaultdict(set)
    for row in table.rows:
        name = row.cells.get("image", "").replace("\\", "/")
        try:
            exact = [
                by_file[file]
                for base in (folder, path.parent)
                if (file := (base / name).resolve()) in by_file
            ]
        except (OSError, ValueError):
            exact = []
        matches = exact[:1] or by_name.get(_plain(name), [])
        if len(matches) == 1:
            tags[matches[0]].update(split_tags(row.cells.get("tags", "")))
        elif matches:
            found.problems.append(f"{row.place}: {name} could be {matches[0]} or {matches[1]}")
        else:
            cause = f"no photo {name} in {folder}" if name else "the row names no image"
            found.problems.append(f"{row.place}: {cause}")
    found.tags = {photo: sorted(tags[photo]) for photo in photos if tags[photo]}
    if not found.tags:
        example = f" ({found.problems[0]})" if found.problems else ""
        raise InputError(f"{path} gives no tags for any photo in {folder}{example}")
    found.problems += [f"{photo}: it has no tags in {path.name}" for photo in photos if not tags[photo]]
    return found
