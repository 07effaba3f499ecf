"""Sends each path to its reader: photos, then catalogues and outfits."""

import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.landmarks import TERMS
from fgkg.domain.machine import rare_garbage_collection
from fgkg.graph.files import files_under
from fgkg.ingest.listings import ingest_listings
from fgkg.ingest.photos import PhotoIngest
from fgkg.ingest.summary import IngestSummary
from fgkg.ingest.sync import check_feed, check_folder, remove_from_feed, sync_folder
from fgkg.ingest.writes.settle import settle
from fgkg.readers.annotations.sources import read_label_sets
from fgkg.readers.photos import PHOTO_SUFFIXES, find_photos


@rare_garbage_collection()
def ingest(paths: Sequence[Path], photos: PhotoIngest) -> IngestSummary:
    """Loads the paths, which are absolute and exist."""
    started = time.monotonic()
    if (photos.options.landmarks or photos.options.landmark_weights) and not photos.models.landmark_weights:
        photos.summary.notes.append(TERMS)
    if photos.options.annotations:
        _ingest_annotations(paths, photos)
    else:
        listings = [path for path in paths if _is_listing(path)]
        _ingest_photos([path for path in paths if path not in listings], photos)
        if listings:
            ingest_listings(listings, photos)
    if not photos.options.dry_run:
        photos.summary.count("photos removed", settle(photos.database, photos.collection))
    photos.summary.seconds = time.monotonic() - started
    return photos.summary


def _is_listing(path: Path) -> bool:
    """A photo may also have no suffix at all."""
    return not path.is_dir() and path.suffix.lower() not in {"", *PHOTO_SUFFIXES}


def _ingest_photos(paths: Sequence[Path], photos: PhotoIngest) -> None:
    feeds: dict[Path, str] = {}
    for path in paths:
        found = find_photos([path])
        feeds.update(dict.fromkeys(found, str(path)))
        if not (found or (photos.options.sync and files_under(photos.database, photos.collection, path))):
            photos.summary.skip(path, "no photos in this folder")
    synced = [path for path in paths if photos.options.sync and path.is_dir()]
    for folder in synced:
        check_folder(photos, folder, feeds)
    if feeds:
        photos.ensure(list(feeds), feeds)
    for folder in synced:
        sync_folder(photos, folder)


def _ingest_annotations(paths: Sequence[Path], photos: PhotoIngest) -> None:
    for labels in read_label_sets(paths):
        file, images = labels.source, labels.images
        photos.summary.notes += labels.notes
        # A photo that the file still names stays, even if it cannot be read this time.
        named = {str(image.path) for image in images}
        left = check_feed(photos, file, "Image", named) if photos.options.sync else []
        if photos.annotate(images, str(file)) or not images:
            remove_from_feed(photos, file, "Image", left)


def existing_paths(given: Iterable[AnyPath | list[str] | list[Path]]) -> list[Path]:
    """Each of them once, made absolute."""
    named: list[AnyPath] = [one for path in given for one in (path if isinstance(path, list) else [path])]
    if not named:
        raise InputError("nothing to ingest: name a photo, a folder, a catalogue or an outfit file")
    return list(dict.fromkeys(map(_existing, named)))


def _existing(given: AnyPath) -> Path:
    path = Path(given).expanduser().resolve()
    if not os.fspath(given) or not path.exists():
        raise InputError(f"{given}: no such file or folder")
    return path
