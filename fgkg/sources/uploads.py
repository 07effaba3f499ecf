"""Photos that arrive as bytes, kept as files so that the graph can point to them."""

import hashlib
import os
import re
import tempfile
from pathlib import Path, PureWindowsPath

from fgkg.domain.folders import home_folder
from fgkg.sources.photos import PHOTO_SUFFIXES, open_image

_UNSAFE = re.compile(r"[^\w .,()+@&'-]")
_LONGEST_STEM = 60  # of up to four bytes each, and file systems allow 255


def upload_folder(collection: str) -> Path:
    """One for each collection, so that deleting a collection can take its uploads too."""
    owner = f"{os.environ.get('NEO4J_URI', '')}\n{collection}"
    return home_folder() / "uploads" / hashlib.sha256(os.fsencode(owner)).hexdigest()[:16]


def keep_photo(folder: Path, name: str, content: bytes) -> Path:
    """Writes `folder/<image id>/<name>`. The sender's name is only a label: it cannot choose the place."""
    image_format = open_image(content, name).format or ""
    given = PureWindowsPath(name)  # knows both kinds of slash
    suffix = given.suffix if given.suffix.lower() in PHOTO_SUFFIXES else f".{image_format.lower()}"
    stem = _UNSAFE.sub("_", given.stem).strip(" .")[:_LONGEST_STEM] or "photo"
    own_folder = folder / hashlib.sha256(content).hexdigest()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    own_folder.mkdir(exist_ok=True)
    if earlier := next(own_folder.glob("[!.]*"), None):
        return earlier
    with tempfile.NamedTemporaryFile(dir=own_folder, prefix=".", delete=False) as partial:
        partial.write(content)
    return Path(partial.name).replace(own_folder / f"{stem}{'.jpg' if suffix == '.mpo' else suffix}")
