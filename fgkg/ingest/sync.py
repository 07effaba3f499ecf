"""`--sync`: forgets what has left a folder or a file, and asks first if that looks like an accident."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from fgkg.domain.batching import batches
from fgkg.domain.errors import InputError
from fgkg.graph.database import Row
from fgkg.graph.feeds import listed_in_feed, unlist
from fgkg.graph.files import files_under, unlink_files
from fgkg.ingest.photos import PhotoIngest
from fgkg.readers.photos import photo_id

MAX_SHARE = 0.2
MAX_ITEMS = 10
"""A sync that removes more than this share of a source, and more than this many items, needs a yes."""
_BATCH = 1000
_NOUNS = {"Image": "photos", "Product": "products", "Outfit": "outfits"}


class SyncRefusedError(InputError):
    """Ends the whole run, where a file that cannot be read is only skipped."""


def check_folder(run: PhotoIngest, folder: Path, found: Collection[Path]) -> None:
    """Call it before anything is written. `found` are the run's photos, among which one may have moved."""
    recorded = files_under(run.database, run.collection, folder)
    staying = {image for path, image in recorded.items() if os.path.lexists(path)}
    lost = {image: Path(path) for path, image in recorded.items() if image not in staying}
    for path in found if lost else ():
        with suppress(InputError):
            if str(path) not in recorded:
                lost.pop(photo_id(path), None)
    occupied = {above for parent in {path.parent for path in found} for above in (parent, *parent.parents)}
    emptied = min((path.parent for path in lost.values() if path.parent not in occupied), default=None)
    _confirm(run, folder, "photos", len(lost), len(set(recorded.values())), emptied)


def sync_folder(run: PhotoIngest, folder: Path) -> None:
    recorded = files_under(run.database, run.collection, folder)
    gone = {path for path in recorded if not os.path.lexists(path)}
    run.summary.count("files gone", len(gone))
    for paths in () if run.options.dry_run else batches(sorted(gone), _BATCH):
        run.database.change(run.collection, partial(unlink_files, collection=run.collection, paths=paths))
    present = {image_id for path, image_id in recorded.items() if path not in gone}
    listed = listed_in_feed(run.database, run.collection, str(folder), "Image")
    remove_from_feed(run, folder, "Image", [row["id"] for row in listed if row["id"] not in present])


def check_feed(
    run: PhotoIngest,
    feed: Path,
    label: str,
    present: Collection[str],
    spared: Collection[str] = (),
    listed: Sequence[Row] | None = None,
) -> list[str]:
    """The ids that have left the feed: those not `present` by id or path, nor `spared` by group or id.

    Call it before anything of the feed is written, and `remove_from_feed` afterwards.
    """
    listed = listed_in_feed(run.database, run.collection, str(feed), label) if listed is None else listed
    left = [row for row in listed if row["id"] not in present]
    left = [row for row in left if not any(path in present for path in row["paths"] or ())]
    left = [row for row in left if (row["group"] or row["id"]) not in spared]
    removed = sum(not row["elsewhere"] for row in left)
    _confirm(
        run, feed, _NOUNS[label], removed, len(listed), feed if label == "Image" and not present else None
    )
    if label == "Image":
        run.summary.count("photos no longer annotated", len(left))
    else:
        run.summary.count(f"{_NOUNS[label]} removed", removed)
    return [row["id"] for row in left]


def remove_from_feed(run: PhotoIngest, feed: Path, label: str, ids: Sequence[str]) -> None:
    for page in () if run.options.dry_run else batches(ids, _BATCH):
        work = partial(unlist, collection=run.collection, feed=str(feed), label=label, ids=page)
        run.database.change(run.collection, work)


def _confirm(
    run: PhotoIngest, source: Path, noun: str, removed: int, total: int, emptied: Path | None
) -> None:
    """An unmounted drive or an export that was cut short looks just like a source that has shrunk."""
    if not removed or not (emptied or removed > max(MAX_SHARE * total, MAX_ITEMS)):
        return
    share = f"all {total:,}" if removed == total else f"{removed:,} of the {total:,}"
    warning = f"--sync would remove {share} {noun} of {source}" + f", as {emptied} has no photos" * bool(
        emptied
    )
    if run.options.dry_run:
        run.summary.notes.append(f"{warning}, so it will ask first.")
    elif not run.options.confirm(warning):
        raise SyncRefusedError(f"{warning}. Nothing of it was changed; add --yes if that is right")
