"""Which file holds which image, and which feed lists it: what lets a rerun skip its work."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import uid

_STATE = """
i {.id, .model, .embedding_model, .landmark_model, .annotation, feeds: [(feed)-[:LISTS]->(i) | feed.name]}
"""
_FILES = f"""
UNWIND $uids AS uid
MATCH (f:Fgkg {{uid: uid}})-[:HOLDS]->(i)
RETURN f.path AS path, f.stamp AS stamp, {_STATE} AS image
"""
_IMAGES = f"UNWIND $uids AS uid MATCH (i:Fgkg {{uid: uid}}) RETURN {_STATE} AS image"
_PATHS = "UNWIND $uids AS uid MATCH (f)-[:HOLDS]->(:Fgkg {uid: uid}) RETURN f.path AS path"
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
_LIST = """
UNWIND $feeds AS listing
MERGE (feed:Fgkg {uid: listing.uid})
ON CREATE SET feed:Feed, feed.collection = $collection, feed.id = listing.name, feed.name = listing.name
WITH feed, listing
UNWIND listing.images AS image
MATCH (i:Fgkg {uid: image}) WHERE NOT feed IN [(other)-[:LISTS]->(i) | other]
CREATE (feed)-[:LISTS]->(i)
"""
_LISTED = "MATCH (:Fgkg {uid: $feed})-[:LISTS]->(i:Image) RETURN i.id AS id, i.paths AS paths"
_UNLIST = """
MATCH (c:Fgkg {uid: $collection_uid})
UNWIND $images AS image
MATCH (i:Fgkg {uid: image})
MATCH (i)<-[listing:LISTS]-(feed) WHERE feed.name = $feed
DELETE listing
MERGE (c)-[:RELEASED]->(i)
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
    found = database.read(_FILES, uids=[uid("File", collection, path) for path in paths])
    return {row["path"]: (row["stamp"], ImageState(**row["image"])) for row in found}


def known_images(database: Database, collection: str, image_ids: Sequence[str]) -> dict[str, ImageState]:
    found = database.read(_IMAGES, uids=_image_uids(collection, image_ids)) if image_ids else []
    return {row["image"]["id"]: ImageState(**row["image"]) for row in found}


def paths_of(database: Database, collection: str, image_ids: Sequence[str]) -> list[str]:
    return [row["path"] for row in database.read(_PATHS, uids=_image_uids(collection, image_ids))]


def files_under(database: Database, collection: str, folder: Path) -> dict[str, str]:
    """The image id of each recorded path in the folder, at any depth."""
    prefix = uid("File", collection, str(folder).rstrip(os.sep) + os.sep)
    return {row["path"]: row["id"] for row in database.read(_UNDER, prefix=prefix)}


def listed_images(database: Database, collection: str, feed: str) -> dict[str, list[str]]:
    """The paths of each image that the feed lists, by the image's id."""
    return {row["id"]: row["paths"] for row in database.read(_LISTED, feed=uid("Feed", collection, feed))}


def link_files(tx: Transaction, collection: str, files: Sequence[PhotoFile]) -> None:
    """The image that an overwritten file used to hold is released."""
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
    rows(tx, _UNLINK, files=links, collection_uid=uid("Collection", collection, ""))
    rows(tx, _LINK, files=links, collection=collection)
    listed: dict[str, set[str]] = {}
    for file, link in zip(files, links, strict=True):
        if file.feed:
            listed.setdefault(file.feed, set()).add(link["image"])
    feeds = [
        {"uid": uid("Feed", collection, name), "name": name, "images": sorted(listed[name])}
        for name in listed
    ]
    rows(tx, _LIST, feeds=feeds, collection=collection)


def unlink_files(tx: Transaction, collection: str, paths: Sequence[str]) -> None:
    """Forgets the files, and releases their images."""
    files = [{"uid": uid("File", collection, path), "image": ""} for path in paths]
    rows(tx, _UNLINK, files=files, collection_uid=uid("Collection", collection, ""))


def unlist_images(tx: Transaction, collection: str, feed: str, image_ids: Sequence[str]) -> None:
    images = _image_uids(collection, image_ids)
    rows(tx, _UNLIST, feed=feed, images=images, collection_uid=uid("Collection", collection, ""))


def _image_uids(collection: str, image_ids: Sequence[str]) -> list[str]:
    return [uid("Image", collection, image_id) for image_id in image_ids]
