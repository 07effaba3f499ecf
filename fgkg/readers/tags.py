"""A tags file: which garments each photo of a folder shows."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fgkg.domain.errors import InputError
from fgkg.readers.photos import folded_name
from fgkg.readers.tables import read_table

_NO_TAG = ("", "null", "none", "nan", "n/a")
"""What databases and spreadsheets write for nothing. CCP's tags, too, call the background `null`."""


def _folded(text: str) -> str:
    return " ".join(folded_name(text).split())


def _split_tags(cell: str) -> list[str]:
    """Tags are separated by `|`. A cell with none of those may use commas or semicolons."""
    words = re.split("[|\n]" if "|" in cell else "[,;\n]", cell)
    return [tag for tag in map(_folded, words) if tag not in _NO_TAG]


def read_tags(path: Path, folder: Path, photos: Sequence[Path]) -> tuple[dict[Path, list[str]], list[str]]:
    """The tags of the `photos` in `folder`, and a line for each row or photo that had to be left out."""
    table = read_table(path, ["image", "tags"])
    problems = list(map(str, table.problems))
    by_file = {os.path.realpath(photo): photo for photo in photos}
    by_name: dict[str, list[Path]] = defaultdict(list)
    for photo in photos:
        relative = photo.relative_to(folder)
        for name in {relative.as_posix(), relative.with_suffix("").as_posix(), photo.name, photo.stem}:
            by_name[_folded(name)].append(photo)

    tags: dict[Path, set[str]] = defaultdict(set)
    for row in table.rows:
        name = row.cells.get("image", "").replace("\\", "/")
        files = [os.path.realpath(base / name.replace("\0", "")) for base in (folder, path.parent)]
        matches = [by_file[file] for file in files if file in by_file][:1] or by_name.get(_folded(name), [])
        if len(matches) == 1:
            tags[matches[0]].update(_split_tags(row.cells.get("tags", "")))
        elif matches:
            problems.append(f"{row.place}: {name} could be {matches[0]} or {matches[1]}")
        else:
            cause = f"no photo {name} in {folder}" if name else "the row names no image"
            problems.append(f"{row.place}: {cause}")
    if not any(tags.values()):
        example = f" ({problems[0]})" if problems else ""
        raise InputError(f"{path} gives no tags for any photo in {folder}{example}")
    problems += [f"{photo}: it has no tags in {path.name}" for photo in photos if not tags[photo]]
    return {photo: sorted(tags[photo]) for photo in photos if tags[photo]}, problems
