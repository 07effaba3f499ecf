"""`--sync`: forgets what has left a folder or a file."""

import os
from collections.abc import Collection
from functools import partial
from pathlib import Path

from fgkg.domain.errors import InputError
from fgkg.graph.feeds import listed_in_feed, unlist
from fgkg.graph.files import files_under, unlink_files
from fgkg.ingest.overlap import batches
from fgkg.ingest.photos import PhotoIngest

_BATCH = 1000


def refuse_to_empty(run: PhotoIngest, feed: Path) -> None:
    """An unmounted drive or a failed export looks just like a source with nothing in it."""
    if listed := listed_in_feed(run.database, run.collection, str(feed), "Image"):
        raise InputError(
            f"{feed} has no photos, so --sync would remove all {len(listed):,}; use `fgkg delete` for that"
        )


def sync_folder(run: PhotoIngest, folder: Path) -> None:
    recorded = files_under(run.database, run.collection, folder)
    gone = {path for path in recorded if not os.path.lexists(path)}
    run.summary.count("files gone", len(gone))
    for paths in () if run.options.dry_run else batches(sorted(gone), _BATCH):
        run.database.change(run.collection, partial(unlink_files, collection=run.collection, paths=paths))
    sync_feed(run, folder, "Image", {image_id for path, image_id in recorded.items() if path not in gone})


def sync_feed(
    run: PhotoIngest, feed: Path, label: str, present: Collection[str], spared: Collection[str] = ()
) -> int:
    """Unlists what is not `present` by id or path, nor `spared` by group or id.

    Returns how many no other feed lists.
    """
    listed = listed_in_feed(run.database, run.collection, str(feed), label)
    left = [row for row in listed if not any(name in present for name in (row["id"], *(row["paths"] or ())))]
    left = [row for row in left if (row["group"] or row["id"]) not in spared]
    for ids in () if run.options.dry_run else batches((row["id"] for row in left), _BATCH):
        work = partial(unlist, collection=run.collection, feed=str(feed), label=label, ids=ids)
        run.database.change(run.collection, work)
    return sum(label == "Image" or not row["elsewhere"] for row in left)
