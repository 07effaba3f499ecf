"""One stored photo: its scene graph and its picture."""

from contextlib import suppress
from pathlib import Path

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.scene import SceneGraph
from fgkg.graph.database import Database
from fgkg.graph.files import paths_of
from fgkg.graph.identity import uid
from fgkg.graph.scenes import find_image, read_scenes
from fgkg.pictures.notebook import ShownScene
from fgkg.pictures.photos import require_photo
from fgkg.pictures.scene import draw_scene
from fgkg.pictures.thumbnails import jpeg_of

_PATHS_AND_BOX = """
MATCH (i:Fgkg {uid: $uid})
RETURN [i.path] + i.paths AS paths, head([(i)-[:SHOWS]->(g) WHERE g.id = $garment | g.box]) AS box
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
    for row in database.read(_PATHS_AND_BOX, uid=uid("Image", collection, image_id), garment=garment):
        if row["paths"] and (row["box"] or not garment):
            with suppress(InputError):
                return jpeg_of(image_id, tuple(row["paths"]), size, row["box"] and tuple(row["box"]))
    return None
