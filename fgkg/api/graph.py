"""Reading and pruning the graph."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fgkg.api.base import Base
from fgkg.domain.arguments import AnyPath, as_names
from fgkg.domain.errors import InputError

if TYPE_CHECKING:
    from fgkg.domain.scene import SceneGraph
    from fgkg.graph.named_queries import NamedQuery
    from fgkg.graph.querying import QueryResult


@dataclass(frozen=True)
class Deleted:
    images: int = 0
    products: int = 0
    outfits: int = 0


class GraphVerbs(Base):
    def query(
        self,
        cypher: str,
        parameters: Mapping[str, Any] | None = None,
        /,
        *,
        write: bool = False,
        timeout: float = 30,
        max_rows: int | None = None,
        **more_parameters: Any,
    ) -> "QueryResult":
        """Runs Cypher, or a named query. `$collection` is this client's."""
        from fgkg.graph.named_queries import find_named_query
        from fgkg.graph.querying import run_query

        given = {"collection": self.collection, **(parameters or {}), **more_parameters}
        if named := find_named_query(cypher.strip()):
            cypher = named.cypher
            collection = given.pop("collection")
            given = named.bind(given) | {"collection": collection}
        return run_query(self.database, cypher, given, write, timeout, max_rows)

    def named_queries(self) -> list["NamedQuery"]:
        from fgkg.graph.named_queries import named_queries

        return list(named_queries().values())

    def collections(self) -> list[str]:
        from fgkg.graph.collections import collection_names

        return collection_names(self.database)

    def show(self, image: AnyPath, out: AnyPath | None = None) -> "SceneGraph":
        """The stored scene graph of a path, a file name or an id. `out` is a picture to draw it in."""
        from fgkg.export.notebook import ShownScene
        from fgkg.graph.scene_reader import find_image, read_scenes

        image_id = find_image(self.database, self.collection, image)
        (scene,) = read_scenes(self.database, self.collection, [image_id])
        if out is not None:
            self._draw(scene, Path(image), Path(out))
        return ShownScene.of(scene)

    def delete(
        self,
        images: Sequence[AnyPath] | AnyPath = (),
        products: Sequence[str] | str = (),
        outfits: Sequence[str] | str = (),
    ) -> Deleted:
        """Removes them from the graph. A folder stands for the images under it.

        Your own files stay; fgkg's copy of an upload goes. If one name is unknown, nothing is removed.
        """
        from fgkg.graph.collections import settle
        from fgkg.graph.deleting import delete_outfits, delete_products, existing_ids

        database, collection = self.database, self.collection
        references = [images] if isinstance(images, str | os.PathLike) else images
        products, outfits = as_names(products), as_names(outfits)
        image_ids = [image_id for reference in references for image_id in self._images_at(reference)]
        for label, ids in (("Product", products), ("Outfit", outfits)):
            if unknown := sorted(set(ids) - existing_ids(database, collection, label, ids)):
                raise InputError(f"no {label.lower()} {unknown[0]!r} in the collection {collection!r}")
        return Deleted(
            outfits=delete_outfits(database, collection, outfits),
            products=delete_products(database, collection, products),
            images=self._delete_images(image_ids) + settle(database, collection),
        )

    def delete_photo(self, image_id: str) -> bool:
        """As `delete`, but by an image's whole id and never by a path. Whether it was there."""
        from fgkg.graph.collections import settle
        from fgkg.graph.deleting import existing_ids

        if found := existing_ids(self.database, self.collection, "Image", [image_id]):
            self._delete_images(list(found))
            settle(self.database, self.collection)
        return bool(found)

    def delete_collection(self) -> Deleted:
        """Leaves nothing of this client's collection, in the graph or among its downloads and uploads."""
        from fgkg.graph.deleting import delete_collection
        from fgkg.sources.downloads import download_folder
        from fgkg.sources.uploads import upload_folder

        for folder in (download_folder(self.collection), upload_folder(self.collection)):
            shutil.rmtree(folder, ignore_errors=True)
        counts = delete_collection(self.database, self.collection)
        return Deleted(images=counts["Image"], products=counts["Product"], outfits=counts["Outfit"])

    def _delete_images(self, image_ids: Sequence[str]) -> int:
        from fgkg.graph.deleting import delete_images
        from fgkg.sources.uploads import upload_folder

        deleted = delete_images(self.database, self.collection, image_ids)
        for image_id in filter(str.isalnum, image_ids):
            shutil.rmtree(upload_folder(self.collection) / image_id, ignore_errors=True)
        return deleted

    def _images_at(self, reference: AnyPath) -> list[str]:
        from fgkg.graph.files import files_under
        from fgkg.graph.scene_reader import find_image

        if not os.fspath(reference):
            raise InputError("an image's path or id cannot be empty")
        under = files_under(self.database, self.collection, Path(reference).expanduser().resolve())
        return list(under.values()) or [find_image(self.database, self.collection, reference)]

    def _draw(self, scene: "SceneGraph", named: Path, out: Path) -> None:
        from fgkg.graph.files import paths_of
        from fgkg.sources.photos import load_photo
        from fgkg.vision.drawing import draw_scene

        paths = [named, *map(Path, [scene.path, *paths_of(self.database, self.collection, [scene.id])])]
        files = [path for path in paths if path.is_file()]
        if out.exists() and any(out.samefile(path) for path in files):
            raise InputError(f"{out} is the photo itself; draw into another file")
        photo = next((photo for photo in map(load_photo, files) if photo.id == scene.id), None)
        if photo is None:
            raise InputError(f"{scene.path}: the photo has moved or changed; ingest it again")
        try:
            draw_scene(photo.picture, scene).save(out)
        except ValueError as error:
            raise InputError(f"{out}: {error}; use .png or .jpg") from error
