"""`--sync` for photos: forgets what has left a folder or an annotation file."""

import os
from collections.abc import Collection
from functools import partial
from pathlib import Path

from fgkg.domain.errors import InputError
from fgkg.graph.files import files_under, listed_images, unlink_files, unlist_images
from fgkg.ingest.overlap import batches
from fgkg.ingest.photos import PhotoIngest

_BATCH = 1000


def refuse_to_empty(photos: PhotoIngest, feed: Path) -> None:
    """An unmounted drive or a failed export looks just like a source with nothing in it."""
    if listed := listed_images(photos.database, photos.collection, str(feed)):
        raise InputError(
            f"{feed} has no photos, so --sync would remove all {len(listed):,}; use `fgkg delete` for that"
        )


def sync_folder(photos: PhotoIngest, folder: Path) -> None:
    database, collection = photos.database, photos.collection
    recorded = files_under(database, collection, folder)
    gone = {path for path in recorded if not os.path.lexists(path)}
    present = {image_id for path, image_id in recorded.items() if path not in gone}
    left = sorted(listed_images(database, collection, str(folder)).keys() - present)
    photos.summary.count("files gone", len(gone))
    if not photos.options.dry_run:
        for paths in batches(sorted(gone), _BATCH):
            database.change(collection, partial(unlink_files, collection=collection, paths=paths))
        _unlist(photos, folder, left)


def sync_annotations(photos: PhotoIngest, file: Path, named: Collection[Path]) -> None:
    """A photo that the file still names stays, even if it could not be read this time."""
    listed = listed_images(photos.database, photos.collection, str(file))
    left = [image_id for image_id, paths in listed.items() if not any(Path(path) in named for path in paths)]
    photos.summary.count("photos no longer annotated", len(left))
    if not photos.options.dry_run:
        _unlist(photos, file, left)


def _unlist(photos: PhotoIngest, feed: Path, image_ids: list[str]) -> None:
    for ids in batches(image_ids, _BATCH):
        work = partial(unlist_images, collection=photos.collection, feed=str(feed), image_ids=ids)
        photos.database.change(photos.collection, work)
