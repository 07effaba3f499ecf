"""Finds a labelled photo by its name alone, where the path in the labels leads nowhere."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from fgkg.readers.photos import folded_name

_LABEL_STUDIO_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")


class PhotosByName:
    def __init__(self, photos: Iterable[Path]) -> None:
        self._photos: dict[str, set[Path]] = defaultdict(set)
        for photo in photos:
            for name in (photo.name, photo.stem):
                self._photos[folded_name(name)].add(photo)

    def find(self, written: str) -> Path | None:
        """The one photo that this path or URL ends in, with or without its suffix."""
        name = folded_name(re.split(r"[/\\]", written)[-1])
        plain = folded_name(re.split(r"[/\\]|\?d=", unquote(written))[-1].partition("?")[0])
        for spelling in (name, plain, _LABEL_STUDIO_PREFIX.sub("", plain)):
            if matches := self._photos.get(spelling):
                return next(iter(matches)) if len(matches) == 1 else None
        return None
