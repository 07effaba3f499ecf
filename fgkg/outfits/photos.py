"""Photos and plain text as items of an outfit."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from fgkg.domain import synonyms
from fgkg.domain.catalogue import Outfit, OutfitItem
from fgkg.domain.errors import InputError
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Garment, SceneGraph, Vector
from fgkg.outfits.results import Piece
from fgkg.outfits.rules import one_of_each_pair
from fgkg.readers.photos import load_photo

notes = logging.getLogger(__name__)
_REMEMBERED = 64


@dataclass(frozen=True, eq=False)
class LooseItem:
    """An item that is not in the graph."""

    piece: Piece
    embedding: Vector | None = None


class OutfitPhotos:
    """Reads the photos that outfits name, and stores nothing.

    It remembers the latest, since an outfit is often scored, completed and drawn in turn.
    """

    def __init__(self, read: Callable[[Photo], SceneGraph]) -> None:
        self._read = read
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
            scene = self._read(photo)
            self._latest = dict([*self._latest.items(), (key, scene)][-_REMEMBERED:])
        return scene


def stated_category(item: OutfitItem) -> str | None:
    if item.category:
        return synonyms.stated_category(item.category)
    return synonyms.category_in(item.text) if item.text else None


def text_item(item: OutfitItem) -> LooseItem:
    return LooseItem(Piece("text", item.text or "", stated_category(item), item.text))


def photo_item(item: OutfitItem, scene: SceneGraph) -> LooseItem:
    """The most prominent garment of the stated category, or of any if none is stated."""
    category = stated_category(item)
    garments = [garment for garment in scene.garments if category in (None, garment.category)]
    if garments:
        return _garment_item(max(garments, key=_prominence), scene, item.text)
    if category is None:
        notes.info("%s: found no garment, so the whole photo stands for the item", scene.path)
    piece = Piece("photo", scene.path, category, item.text, path=scene.path)
    return LooseItem(piece, scene.embedding)


def worn_items(scene: SceneGraph) -> list[LooseItem]:
    """What the most prominent person wears, or nothing if the photo shows no outfit."""
    garments = {garment.id: garment for garment in scene.garments}
    people = [[garments[id] for id in outfit] for outfit in scene.outfits]
    if len(people) > 1:
        notes.info("%s: %d people; using the most prominent", scene.path, len(people))
    worn = max(people, key=lambda person: sum(map(_prominence, person)), default=[])
    items = [_garment_item(garment, scene) for garment in worn]
    return one_of_each_pair((item, item.piece) for item in items)


def _garment_item(garment: Garment, scene: SceneGraph, title: str | None = None) -> LooseItem:
    piece = Piece("photo", scene.path, garment.category, title, None, None, scene.id, scene.path, garment.box)
    return LooseItem(piece, garment.embedding)


def _prominence(garment: Garment) -> float:
    left, top, right, bottom = garment.box
    return garment.score * (right - left) * (bottom - top)
