"""One stored photo: its scene graph, its picture and its garments' cut-outs."""

from contextlib import suppress
from pathlib import Path

from fgkg.browse.pairs import PAIR
from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.scene import Box, SceneGraph
from fgkg.graph.database import Database
from fgkg.graph.files import paths_of
from fgkg.graph.identity import uid
from fgkg.graph.scenes import find_image, read_scenes
from fgkg.pictures.cutouts import cut_out
from fgkg.pictures.notebook import ShownScene
from fgkg.pictures.photos import encoded, find_photo, require_photo
from fgkg.pictures.scene import draw_scene
from fgkg.pictures.thumbnails import jpeg_of

_PATHS = "MATCH (i:Fgkg {uid: $uid}) RETURN [i.path] + coalesce(i.paths, []) AS paths"
_GARMENT = f"""
MATCH (i)-[:SHOWS]->(n:Fgkg {{uid: $uid}}) WITH i, {PAIR} AS pair
RETURN i.id AS image_id, [i.path] + coalesce(i.paths, []) AS paths, [g IN pair | g.box] AS boxes,
  [g IN pair WHERE g.mask IS NOT NULL | g.mask] AS masks
"""


def show(database: Database, collection: str, image: AnyPath, out: AnyPath | None) -> SceneGraph:
    (scene,) = read_scenes(database, collection, [find_image(database, collection, image)])
    if out is not None:
        paths = [scene.path, image, *paths_of(database, collection, [scene.id])]
        if Path(out).exists() and any(Path(path).is_file() and Path(out).samefile(path) for path in paths):
            raise InputError(f"{out} is the photo itself; draw into another file")
        try:
            draw_scene(require_photo(scene.id, paths).picture, scene).save(out)
        except ValueError as error:
            raise InputError(f"{out}: {error}; use .png or .jpg") from error
    return ShownScene.of(scene)


def picture(
    database: Database, collection: str, image_id: str, size: int, garment: str | None
) -> bytes | None:
    """A JPEG, or None if there is no such photo or garment, or if the file has moved or changed."""
    if garment:
        found = database.read(_GARMENT, uid=uid("Garment", collection, garment))
        found = [row for row in found if row["image_id"] == image_id]
    else:
        found = database.read(_PATHS, uid=uid("Image", collection, image_id))
    for row in found:
        with suppress(InputError):
            return jpeg_of(image_id, tuple(row["paths"]), size, _around(row["boxes"]) if garment else None)
    return None


def cutout(database: Database, collection: str, garment: str, size: int) -> bytes | None:
    """A PNG, or None if there is no such garment, or if its photo's file has moved or changed."""
    for row in database.read(_GARMENT, uid=uid("Garment", collection, garment)):
        if photo := find_photo(row["image_id"], row["paths"]):
            return encoded(cut_out(photo, _around(row["boxes"]), row["masks"], size))
    return None


def _around(boxes: list[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
