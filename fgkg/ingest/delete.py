"""`fgkg delete`: removes things from the graph, with the files that fgkg keeps for them."""

import os
import shutil
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.files import collection_folder
from fgkg.graph.database import Database
from fgkg.graph.files import files_under
from fgkg.graph.items import existing_ids
from fgkg.graph.scenes import find_image
from fgkg.graph.vocabulary import drop_unused_terms
from fgkg.ingest.uploads import upload_folder
from fgkg.ingest.writes.deleting import delete_collection, delete_nodes
from fgkg.ingest.writes.settle import settle
from fgkg.readers.downloads import download_folder

_ABSENT_IMAGES = """
MATCH (i:FgkgAbsent {collection: $collection}) WHERE i.path = $path OR i.path STARTS WITH $folder OR
  i.path IS NOT NULL AND i.id = $name
RETURN i.id AS id
"""


@dataclass(frozen=True)
class Deleted:
    images: int = 0
    products: int = 0
    outfits: int = 0


def delete(
    database: Database,
    collection: str,
    images: Sequence[AnyPath] | AnyPath,
    products: Sequence[str],
    outfits: Sequence[str],
) -> Deleted:
    references = [images] if isinstance(images, str | os.PathLike) else images
    image_ids = [
        image_id for reference in references for image_id in _images_at(database, collection, reference)
    ]
    for label, ids in (("Product", products), ("Outfit", outfits)):
        if unknown := sorted(set(ids) - existing_ids(database, collection, label, ids, absent_too=True)):
            raise InputError(f"no {label.lower()} {unknown[0]!r} in the collection {collection!r}")
    deleted = Deleted(
        outfits=delete_nodes(database, collection, "Outfit", outfits),
        products=delete_nodes(database, collection, "Product", products),
        images=_delete_images(database, collection, image_ids) + settle(database, collection),
    )
    database.write(drop_unused_terms)
    return deleted


def delete_photo(database: Database, collection: str, image_id: str) -> bool:
    if found := existing_ids(database, collection, "Image", [image_id], absent_too=True):
        _delete_images(database, collection, list(found))
        settle(database, collection)
    return bool(found)


def delete_everything(database: Database, collection: str) -> Deleted:
    for folder in (
        download_folder(collection),
        upload_folder(collection),
        collection_folder("indexes", collection),
    ):
        shutil.rmtree(folder, ignore_errors=True)
    counts = delete_collection(database, collection)
    return Deleted(images=counts["Image"], products=counts["Product"], outfits=counts["Outfit"])


def _delete_images(database: Database, collection: str, image_ids: Sequence[str]) -> int:
    deleted = delete_nodes(database, collection, "Image", image_ids)
    for image_id in filter(str.isalnum, image_ids):
        shutil.rmtree(upload_folder(collection) / image_id, ignore_errors=True)
    return deleted


def _images_at(database: Database, collection: str, reference: AnyPath) -> list[str]:
    if not os.fspath(reference):
        raise InputError("an image's path or id cannot be empty")
    path = Path(reference).expanduser().resolve()
    absent = database.read(
        _ABSENT_IMAGES,
        collection=collection,
        path=str(path),
        folder=f"{path}{os.sep}",
        name=os.fspath(reference),
    )
    ids = [*files_under(database, collection, path).values(), *(row["id"] for row in absent)]
    if not path.is_dir():
        with suppress(InputError) if ids else nullcontext():
            ids.append(find_image(database, collection, reference))
    return ids or [find_image(database, collection, reference)]
