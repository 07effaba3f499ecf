"""A collection remembers the models that read its photos, until a command names others."""

from dataclasses import replace
from pathlib import Path

from fgkg.domain.errors import ModelError
from fgkg.graph.database import Database, rows
from fgkg.graph.identity import uid
from fgkg.vision.options import VisionOptions

SHIPPED = "default"
"""The name that chooses fgkg's own weights again."""

UNKNOWN = "unknown"
"""Stands for a user's own models in a collection from format 1, which did not store their names."""

_READ = (
    "MATCH (c:Fgkg {uid: $uid}) RETURN c {.detector, .label_map, .attributes, .landmark_weights} AS models"
)


def remembered_options(database: Database, collection: str, given: VisionOptions) -> VisionOptions:
    """The given options, with the collection's own models in the place of those that are not named."""
    stored = _stored(database, collection)
    if stored.get("detector") == UNKNOWN and not (given.detector or given.attributes or given.embed_only):
        raise ModelError(
            f"the collection {collection!r} was predicted with models of your own: name them once with "
            f"--detector or --attributes, or choose fgkg's with --detector {SHIPPED}"
        )
    if given.embed_only:
        return given
    detector = _chosen(collection, "detector", given.detector, stored)
    label_map = given.label_map or (None if given.detector else stored.get("label_map"))
    attributes = _chosen(collection, "attributes", given.attributes, stored)
    return replace(given, detector=detector, label_map=label_map, attributes=attributes)


def remembered_landmark_weights(database: Database, collection: str, given: str | None) -> str | None:
    return _chosen(collection, "landmark_weights", given, _stored(database, collection))


def without_shipped(options: VisionOptions) -> VisionOptions:
    """The options with None, which is how the readers know the shipped weights, for their name."""
    detector, attributes = (
        None if name == SHIPPED else name for name in (options.detector, options.attributes)
    )
    return replace(options, detector=detector, attributes=attributes)


def remember(database: Database, collection: str, **models: str | None) -> None:
    """Stores the names, and files by their whole path. None stands for the shipped weights."""
    names = {
        key: str(Path(name).resolve()) if name and Path(name).exists() else name
        for key, name in models.items()
    }
    stored = _stored(database, collection)
    if any(stored.get(key) != name for key, name in names.items()):
        key = uid("Collection", collection)
        database.change(
            collection,
            lambda tx: rows(tx, "MATCH (c:Fgkg {uid: $uid}) SET c += $names", uid=key, names=names),
        )


def _stored(database: Database, collection: str) -> dict[str, str | None]:
    return next((row["models"] for row in database.read(_READ, uid=uid("Collection", collection))), {})


def _chosen(collection: str, option: str, given: str | None, stored: dict[str, str | None]) -> str | None:
    name = given or stored.get(option)
    if name in (None, SHIPPED, UNKNOWN):
        return None
    if not given and Path(str(name)).is_absolute() and not Path(str(name)).exists():
        flag = f"--{option.replace('_', '-')}"
        raise ModelError(
            f"the collection {collection!r} is read with {name}, which is gone; give its new place with "
            f"{flag}, or choose fgkg's own with {flag} {SHIPPED}"
        )
    return name
