"""One stored photo: its scene graph and its picture."""

from pathlib import Path

from fgkg.browse.reads import read_picture_source
from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.scene import SceneGraph
from fgkg.graph.database import Database
from fgkg.graph.files import paths_of
from fgkg.graph.scenes import find_image, read_scenes
from fgkg.pictures.notebook import ShownScene
from fgkg.pictures.scene import draw_scene
from fgkg.pictures.thumbnails import jpeg_of
from fgkg.readers.photos import load_photo


def show(database: Database, collection: str, image: AnyPath, out: AnyPath | None) -> SceneGraph:
    image_id = find_image(database, collection, image)
    (scene,) = read_scenes(database, collection, [image_id])
    if out is not None:
        _draw(database, collection, scene, Path(image), Path(out))
    return ShownScene.of(scene)


def picture(
    database: Database, collection: str, image_id: str, size: int, garment: str | None
) -> bytes | None:
    paths, box = read_picture_source(database, collection, image_id, garment)
    return None if garment and not box else jpeg_of(image_id, paths, size, box)


def _draw(database: Database, collection: str, scene: SceneGraph, named: Path, out: Path) -> None:
    paths = [named, *map(Path, [scene.path, *paths_of(database, collection, [scene.id])])]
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
