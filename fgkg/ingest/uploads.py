"""Photos that arrive as bytes, kept as files so that the graph can point to them."""

import hashlib
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from fgkg.domain.errors import InputError
from fgkg.domain.files import atomic_write, collection_folder
from fgkg.domain.scene import SceneGraph
from fgkg.graph.database import Database
from fgkg.graph.items import existing_ids
from fgkg.graph.scenes import read_scenes
from fgkg.ingest.photos import PhotoIngest
from fgkg.ingest.writes.settle import settle
from fgkg.readers.photos import PHOTO_SUFFIXES, open_image
from fgkg.vision.reader import SceneReader

_UNSAFE = re.compile(r"[^\w .,()+@&'-]")
_MAX_STEM = 60  # of up to four bytes each, and file systems allow 255


def upload_folder(collection: str) -> Path:
    return collection_folder("uploads", collection)


def keep_photo(folder: Path, name: str, content: bytes) -> Path:
    """Writes `folder/<image id>/<name>`. The sender's name is only a label: it cannot choose the place."""
    image_format = open_image(content, name).format or ""
    given = PureWindowsPath(name)  # knows both kinds of slash
    suffix = given.suffix if given.suffix.lower() in PHOTO_SUFFIXES else f".{image_format.lower()}"
    stem = _UNSAFE.sub("_", given.stem).strip(" .")[:_MAX_STEM] or "photo"
    own_folder = folder / hashlib.sha256(content).hexdigest()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    own_folder.mkdir(exist_ok=True)
    if earlier := next(own_folder.glob("[!.]*"), None):
        return earlier
    path = own_folder / f"{stem}{'.jpg' if suffix == '.mpo' else suffix}"
    with atomic_write(path, private=True) as draft:
        draft.write_bytes(content)
    return path


@dataclass(frozen=True)
class Uploaded:
    """Has a scene or an error."""

    name: str
    scene: SceneGraph | None = None
    error: str | None = None
    added: bool = False
    """Whether the photo is new to the collection."""


def upload(
    database: Database, collection: str, vision: SceneReader, photos: Iterable[tuple[str, bytes]]
) -> list[Uploaded]:
    folder = upload_folder(collection)
    kept: list[tuple[str, Path | InputError]] = []
    for name, content in photos:
        try:
            kept.append((name, keep_photo(folder, name, content)))
        except InputError as error:
            kept.append((name, error))
    paths = [path for _, path in kept if isinstance(path, Path)]
    there = existing_ids(database, collection, "Image", (path.parent.name for path in paths))
    ingest = PhotoIngest(database, collection, vision)
    ids = ingest.ensure(paths, dict.fromkeys(paths, str(folder)))
    settle(database, collection)
    causes = {Path(skipped.where): skipped.cause for skipped in ingest.summary.skipped}
    for path in causes:
        shutil.rmtree(folder / path.parent.name, ignore_errors=True)
    stored = read_scenes(database, collection, list(ids.values()), embeddings=False)
    scenes = {scene.id: scene for scene in stored}

    def outcome(name: str, path: Path | InputError) -> Uploaded:
        if isinstance(path, InputError):
            return Uploaded(name, error=str(path).removeprefix(f"{name}: "))
        if path in ids and ids[path] in scenes:
            added = ids[path] not in there
            there.add(ids[path])
            return Uploaded(name, scenes[ids[path]], added=added)
        return Uploaded(name, error=causes.get(path, "it was deleted while it was being read"))

    return [outcome(name, path) for name, path in kept]
