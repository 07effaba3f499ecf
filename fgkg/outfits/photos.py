"""Photos as items of an outfit."""

import logging
from collections.abc import Iterable

from fgkg.domain.catalogue import Outfit
from fgkg.domain.errors import InputError
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Garment, SceneGraph, Vector
from fgkg.outfits.results import Member
from fgkg.readers.photos import load_photo
from fgkg.vision.reader import SceneReader

PhotoItem = tuple[Member, Vector | None]
"""An item and its embedding."""
notes = logging.getLogger(__name__)
_KEPT_SCENES = 64


class OutfitPhotos:
    """Reads the photos that outfits name, and stores nothing.

    It remembers the latest, since an outfit is often scored, completed and drawn in turn.
    """

    def __init__(self, reader: SceneReader) -> None:
        self._reader = reader
        self._latest: dict[tuple[str, str], SceneGraph] = {}

    def scenes(self, outfits: Iterable[Outfit]) -> dict[str, SceneGraph]:
        """By path."""
        scenes = {}
        for outfit in outfits:
            for number, item in enumerate(outfit.items, 1):
                if item.image and item.image not in scenes:
                    try:
                        scenes[item.image] = self._scene(load_photo(item.image))
                    except InputError as error:
                        raise InputError(f"{outfit.place}: item {number}: {error}") from error
        return scenes

    def _scene(self, photo: Photo) -> SceneGraph:
        key = photo.id, photo.path
        if (scene := self._latest.get(key)) is None:
            [scene] = self._reader.read([photo])
            self._latest = dict([*self._latest.items(), (key, scene)][-_KEPT_SCENES:])
        return scene


def photo_item(scene: SceneGraph, category: str | None, title: str | None) -> PhotoItem:
    """The most prominent garment of this category, or of any for None. Without one, the whole photo."""
    if garments := [garment for garment in scene.garments if category in (None, garment.category)]:
        return _garment_item(max(garments, key=_prominence), scene, title)
    if category is None:
        notes.info("%s: found no garment, so the whole photo stands for the item", scene.path)
    item = Member(kind="photo", id=scene.path, title=title, category=category, path=scene.path)
    return item, scene.embedding


def worn_items(scene: SceneGraph) -> list[PhotoItem]:
    """What the most prominent person wears, or nothing if the photo shows no outfit."""
    garments = {garment.id: garment for garment in scene.garments}
    people = [[garments[id] for id in outfit] for outfit in scene.outfits]
    if len(people) > 1:
        notes.info("%s: %d people; using the most prominent", scene.path, len(people))
    worn = max(people, key=lambda person: sum(map(_prominence, person)), default=[])
    return [_garment_item(garment, scene) for garment in worn]


def _garment_item(garment: Garment, scene: SceneGraph, title: str | None = None) -> PhotoItem:
    item = Member(kind="photo", id=scene.path, title=title, category=garment.category)
    item.image_id, item.path, item.box = scene.id, scene.path, garment.box
    return item, garment.embedding


def _prominence(garment: Garment) -> float:
    left, top, right, bottom = garment.box
    return garment.score * (right - left) * (bottom - top)
