"""Which file holds which image: what lets a rerun skip its work."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.feeds import list_in_feed
from fgkg.graph.identity import uid, uids

_STATE = """
i {.id, .model, .embedding_model, .landmark_model, .annotation, feeds: [(feed)-[:LISTS]->(i) | feed.name]}
"""
_FILES = (
    f"MATCH (f:Fgkg {{uid: uid}})-[:HOLDS]->(i) RETURN f.path AS path, f.stamp AS stamp, {_STATE} AS image"
)
_IMAGES = f"MATCH (i:Fgkg {{uid: uid}}) RETURN {_STATE} AS image"
_PATHS = "MATCH (f)-[:HOLDS]->(:Fgkg {uid: uid}) RETURN f.path AS path"
_UNDER = "MATCH (f:Fgkg)-[:HOLDS]->(i) WHERE f.uid STARTS WITH $prefix RETURN f.path AS path, i.id AS id"

_UNLINK = """
MATCH (c:Fgkg {uid: $collection_uid})
UNWIND $files AS file
MATCH (f:Fgkg {uid: file.uid})-[:HOLDS]->(i) WHERE i.uid <> file.image
DETACH DELETE f
WITH DISTINCT c, i
MERGE (c)-[:RELEASED]->(i)
WITH i, COLLECT { MATCH (other)-[:HOLDS]->(i) RETURN other.path ORDER BY other.path } AS paths
SET i.paths = paths, i.path = CASE WHEN i.path IN paths THEN i.path ELSE coalesce(paths[-1], i.path) END
"""
_LINK = """
UNWIND $files AS file
MATCH (i:Fgkg {uid: file.image})
MERGE (f:Fgkg {uid: file.uid})
ON CREATE SET f:File, f.collection = $collection, f.id = file.path, f.path = file.path, i.path = file.path
SET f.stamp = file.stamp
MERGE (f)-[:HOLDS]->(i)
WITH DISTINCT i
SET i.paths = COLLECT { MATCH (f)-[:HOLDS]->(i) RETURN f.path ORDER BY f.path }
"""


@dataclass(frozen=True)
class PhotoFile:
    path: str
    stamp: str
    """Its size and times. While they stay the same, the file is not read again."""
    image_id: str
    feed: str | None = None


@dataclass(frozen=True)
class ImageState:
    """What has been done for an image."""

    id: str
    model: str | None
    embedding_model: str | None
    landmark_model: str | None
    annotation: str | None
    feeds: list[str]


def known_files(
    database: Database, collection: str, paths: Sequence[str]
) -> dict[str, tuple[str, ImageState]]:
    """The stamp and image of each path that has been ingested."""
    found = database.read_each(_FILES, uids("File", collection, paths))
    return {row["path"]: (row["stamp"], ImageState(**row["image"])) for row in found}


def known_images(database: Database, collection: str, image_ids: Sequence[str]) -> dict[str, ImageState]:
    found = database.read_each(_IMAGES, uids("Image", collection, image_ids))
    return {row["image"]["id"]: ImageState(**row["image"]) for row in found}


def paths_of(database: Database, collection: str, image_ids: Sequence[str]) -> list[str]:
    return [row["path"] for row in database.read_each(_PATHS, uids("Image", collection, image_ids))]


def files_under(database: Database, collection: str, folder: Path) -> dict[str, str]:
    """The image id of each recorded path in the folder, at any depth."""
    prefix = uid("File", collection, str(folder).rstrip(os.sep) + os.sep)
    return {row["path"]: row["id"] for row in database.read(_UNDER, prefix=prefix)}


def link_files(tx: Transaction, collection: str, files: Sequence[PhotoFile]) -> None:
    """Records the files, and releases the image that an overwritten file used to hold."""
    if not files:
        return
    links = [
        {
            "uid": uid("File", collection, file.path),
            "image": uid("Image", collection, file.image_id),
            "path": file.path,
            "stamp": file.stamp,
        }
        for file in files
    ]
    rows(tx, _UNLINK, files=links, collection_uid=uid("Collection", collection))
    rows(tx, _LINK, files=links, collection=collection)
    for feed in {file.feed for file in files if file.feed}:
        list_in_feed(tx, collection, feed, "Image", (file.image_id for file in files if file.feed == feed))


def unlink_files(tx: Transaction, collection: str, paths: Sequence[str]) -> None:
    """Forgets the files, and releases their images."""
    files = [{"uid": uid("File", collection, path), "image": ""} for path in paths]
    rows(tx, _UNLINK, files=files, collection_uid=uid("Collection", collection))
