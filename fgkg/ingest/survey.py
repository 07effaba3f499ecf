"""Compares files with the graph, reading only those whose size or times have changed."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from fgkg.domain.errors import InputError
from fgkg.graph.database import Database
from fgkg.graph.files import ImageState, PhotoFile, known_files, known_images
from fgkg.ingest.overlap import THREADS
from fgkg.readers.photos import photo_id


@dataclass
class Survey:
    files: dict[str, list[PhotoFile]] = field(default_factory=dict)
    """By image id: copies of one photo are together."""
    states: dict[str, ImageState] = field(default_factory=dict)
    """Of the images that the graph has."""
    new_paths: set[str] = field(default_factory=set)
    """Those that the graph does not know to hold their image."""
    unrecorded: set[str] = field(default_factory=set)
    """Those, and the paths with a new stamp or feed."""
    failures: dict[Path, InputError] = field(default_factory=dict)


def survey(database: Database, collection: str, paths: Sequence[Path], feeds: Mapping[Path, str]) -> Survey:
    found = Survey()
    stamps = {}
    for path in paths:
        try:
            stamps[path] = _stamp(path)
        except InputError as error:
            found.failures[path] = error
    known = known_files(database, collection, [str(path) for path in stamps])
    changed = [path for path, stamp in stamps.items() if known.get(str(path), ("",))[0] != stamp]
    with ThreadPoolExecutor(THREADS, "hash") as pool:
        hashes = dict(zip(changed, pool.map(_hash, changed), strict=True))
    found.states = {state.id: state for _, state in known.values()}
    unseen = {value for value in hashes.values() if isinstance(value, str)} - found.states.keys()
    found.states |= known_images(database, collection, sorted(unseen))

    for path, stamp in stamps.items():
        name, feed = str(path), feeds.get(path)
        before = known[name][1] if name in known else None
        image_id = hashes[path] if path in hashes else known[name][1].id
        if isinstance(image_id, InputError):
            found.failures[path] = image_id
            continue
        found.files.setdefault(image_id, []).append(PhotoFile(name, stamp, image_id, feed))
        if before is None or before.id != image_id:
            found.new_paths.add(name)
        if before is None or path in hashes or (feed and feed not in before.feeds):
            found.unrecorded.add(name)
    return found


def _stamp(path: Path) -> str:
    """The size and times. The change time catches a file replaced by a tool that keeps modification times."""
    try:
        str(path).encode()
        status = path.stat()
    except OSError as error:
        raise InputError(error.strerror) from error
    except ValueError as error:
        raise InputError("its name is not valid UTF-8; rename it") from error
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _hash(path: Path) -> str | InputError:
    try:
        return photo_id(path)
    except InputError as error:
        return error
